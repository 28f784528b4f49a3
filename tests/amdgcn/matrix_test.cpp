#include "amdgcn/test_kernel.h"

namespace tilewright::amdgcn {
namespace {

using MatrixCores = NeedsLlvm;

TEST_F(MatrixCores, OuterProductsWithAConstantSum) {
  // Each four lanes make one block: D[i][j] is in register i of lane j.
  const char* body = R"(v_cvt_f32_u32 v3, v0
                        v_mfma_f32_4x4x1_16b_f32 a[0:3], v3, v3, 2.0
                        v_accvgpr_read_b32 v2, a3
                        v_cvt_u32_f32 v2, v2)";
  Profile profile;
  EXPECT_EQ((TestKernel{"gfx942", body}.run(&profile)), each_thread([](int i) { return (i | 3) * i + 2; }));
  EXPECT_EQ(profile.matrix_instructions["v_mfma_f32_4x4x1_16b_f32"], 1);
}

TEST_F(MatrixCores, DoublesSpanTwoRegisters) {
  // Lane 16 k + i holds A[i][k] and B[k][i], and the first result of lane 16 i + j is D[i][j].
  const char* body = R"(v_cvt_f64_u32 v[4:5], v0
                        v_mfma_f64_16x16x4_f64 v[8:15], v[4:5], v[4:5], 1.0
                        v_cvt_u32_f64 v2, v[8:9])";
  EXPECT_EQ((TestKernel{"gfx942", body}.run()), each_thread([](int lane) {
              int sum = 1;
              for (int k = 0; k < 4; ++k) sum += (16 * k + lane / 16) * (16 * k + lane % 16);
              return sum;
            }));
}

/// Every element of A is the e5m2 2, and of B the fp4 1.5. The bytes of v3 are the
/// scales 1, 2, 4 and 8.
TestKernel scaled_product(std::string_view scales) {
  std::string body = "v_mov_b32 v3, 0x8281807f\n";
  for (int i = 8; i < 20; ++i)
    body += fmt::format("v_mov_b32 v{}, {:#x}\n", i, i < 16 ? 0x40404040 : 0x33333333);
  return {"gfx950", fmt::format("{}v_mfma_scale_f32_16x16x128_f8f6f4 v[4:7], v[8:15], v[16:19], 0, {} cbsz:1 "
                                "blgp:4\n v_cvt_u32_f32 v2, v4",
                                body, scales)};
}

TEST_F(MatrixCores, AScaleIsTheSelectedByte) {
  constexpr uint32_t kPlain = 128 * 3;
  EXPECT_EQ(scaled_product("v3, v3 op_sel_hi:[0,0,0]").run()[0], kPlain);
  EXPECT_EQ(scaled_product("v3, v3 op_sel:[1,0,0] op_sel_hi:[0,0,0]").run()[0], kPlain * 2);
  EXPECT_EQ(scaled_product("v3, v3 op_sel:[0,1,0] op_sel_hi:[0,1,0]").run()[0], kPlain * 8);
  EXPECT_EQ(scaled_product("v3, v3 op_sel_hi:[1,1,0]").run()[0], kPlain * 4 * 4);
}

TEST_F(MatrixCores, WmmaTakesSignsFromItsModifier) {
  const auto product = [](const char* instruction, const char* signs) {
    return TestKernel{"gfx1201",
                      fmt::format("{} v[2:9], v[10:11], v[12:13], 0 neg_lo:[{},0]", instruction, signs)}
        .run()[0];
  };
  // Poison is -1, or the largest unsigned value.
  EXPECT_EQ(product("v_wmma_i32_16x16x16_iu8", "0,0"), 16U * 255 * 255);
  EXPECT_EQ(product("v_wmma_i32_16x16x16_iu8", "1,0"), static_cast<uint32_t>(16 * -255));
  EXPECT_EQ(product("v_wmma_i32_16x16x32_iu4", "1,1"), 32U);
}

TEST_F(MatrixCores, WmmaNeedsTheWholeWaveAndEqualCopies) {
  const std::string product = "\n v_wmma_i32_16x16x16_iu8 v[2:9], v[10:13], v[14:17], 0";
  EXPECT_TRUE((TestKernel{"gfx1100", "v_mov_b32 v10, v0" + product}.faults({"lane 16", "same elements"})));
  EXPECT_TRUE((TestKernel{"gfx1100", "s_mov_b32 exec_lo, 1" + product}.faults({"every lane"})));
}

}  // namespace
}  // namespace tilewright::amdgcn
