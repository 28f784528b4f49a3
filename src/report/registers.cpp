#include "report/registers.h"

#include <elf.h>

#include <cstring>

#include "amdgcn/metadata.h"
#include "support/diagnostics.h"

namespace tilewright::report {
namespace {

/// A cubin is an ELF file. Its section .nv.info lists attributes, some of which give a figure for a symbol.
class Cubin {
 public:
  explicit Cubin(std::span<const uint8_t> bytes) : bytes_(bytes), header_(read<Elf64_Ehdr>(0)) {}

  std::optional<Registers> registers_of(std::string_view entry) const {
    for (int index = 0; index < header_.e_shnum; ++index) {
      const Elf64_Shdr info = section(index);
      if (is_named(header_.e_shstrndx, info.sh_name, ".nv.info")) return read_attributes(info, entry);
    }
    return std::nullopt;
  }

 private:
  struct Attribute {
    uint8_t format;
    uint8_t kind;
    /// In kSized, the size of what follows.
    uint16_t value;
  };
  static constexpr uint8_t kSized = 4;
  static constexpr uint8_t kFrameSize = 0x11;
  static constexpr uint8_t kRegisterCount = 0x2f;

  template <class T>
  T read(uint64_t offset) const {
    ensure(offset + sizeof(T) <= bytes_.size(), "a cubin is cut short");
    T value;
    std::memcpy(&value, bytes_.data() + offset, sizeof value);
    return value;
  }

  Elf64_Shdr section(uint64_t index) const {
    return read<Elf64_Shdr>(header_.e_shoff + index * sizeof(Elf64_Shdr));
  }

  bool is_named(uint64_t strings, uint64_t offset, std::string_view name) const {
    offset += section(strings).sh_offset;
    for (const char letter : name) {
      if (read<char>(offset++) != letter) return false;
    }
    return read<char>(offset) == '\0';
  }

  std::optional<Registers> read_attributes(const Elf64_Shdr& info, std::string_view entry) const {
    const Elf64_Shdr symbols = section(info.sh_link);
    Registers result;
    for (uint64_t at = info.sh_offset; at < info.sh_offset + info.sh_size;) {
      const auto attribute = read<Attribute>(at);
      const uint64_t payload = at + sizeof attribute;
      at = payload + (attribute.format == kSized ? attribute.value : 0);
      if (attribute.kind != kFrameSize && attribute.kind != kRegisterCount) continue;
      const auto symbol = read<Elf64_Sym>(symbols.sh_offset + read<uint32_t>(payload) * sizeof(Elf64_Sym));
      if (!is_named(symbols.sh_link, symbol.st_name, entry)) continue;
      (attribute.kind == kFrameSize ? result.scratch_bytes : result.count) = read<int32_t>(payload + 4);
    }
    return result.count > 0 ? std::optional(result) : std::nullopt;
  }

  std::span<const uint8_t> bytes_;
  Elf64_Ehdr header_;
};

}  // namespace

std::optional<Registers> registers_of(const toolchain::DeviceCode& code, std::string_view entry,
                                      const arch::Target& target) {
  if (target.vendor == arch::Vendor::Nvidia) return Cubin(code.binary).registers_of(entry);
  if (target.vendor == arch::Vendor::Sycl) return std::nullopt;
  for (const amdgcn::KernelInfo& kernel : amdgcn::parse_metadata(code.assembly)) {
    if (kernel.name == entry)
      return Registers{kernel.vgprs, kernel.scratch_bytes, kernel.agprs, kernel.sgprs, kernel.vgpr_spills};
  }
  return std::nullopt;
}

}  // namespace tilewright::report
