#include "toolchain/nvrtc.h"

#include <iostream>

#include "support/helpers.h"

namespace tilewright::toolchain {
namespace {

constexpr const char* kMultiplyAdd = R"(
  extern "C" __global__ void multiply_add(float* x) {
    int unused;
    x[0] = x[1] * x[2] + x[3];
  })";

TEST(Nvrtc, GivesPtxAndMachineCodeForEveryTarget) {
  REQUIRE_NVRTC();
  for (const arch::Target& target : arch::targets()) {
    if (target.vendor != arch::Vendor::Nvidia) continue;
    const DeviceCode code = compile_cuda(kMultiplyAdd, target);
    EXPECT_NE(code.assembly.find(".target " + target.name), std::string::npos);
    EXPECT_EQ(code.assembly.find('\0'), std::string::npos);
    ASSERT_GT(code.binary.size(), 4U);
    EXPECT_EQ(std::string(code.binary.begin(), code.binary.begin() + 4), "\177ELF");
    EXPECT_TRUE(code.remarks.empty()) << code.remarks[0];
  }
}

TEST(Nvrtc, NeverFusesAMultiplyAndAnAdd) {
  REQUIRE_NVRTC();
  const std::string ptx = compile_cuda(kMultiplyAdd, arch::find_target("sm_80")).assembly;
  // Without .rn, the assembler would be free to fuse them.
  EXPECT_NE(ptx.find("mul.rn.f32"), std::string::npos);
  EXPECT_NE(ptx.find("add.rn.f32"), std::string::npos);
}

TEST(Nvrtc, ReportsSpillsAsRemarks) {
  REQUIRE_NVRTC();
  const DeviceCode code = compile_cuda(R"(
    extern "C" __global__ void __launch_bounds__(1024) crowded(volatile float* x) {
      float held[100];
      _Pragma("unroll") for (int i = 0; i < 100; ++i) held[i] = x[i];
      _Pragma("unroll") for (int i = 0; i < 100; ++i) x[i] = held[99 - i];
    })",
                                       arch::find_target("sm_80"));
  ASSERT_EQ(code.remarks.size(), 1U);
  EXPECT_NE(code.remarks[0].find("spill"), std::string::npos) << code.remarks[0];
}

TEST(Nvrtc, PassesOnTheLogOfARefusal) {
  REQUIRE_NVRTC();
  EXPECT_TRUE(test::throws<ToolchainError>(
      [] { compile_cuda("__global__ void f() { no_such_name(); }", arch::find_target("sm_80")); },
      {"no_such_name"}));
}

[[noreturn]] void report_loading(const std::string& path) {
  const test::ScopedVariable variable("TILEWRIGHT_NVRTC", path);
  try {
    nvrtc_info();
  } catch (const ToolchainError& error) {
    std::cerr << error.what();
  }
  std::exit(0);
}

TEST(NvrtcDeathTest, ABadOverrideIsAnErrorRatherThanIgnored) {
  // NVRTC loads once, so each case needs a new process.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_EXIT(report_loading("/no such/libnvrtc.so"), testing::ExitedWithCode(0),
              "TILEWRIGHT_NVRTC.*/no such/");
  EXPECT_EXIT(report_loading("libm.so.6"), testing::ExitedWithCode(0), "has no nvrtcVersion");
}

}  // namespace
}  // namespace tilewright::toolchain
