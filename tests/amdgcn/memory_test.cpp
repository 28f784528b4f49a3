#include "amdgcn/test_kernel.h"

namespace tilewright::amdgcn {
namespace {

using AmdMemory = NeedsLlvm;
using WaitCounters = NeedsLlvm;

/// Puts a descriptor of the input's first `bytes` in s[8:11].
std::string buffer_of(int bytes, uint32_t flags = 0x20000) {
  return fmt::format("s_mov_b64 s[8:9], s[4:5]\n s_mov_b32 s10, {}\n s_mov_b32 s11, {}\n", bytes, flags);
}

TEST_F(AmdMemory, BuffersCheckEachWordOfALoad) {
  const std::string load =
      "buffer_load_dwordx2 v[2:3], v1, s[8:11], 0 offen offset:4\n s_waitcnt vmcnt(0)\n v_add_u32 v2, v2, v3";
  const Words sums =
      each_thread([](int i) { return (i + 1 < 10 ? 1001 + i : 0) + (i + 2 < 10 ? 1002 + i : 0); });
  EXPECT_EQ((TestKernel{"gfx942", buffer_of(40) + load}.run()), sums);
  EXPECT_EQ((TestKernel{"gfx1100", buffer_of(40, 0x31016000) + load}.run()), sums);
  EXPECT_TRUE((TestKernel{"gfx942", buffer_of(40, 0) + load}.faults({"no data format"})));
}

TEST_F(AmdMemory, BuffersDropStoresOutOfRange) {
  // The input is read-only, so a store that got through would fault.
  const std::string store = "v_mov_b32 v2, 7\n buffer_store_dword v2, v1, s[8:11], 0 offen offset:40";
  EXPECT_EQ((TestKernel{"gfx942", buffer_of(40) + store}.run()), Words(64, 7));
  EXPECT_TRUE((TestKernel{"gfx942", buffer_of(44) + store}.faults({"lane 0 writes 4 bytes", "read-only"})));
}

TEST_F(AmdMemory, StrayAccessesAreFaults) {
  EXPECT_TRUE((TestKernel{"gfx942", "global_load_dword v2, v1, s[4:5] offset:772"}.faults(
      {"lane 63 reads", "offset 1024", "has 1024 bytes"})));
  EXPECT_TRUE((TestKernel{"gfx942", "s_load_dword s8, s[4:5], 1024"}.faults({"outside every argument"})));
  EXPECT_TRUE((TestKernel{"gfx1201", "ds_store_b64 v1, v[2:3] offset:1000"}.faults(
      {"lane 5", "LDS address 1020", "has 1024 bytes"})));
  EXPECT_TRUE((TestKernel{"gfx942", "scratch_load_dword v2, v1, off"}.faults({"0 bytes of scratch"})));
  EXPECT_TRUE((TestKernel{"gfx942", "v_mov_b32 v32, 0"}.faults({"only 32 VGPRs and 16 AGPRs"})));
  EXPECT_TRUE((TestKernel{"gfx942", "s_branch 1000"}.faults({"where no instruction starts"})));
}

TEST_F(AmdMemory, RegistersAndLdsStartPoisoned) {
  EXPECT_EQ((TestKernel{"gfx942", "ds_read_b32 v3, v1\n s_waitcnt lgkmcnt(0)\n v_and_b32 v2, s20, v3"}.run()),
            Words(64, kUnset));
}

TEST_F(AmdMemory, NarrowLoads) {
  const auto first = [](const char* load) {
    return TestKernel{"gfx1100",
                      fmt::format("v_mov_b32 v2, 0x11112222\n {} v2, v1, s[4:5]\n s_waitcnt vmcnt(0)", load)}
        .run()[0];
  };
  EXPECT_EQ(first("global_load_u8"), 0xe8U);
  EXPECT_EQ(first("global_load_i8"), 0xffffffe8U);
  EXPECT_EQ(first("global_load_d16_i8"), 0x1111ffe8U);
  EXPECT_EQ(first("global_load_d16_hi_b16"), 0x03e82222U);
}

TEST_F(AmdMemory, LdsAtomicsGoLaneByLane) {
  const char* body = R"(v_mov_b32 v3, 0
                        ds_write_b32 v3, v3
                        ds_add_rtn_u32 v2, v3, v0
                        s_waitcnt lgkmcnt(0))";
  EXPECT_EQ((TestKernel{"gfx942", body}.run()), each_thread([](int i) { return i * (i - 1) / 2; }));
}

TEST_F(AmdMemory, ProfileCountsBankConflicts) {
  Profile profile;
  // Each half of the wave falls in 8 of the 32 banks.
  TestKernel{"gfx942", "ds_read_b32 v3, v1\n v_lshlrev_b32 v4, 4, v0\n ds_read_b32 v5, v4"}.run(&profile);
  EXPECT_EQ(profile.bank_conflict_cycles, 2 * 3);
  EXPECT_EQ(profile.instructions["ds_read_b32"], 2);
  EXPECT_EQ(profile.blocks, 1);
}

TEST_F(WaitCounters, VectorLoadsFinishInOrder) {
  const std::string loads = "global_load_dword v2, v1, s[4:5]\n global_load_dword v3, v1, s[4:5] offset:4\n";
  for (const auto& [target, wait] : {std::pair{"gfx942", "s_waitcnt vmcnt(1)"},
                                     {"gfx1100", "s_waitcnt vmcnt(1)"},
                                     {"gfx1201", "s_wait_loadcnt 1"}}) {
    EXPECT_EQ((TestKernel{target, loads + wait}.run()), each_thread([](int i) { return 1000 + i; }));
    EXPECT_TRUE((TestKernel{target, loads}.faults({"global_store", "reads v2", "global_load", wait})));
    EXPECT_TRUE((TestKernel{target, loads + wait + "\n v_mov_b32 v3, 0"}.faults(
        {"v_mov_b32", "overwrites v3", "offset:4"})));
  }
}

TEST_F(WaitCounters, OnlyGfx9CountsStoresWithLoads) {
  const char* body =
      "global_load_dword v2, v1, s[4:5]\n global_store_dword v1, v0, s[6:7]\n s_waitcnt vmcnt(1)";
  EXPECT_EQ((TestKernel{"gfx90a", body}.run()[1]), 1001U);
  EXPECT_TRUE((TestKernel{"gfx1100", body}.faults({"vmcnt(0)"})));
}

TEST_F(WaitCounters, ScalarLoadsFinishInAnyOrder) {
  const std::string loads = "s_load_dword s8, s[4:5], 8\n s_load_dword s9, s[4:5], 0\n";
  EXPECT_EQ((TestKernel{"gfx942", loads + "s_waitcnt lgkmcnt(0)\n v_mov_b32 v2, s8"}.run()[0]), 1002U);
  EXPECT_TRUE((TestKernel{"gfx942", loads + "s_waitcnt lgkmcnt(1)\n v_mov_b32 v2, s8"}.faults(
      {"reads s8", "lgkmcnt(0)"})));
  EXPECT_TRUE(
      (TestKernel{"gfx1201", loads + "s_wait_dscnt 0\n v_mov_b32 v2, s8"}.faults({"s_wait_kmcnt 0"})));
  // The scalar load may be the one that has finished.
  EXPECT_TRUE(
      (TestKernel{"gfx942", "ds_read_b32 v2, v1\n s_load_dword s8, s[4:5], 0\n s_waitcnt lgkmcnt(1)"}.faults(
          {"ds_read_b32"})));
}

TEST_F(WaitCounters, AnotherWavesLdsWriteIsWaitedForBeforeTheBarrier) {
  const auto exchange = [](const char* before, const char* after) {
    return TestKernel{"gfx942",
                      fmt::format("ds_write_b32 v1, v0\n {}\n s_barrier\n {}\n v_xor_b32 v3, 256, v1\n "
                                  "ds_read_b32 v2, v3\n s_waitcnt lgkmcnt(0)",
                                  before, after),
                      128};
  };
  EXPECT_EQ(exchange("s_waitcnt lgkmcnt(0)", "").run(), each_thread([](int i) { return i ^ 64; }, 128));
  EXPECT_TRUE(
      exchange("", "s_waitcnt lgkmcnt(0)").faults({"ds_read_b32", "ds_write_b32", "before the barrier"}));
}

TEST_F(WaitCounters, LoadsStraightIntoLds) {
  const auto copy = [](const char* wait) {
    return TestKernel{
        "gfx950",
        fmt::format("s_mov_b32 m0, 0\n v_lshlrev_b32 v3, 4, v0\n v_xor_b32 v3, 16, v3\n "
                    "global_load_lds_dwordx4 v3, s[4:5]\n {}\n ds_read_b32 v2, v1\n s_waitcnt lgkmcnt(0)",
                    wait)};
  };
  EXPECT_EQ(copy("s_waitcnt vmcnt(0)").run(), each_thread([](int i) { return 1000 + (i ^ 4); }));
  EXPECT_TRUE(copy("").faults({"global_load_lds_dwordx4", "vmcnt(0)"}));
}

TEST_F(WaitCounters, SplitBarriers) {
  const auto exchange = [](const char* signal) {
    return TestKernel{"gfx1201", fmt::format("ds_store_b32 v1, v0\n s_wait_dscnt 0\n {}\n v_xor_b32 v3, 128, "
                                             "v1\n s_barrier_wait -1\n ds_load_b32 v2, v3\n s_wait_dscnt 0",
                                             signal)};
  };
  EXPECT_EQ(exchange("s_barrier_signal -1").run(), each_thread([](int i) { return i ^ 32; }));
  EXPECT_TRUE(exchange("").faults({"deadlock", "s_barrier_wait"}));
}

TEST_F(WaitCounters, BarriersDoNotWaitForWavesThatEnded) {
  const char* body = R"(v_readfirstlane_b32 s8, v0
                        v_mov_b32 v2, s8
                        s_cmp_eq_u32 s8, 64
                        s_cbranch_scc1 done
                        s_barrier
                        done:)";
  EXPECT_EQ((TestKernel{"gfx942", body, 128}.run()), each_thread([](int i) { return i / 64 * 64; }, 128));
}

}  // namespace
}  // namespace tilewright::amdgcn
