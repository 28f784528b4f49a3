// Expected values are worked from the pseudocode in AMD's ISA manuals.
#include "amdgcn/test_kernel.h"

namespace tilewright::amdgcn {
namespace {

using Alu = NeedsLlvm;

/// v3 to v5 and s8 to s10 hold the inputs, and v2 starts as 0xaaaabbbb.
struct Case {
  const char* code;
  std::array<uint32_t, 3> inputs;
  uint32_t expected;
};

/// One kernel runs them all, and lane i keeps the result of case i.
void check(const std::string& target, const std::vector<Case>& cases, const std::string& directives = "") {
  ASSERT_LE(cases.size(), 32U);
  std::string body;
  for (size_t i = 0; i < cases.size(); ++i) {
    for (int j = 0; j < 3; ++j)
      body +=
          fmt::format("s_mov_b32 s{0}, {1}\n v_mov_b32 v{2}, s{0}\n", 8 + j, cases[i].inputs.at(j), 3 + j);
    body += fmt::format(
        "v_mov_b32 v2, 0xaaaabbbb\n {}\n v_readfirstlane_b32 s20, v2\n v_writelane_b32 v20, s20, {}\n",
        cases[i].code, i);
  }
  const Words results = TestKernel{target, body + "v_mov_b32 v2, v20", 32, directives}.run();
  for (size_t i = 0; i < cases.size(); ++i)
    EXPECT_EQ(fmt::format("{:#x}", results[i]), fmt::format("{:#x}", cases[i].expected)) << cases[i].code;
}

constexpr uint32_t kOne = 0x3f800000;
constexpr uint32_t kTwo = 0x40000000;
constexpr uint32_t kThree = 0x40400000;
constexpr uint32_t kNan = 0x7fc00000;

TEST_F(Alu, Integers) {
  check("gfx950",
        {
            {"v_perm_b32 v2, v3, v4, v5", {0x88776655, 0x44332211, 0x0c070004}, 0x00881155},
            {"v_perm_b32 v2, v3, v4, v5", {0x88776655, 0x44332211, 0x0d0b0a08}, 0xffff0000},
            {"v_alignbit_b32 v2, v3, v4, v5", {0x12345678, 0x9abcdef0, 40}, 0x789abcde},
            {"v_bfe_i32 v2, v3, v4, v5", {0x00000f00, 8, 4}, 0xffffffff},
            {"v_bfe_u32 v2, v3, v4, v5", {0xffffffff, 8, 32}, 0},
            {"v_mul_i32_i24 v2, v3, v4", {0x01ffffff, 5}, 0xfffffffb},
            {"v_ffbh_i32 v2, v3", {0xffff0000}, 16},
            {"v_ffbl_b32 v2, v3", {0}, 0xffffffff},
            {"v_sub_u32 v2, v3, v4 clamp", {1, 2}, 0},
            {"v_add_i32 v2, v3, v4 clamp", {0x7fffffff, 2}, 0x7fffffff},
            {"v_med3_i32 v2, v3, v4, v5", {9, 0xffffffff, 4}, 4},
            {"v_bitop3_b32 v2, v3, v4, v5 bitop3:0x6c", {0xf0, 0xcc, 0xaa}, 0x6c},
            {"v_dot4_i32_i8 v2, v3, v4, v5", {0x80ff0102, 0x80020304, 1}, 16384 - 2 + 3 + 8 + 1},
            {"v_add_co_u32 v2, vcc, v3, v4\n v_addc_co_u32 v2, vcc, v5, v5, vcc", {0xffffffff, 1, 3}, 7},
            {"v_accvgpr_write_b32 a3, v4\n v_accvgpr_read_b32 v2, a3\n v_add_u32 v2, v2, v3", {1, 20}, 21},
            {"s_set_gpr_idx_on s10, gpr_idx(SRC0)\n v_mov_b32 v2, v3\n s_set_gpr_idx_off", {7, 8, 1}, 8},
        });
}

TEST_F(Alu, Scalars) {
  check("gfx942", {
                      {"s_add_i32 s11, s8, s9\n v_mov_b32 v2, src_scc", {0x7fffffff, 1}, 1},
                      {"s_add_u32 s11, s8, s9\n v_mov_b32 v2, src_scc", {0x7fffffff, 1}, 0},
                      {"s_sub_u32 s11, s8, s9\n s_subb_u32 s11, s10, 0\n v_mov_b32 v2, s11", {1, 2, 10}, 9},
                      {"s_bfe_i32 s11, s8, s9\n v_mov_b32 v2, s11", {0xa50, 0x80004}, 0xffffffa5},
                      {"s_movk_i32 s11, 0x8000\n v_mov_b32 v2, s11", {}, 0xffff8000},
                      {"s_cmpk_lt_u32 s8, 0x8000\n v_mov_b32 v2, src_scc", {0x9000}, 0},
                      {"s_cmpk_gt_i32 s8, 0x8000\n v_mov_b32 v2, src_scc", {0}, 1},
                      {"s_mov_b64 s[12:13], 0x80000000\n v_mov_b32 v2, s13", {}, 0},
                      {"s_mov_b64 s[12:13], -2\n v_mov_b32 v2, s13", {}, 0xffffffff},
                      {"s_bitset0_b32 s8, s9\n v_mov_b32 v2, s8", {0xff, 35}, 0xf7},
                      {"s_cmp_eq_u32 0, 1\n s_cmov_b32 s8, s9\n v_mov_b32 v2, s8", {5, 6}, 5},
                  });
}

TEST_F(Alu, FloatsAndTheirModifiers) {
  check(
      "gfx942",
      {
          {"v_fma_f32 v2, -v3, |v4|, v5", {kTwo, kThree | 1U << 31, kOne}, 0xc0a00000},
          {"v_add_f32 v2, v3, v4 clamp", {kOne, kTwo}, kOne},
          {"v_add_f32 v2, v3, v4 clamp", {kNan, kTwo}, 0},
          {"v_add_f32 v2, v3, v4 div:2", {kOne, kThree}, kTwo},
          {"v_min_f32 v2, v3, v4", {0, 1U << 31}, 1U << 31},
          {"v_max_f32 v2, v3, v4", {kNan, kOne}, kOne},
          {"v_max_f32 v2, v3, v4", {0x7f800001, kOne}, 0x7fc00001},
          {"v_cvt_i32_f32 v2, v3", {0xff800000}, 0x80000000},
          {"v_cvt_u32_f32 v2, v3", {kNan}, 0},
          {"v_cvt_pkrtz_f16_f32 v2, v3, v4", {0x3f803fff, 0x7f000000}, 0x7bff3c01},
          {"v_sin_f32 v2, v3", {0x3f400000}, 0xbf800000},
          {"v_rcp_f32 v2, v3", {0x00400000}, 0x7f800000},
          {"v_cmp_class_f32 vcc, v3, v4\n v_cndmask_b32 v2, 0, 1, vcc", {0x80000001, 1 << 4}, 1},
          {"v_cmp_nlt_f32 vcc, v3, v4\n v_cndmask_b32 v2, 0, 1, vcc", {kNan, kOne}, 1},
          {"v_cmp_lg_f32 vcc, v3, v4\n v_cndmask_b32 v2, 0, 1, vcc", {kNan, kOne}, 0},
          {"v_fma_mix_f32 v2, v3, v4, 1.0 op_sel:[1,0,0] op_sel_hi:[1,0,0]", {0x40000000, kOne}, kThree},
          {"v_pk_mul_f32 v[2:3], v[4:5], s[8:9] op_sel:[1,0] neg_lo:[0,1]", {kOne, kTwo, kThree}, 0xc0400000},
      });
}

TEST_F(Alu, SubnormalsFollowTheMode) {
  check("gfx942", {{"v_add_f32 v2, v3, v4", {1, 2}, 3}}, ".amdhsa_float_denorm_mode_32 3");
  check("gfx942",
        {{"v_add_f32 v2, v3, v4", {1, 2}, 0},
         {"v_mul_f32 v2, v3, 0.5", {0x80800000}, 0x80000000},
         {"s_setreg_imm32_b32 hwreg(HW_REG_MODE, 4, 2), 3\n v_add_f32 v2, v3, v4", {1, 2}, 3}},
        ".amdhsa_float_denorm_mode_32 0");
  EXPECT_TRUE((TestKernel{"gfx1100", "s_round_mode 3"}.faults({"s_round_mode", "nearest even"})));
}

TEST_F(Alu, PartsOfRegisters) {
  check("gfx90a",
        {
            {"v_add_f16 v2, v3, v4", {0x3c00, 0x4000}, 0x4200},
            {"v_fma_f16 v2, v3, v4, 1.0 op_sel:[1,0,0,1]", {0x3c000000, 0x4000}, 0x4200bbbb},
            {"v_pk_add_u16 v2, v3, v4 op_sel:[1,0] op_sel_hi:[0,1]", {0x00010002, 0x00100020}, 0x00120021},
            {"v_pk_add_f16 v2, v3, 1.0 op_sel_hi:[1,0] neg_hi:[1,0]", {0x42004000}, 0xc0004200},
            {"v_add_u32_sdwa v2, sext(v3), v4 dst_sel:DWORD src0_sel:BYTE_2 src1_sel:WORD_1",
             {0xff0000, 0x50000},
             4},
            {"v_mov_b32_sdwa v2, v3 dst_sel:BYTE_1 dst_unused:UNUSED_PRESERVE", {0x1284}, 0xaaaa84bb},
            {"v_mov_b32_sdwa v2, v3 dst_sel:BYTE_1 dst_unused:UNUSED_SEXT", {0x1284}, 0xffff8400},
            {"v_mov_b32_sdwa v2, v3 dst_sel:BYTE_1 dst_unused:UNUSED_PAD", {0x1284}, 0x8400},
        });
}

TEST_F(Alu, Rdna) {
  check("gfx1100", {{"v_add_f16 v2.l, v3.h, v4.l", {0x3c000000, 0x4000}, 0xaaaa4200},
                    {"v_mov_b16 v2.h, v3.l", {0x1234}, 0x1234bbbb}});
  check("gfx1201", {
                       {"v_dual_mov_b32 v3, v4 :: v_dual_add_nc_u32 v2, 1, v3", {5, 9}, 6},
                       {"v_max_num_f32 v2, v3, v4", {0x7f800001, kOne}, kOne},
                       {"v_maximum_f32 v2, v3, v4", {kOne, kNan}, kNan},
                       {"v_dot4_i32_iu8 v2, v3, v4, 0 neg_lo:[1,0,0]", {0xff, 0xff}, 0xffffff01},
                       {"s_mul_f32 s11, s8, s9\n v_mov_b32 v2, s11", {kTwo, kThree}, 0x40c00000},
                       {"s_mov_b32 m0, 2\n v_movrels_b32 v2, v3", {7, 8, 9}, 9},
                   });
}

TEST_F(Alu, Fp8IsTheTargetsOwnAndDoesNotSaturate) {
  constexpr uint32_t kThousand = 0x447a0000;
  check("gfx942", {{"v_cvt_pk_fp8_f32 v2, v3, v4", {kOne, kThousand}, 0xaaaa8040},
                   {"v_cvt_f32_fp8_sdwa v2, v3 src0_sel:BYTE_1", {0x4000}, kOne}});
  check("gfx950", {{"v_cvt_pk_fp8_f32 v2, v3, v4 op_sel:[0,0,1]", {kOne, kThousand}, 0x7f38bbbb},
                   {"v_cvt_pk_bf8_f32 v2, v3, v4", {kOne, 0xff000000}, 0xaaaafc3c}});
  check("gfx1201", {{"v_cvt_f32_fp8 v2, v3 byte_sel:1", {0x4000}, kTwo}});
}

TEST_F(Alu, ExecMasksResultsAndComparisons) {
  const char* body = R"(v_cmp_gt_u32 vcc, 40, v0
                        s_and_saveexec_b64 s[8:9], vcc
                        v_cmpx_le_u32 vcc, 10, v0
                        s_bcnt1_i32_b64 s10, vcc
                        v_mov_b32 v2, s10
                        s_mov_b64 exec, s[8:9])";
  EXPECT_EQ((TestKernel{"gfx942", body}.run()),
            each_thread([](int i) { return i >= 10 && i < 40 ? 30 : kUnset; }));
}

TEST_F(Alu, DataParallelPrimitives) {
  const auto moved = [](const char* target, const char* how) {
    return TestKernel{target, fmt::format("v_mov_b32_dpp v2, v0 {}", how)}.run();
  };
  EXPECT_EQ(moved("gfx942", "quad_perm:[3,2,1,0]"), each_thread([](int i) { return i ^ 3; }));
  EXPECT_EQ(moved("gfx942", "row_shr:2"), each_thread([](int i) { return i % 16 < 2 ? kUnset : i - 2; }));
  EXPECT_EQ(moved("gfx942", "row_shl:1 bound_ctrl:1"),
            each_thread([](int i) { return i % 16 == 15 ? 0 : i + 1; }));
  EXPECT_EQ(moved("gfx942", "row_bcast:15 row_mask:0xa"),
            each_thread([](int i) { return i % 32 < 16 ? kUnset : i / 16 * 16 - 1; }));
  EXPECT_EQ(moved("gfx1100", "row_xmask:5 bank_mask:0x3"),
            each_thread([](int i) { return i % 16 < 8 ? i ^ 5 : kUnset; }));
  EXPECT_EQ(moved("gfx1100", "dpp8:[1,2,3,4,5,6,7,0]"),
            each_thread([](int i) { return i / 8 * 8 + (i + 1) % 8; }));
}

TEST_F(Alu, Shuffles) {
  const auto run = [](const char* target, const std::string& body) { return TestKernel{target, body}.run(); };
  const std::string wait = "\n s_waitcnt lgkmcnt(0)";
  EXPECT_EQ(run("gfx942", "ds_bpermute_b32 v2, v1, v0 offset:12" + wait),
            each_thread([](int i) { return (i + 3) % 64; }));
  EXPECT_EQ(run("gfx1100", "ds_permute_b32 v2, v1, v0 offset:4" + wait),
            each_thread([](int i) { return i / 32 * 32 + (i + 31) % 32; }));
  EXPECT_EQ(run("gfx942", "ds_swizzle_b32 v2, v0 offset:swizzle(SWAP,8)" + wait),
            each_thread([](int i) { return i ^ 8; }));
  EXPECT_EQ(run("gfx1100", "s_mov_b32 s8, 0x76543210\n v_permlanex16_b32 v2, v0, s8, 0xfedcba98"),
            each_thread([](int i) { return i ^ 16; }));
  EXPECT_EQ(run("gfx950", "v_mov_b32 v2, v0\n v_permlane32_swap_b32 v2, v1\n v_lshlrev_b32 v1, 2, v0"),
            each_thread([](int i) { return i < 32 ? i : 4 * (i - 32); }));
  EXPECT_EQ(run("gfx942", "v_mbcnt_lo_u32_b32 v2, -1, 0\n v_mbcnt_hi_u32_b32 v2, -1, v2"),
            each_thread([](int i) { return i; }));
}

TEST_F(Alu, NothingUnknownIsSkipped) {
  EXPECT_TRUE(
      (TestKernel{"gfx942", "v_cubeid_f32 v2, v0, v0, v0"}.faults({"opcode v_cubeid_f32", "wave 0"})));
  EXPECT_TRUE((TestKernel{"gfx942", "v_mad_u32_u24 v2, v0, v0, v0 clamp"}.faults({"modifier clamp"})));
  EXPECT_TRUE((
      TestKernel{"gfx942", "v_mfma_f32_4x4x1_16b_f32 v[4:7], v0, v0, 0 cbsz:1"}.faults({"modifier cbsz:1"})));
  EXPECT_TRUE((TestKernel{"gfx942", "v_mov_b32 v2, src_shared_limit"}.faults({"operand src_shared_limit"})));
  EXPECT_TRUE((TestKernel{"gfx942", ".long 0xffffffff"}.faults({".long 0xffffffff"})));
}

}  // namespace
}  // namespace tilewright::amdgcn
