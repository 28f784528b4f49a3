#include <fmt/core.h>

#include <bit>

#include "arch/instruction.h"
#include "support/helpers.h"

namespace tilewright::arch {
namespace {

std::string type_of(const std::string& name, const std::string& element, int count) {
  if (count == 1) return fmt::format("typedef {} {};", element, name);
  return fmt::format("typedef {} {} __attribute__((ext_vector_type({})));", element, name, count);
}

/// clang pads a vector to a power of two, as with fp6's six registers.
unsigned bytes_in_a_lane(const layout::Layout& layout, DType type) {
  return std::bit_ceil<unsigned>(layout.size(layout::Input::Register) * bits_of(type) / 8);
}

std::string kernel_of(const Instruction& record, size_t index) {
  const Builtin& builtin = record.builtin;
  return fmt::format(
      R"(extern "C" __attribute__((global, target("wavefrontsize{}"))) void kernel_{}(void* a, void* b, void* d) {{
           {} {} {}
           static_assert(sizeof(A) == {} && sizeof(B) == {} && sizeof(D) == {});
           const int i = __builtin_amdgcn_workitem_id_x();
           ((D*)d)[i] = {};
         }})",
      record.lanes, index, type_of("A", builtin.a_element, builtin.a_count),
      type_of("B", builtin.b_element, builtin.b_count), type_of("D", builtin.d_element, builtin.d_count),
      bytes_in_a_lane(record.a, record.a_type), bytes_in_a_lane(record.b.value(), record.b_type),
      bytes_in_a_lane(record.d, record.d_type),
      fmt::format(fmt::runtime(builtin.call), fmt::arg("a", "((A*)a)[i]"), fmt::arg("b", "((B*)b)[i]"),
                  fmt::arg("c", "((D*)d)[i]"), fmt::arg("a_scale", "0"), fmt::arg("b_scale", "0")));
}

/// The first matrix instruction after the kernel's label.
std::string matrix_line(const std::string& assembly, size_t index) {
  const size_t label = assembly.find(fmt::format("\nkernel_{}:", index));
  const size_t start = std::min(assembly.find("\tv_mfma", label), assembly.find("\tv_wmma", label)) + 1;
  return assembly.substr(start, assembly.find('\n', start) - start);
}

/// As the CDNA4 manual numbers them.
DType format_in(const std::string& line, const std::string& modifier) {
  using enum DType;
  const size_t at = line.find(modifier);
  const int code = at == std::string::npos ? 0 : line[at + modifier.size()] - '0';
  return std::array{Float8E4M3, Float8E5M2, Float6E2M3, Float6E3M2, Float4E2M1}.at(code);
}

const Instruction* record_of(const std::string& line, const Target& target, int lanes) {
  const std::string name = line.substr(0, line.find(' '));
  if (name.ends_with("f8f6f4"))
    return &find_instruction(name, target, {lanes, format_in(line, "cbsz:"), format_in(line, "blgp:")});
  const size_t signs = line.find("neg_lo:[");
  const auto is_set = [&](size_t offset) {
    return signs != std::string::npos && line[signs + offset] == '1';
  };
  return instruction_of_mnemonic(target, name, lanes, is_set(8), is_set(10));
}

// The scales are constant zeros, which LLVM would take to mean none.
TEST(Builtins, EachCompilesToItsMnemonicAndTypes) {
  REQUIRE_LLVM();
  for (const Target& target : targets()) {
    if (target.vendor != Vendor::Amd || !target.buildable) continue;
    const auto records = instructions_for(target);
    std::string source;
    for (size_t i = 0; i < records.size(); ++i) source += kernel_of(*records[i], i);
    const std::string assembly = toolchain::compile_hip(source, target.offload_arch);
    for (size_t i = 0; i < records.size(); ++i) {
      const std::string line = matrix_line(assembly, i);
      EXPECT_EQ(record_of(line, target, records[i]->lanes), records[i])
          << records[i]->builtin.call << " gives " << line;
    }
  }
}

}  // namespace
}  // namespace tilewright::arch
