#include "amdgcn/elf.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

using Bytes = std::span<const uint8_t>;

constexpr uint64_t kLargestImage = uint64_t{1} << 30;

Bytes part(Bytes file, uint64_t offset, uint64_t size) {
  if (offset > file.size() || size > file.size() - offset) {
    fail<ArgumentError>("the code object is cut short: it has {} bytes, but refers to {} at offset {}",
                        file.size(), size, offset);
  }
  return file.subspan(offset, size);
}

template <class T>
T entry(Bytes file, uint64_t table, uint64_t index = 0) {
  T value;
  std::memcpy(&value, part(file, table + index * sizeof(T), sizeof(T)).data(), sizeof(T));
  return value;
}

std::string target_of(const Elf64_Ehdr& header) {
  switch (header.e_flags & 0xff) {
    case 0x3f: return "gfx90a";
    case 0x4c: return "gfx942";
    case 0x4f: return "gfx950";
    case 0x41: return "gfx1100";
    case 0x4e: return "gfx1201";
    default:
      fail<ArgumentError>(
          "the code object is for AMD processor {:#x}; build it for gfx90a, gfx942, gfx950, gfx1100 or "
          "gfx1201",
          header.e_flags & 0xff);
  }
}

void place_segment(Bytes file, const Elf64_Phdr& segment, Image& image) {
  const Bytes contents = part(file, segment.p_offset, segment.p_filesz);
  const uint64_t size = std::max(segment.p_memsz, segment.p_filesz);
  if (segment.p_vaddr > kLargestImage || size > kLargestImage - segment.p_vaddr)
    fail<ArgumentError>("the code object needs more than the limit of {} bytes of memory", kLargestImage);
  image.memory.resize(std::max<size_t>(image.memory.size(), segment.p_vaddr + size));
  std::ranges::copy(std::as_bytes(contents), image.memory.data() + segment.p_vaddr);
}

void read_symbols(Bytes file, const Elf64_Shdr& table, const Elf64_Shdr& strings, Image& image) {
  const Bytes names = part(file, strings.sh_offset, strings.sh_size);
  for (uint64_t i = 0; i < table.sh_size / sizeof(Elf64_Sym); ++i) {
    const auto symbol = entry<Elf64_Sym>(file, table.sh_offset, i);
    const Bytes rest = names.subspan(std::min<size_t>(symbol.st_name, names.size()));
    image.symbols[std::string(rest.begin(), std::ranges::find(rest, 0))] = symbol.st_value;
  }
}

}  // namespace

bool is_elf(Bytes bytes) {
  return bytes.size() >= SELFMAG && std::memcmp(bytes.data(), ELFMAG, SELFMAG) == 0;
}

Image load_image(Bytes bytes) {
  if (!is_elf(bytes) || entry<Elf64_Ehdr>(bytes, 0).e_machine != EM_AMDGPU) {
    fail<ArgumentError>(
        "this is not an AMD code object; build one with clang's --offload-device-only "
        "--no-gpu-bundle-output");
  }
  const auto header = entry<Elf64_Ehdr>(bytes, 0);
  if (header.e_type != ET_DYN) fail<ArgumentError>("the code object is not linked; run ld.lld -shared on it");
  Image image{target_of(header)};
  for (int i = 0; i < header.e_phnum; ++i) {
    const auto segment = entry<Elf64_Phdr>(bytes, header.e_phoff, i);
    if (segment.p_type == PT_LOAD) place_segment(bytes, segment, image);
  }
  for (int i = 0; i < header.e_shnum; ++i) {
    const auto section = entry<Elf64_Shdr>(bytes, header.e_shoff, i);
    if (section.sh_type == SHT_DYNSYM || section.sh_type == SHT_SYMTAB)
      read_symbols(bytes, section, entry<Elf64_Shdr>(bytes, header.e_shoff, section.sh_link), image);
  }
  return image;
}

}  // namespace tilewright::amdgcn
