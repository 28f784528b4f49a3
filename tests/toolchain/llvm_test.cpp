#include "toolchain/llvm.h"

#include "support/helpers.h"

namespace tilewright::toolchain {
namespace {

constexpr std::string_view kSource = R"(
extern "C" __attribute__((global)) void scale(float* x, float a, float b) {
  x[__builtin_amdgcn_workitem_id_x()] = x[64] * a + b;
})";

bool holds(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

TEST(Llvm, BuildsACodeObjectThatKeepsTheArithmetic) {
  REQUIRE_LLVM();
  const std::string assembly = compile_hip(kSource, "gfx942:sramecc+:xnack-");
  EXPECT_TRUE(holds(assembly, ".amdhsa_float_denorm_mode_32 3"));
  EXPECT_TRUE(assembly_remarks(assembly).empty());

  const std::vector<std::uint8_t> code = assemble(assembly, "gfx942:sramecc+:xnack-");
  const std::string listing = disassemble(code);
  EXPECT_TRUE(holds(listing, "v_mul_f32") && holds(listing, "v_add_f32")) << listing;
  EXPECT_TRUE(holds(read_notes(code), "amdgcn-amd-amdhsa--gfx942:sramecc+:xnack-"));
}

TEST(Llvm, RemarksOnSpills) {
  REQUIRE_LLVM();
  const auto remarks = assembly_remarks(compile_hip(R"(
extern "C" __attribute__((global)) void crowded(volatile float* x) {
  float held[160];
  _Pragma("unroll") for (int i = 0; i < 160; ++i) held[i] = x[i];
  _Pragma("unroll") for (int i = 0; i < 160; ++i) x[i] = held[i];
})",
                                                    "gfx942"));
  ASSERT_EQ(remarks.size(), 2U);
  EXPECT_TRUE(holds(remarks[0], "scratch memory"));
  EXPECT_TRUE(holds(remarks[1], "spilled"));
}

TEST(Llvm, FailuresCarryTheProgramsWords) {
  REQUIRE_LLVM();
  EXPECT_TRUE(test::throws<ToolchainError>([] { compile_hip("int x = missing;", "gfx942"); }, {"'missing'"}));
  EXPECT_TRUE(test::throws<ToolchainError>([] { assemble("v_nothing v0", "gfx942"); }, {"v_nothing"}));
  const std::vector<std::uint8_t> junk(64, 7);
  EXPECT_TRUE(test::throws<ToolchainError>([&] { disassemble(junk); }, {"llvm-objdump"}));
}

}  // namespace
}  // namespace tilewright::toolchain
