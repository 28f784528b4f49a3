#include "runtime/gpu_executor.h"

#include "fixture.h"
#include "runtime/device.h"
#include "runtime/driver.h"
#include "tilewright/language.h"

namespace tilewright::runtime {
namespace {

using namespace test;
using Blocks = std::array<unsigned, 3>;

/// f(A [M, 64] with a row stride, float32 alpha), a block for each row.
class GpuExecutor : public WithStandIn {
 protected:
  static ir::Function describe() {
    const Program program = lang::program("f", [] {
      const Expr rows = lang::dynamic("M");
      lang::tensor("A", {rows, 64}, DType::BFloat16, {lang::dynamic_stride("ld"), 1});
      lang::scalar("alpha", DType::Float32);
      lang::kernel({rows}, 384, [](const Expr&) {});
    });
    ir::Function function = program.function();
    function.kernels[0].name = "entry";
    return function;
  }

  void launch(int64_t rows, int device = kH100, const char* target = "sm_90a", void* stream = nullptr) {
    const Plan plan = make_plan(function_, {});
    const std::vector<Argument> arguments = {
        TensorView{address_, DType::BFloat16, {rows, 64}, {72, 1}, gpu(device)}, 1.5};
    load_module(plan, {"ptx", {'c', 'u', 'b', 'i', 'n', 0}}, arch::find_target(target), gpu(device))
        ->launch(bind_arguments(plan.signature, arguments), stream);
  }

  ir::Function function_ = describe();
  ir::Kernel& kernel_ = function_.kernels[0];
  void* address_ = reinterpret_cast<void*>(0x7000'0000'1000);
};

TEST_F(GpuExecutor, PassesParametersThenSymbolsThenDescriptors) {
  const ir::BufferNode& a = *function_.parameters[0].tensor;
  kernel_.shared_bytes = 200000;
  kernel_.tensor_maps = {
      {0, a.dtype, {a.shape[1], a.shape[0]}, {a.strides[1], a.strides[0]}, {64, 128}, 128}};
  cuda_.on_launch = [&](void** parameters) {
    EXPECT_EQ(parameter<void*>(parameters, 0), address_);
    EXPECT_EQ(parameter<float>(parameters, 1), 1.5F);
    EXPECT_EQ(parameter<int>(parameters, 2), 300);
    EXPECT_EQ(parameter<int64_t>(parameters, 3), 72);
    const auto map = parameter<MapRecord>(parameters, 4);
    EXPECT_EQ(map.address, address_);
    EXPECT_EQ(map.type, cuda::MapType::UInt16);
    EXPECT_EQ(map.swizzle, cuda::MapSwizzle::Bytes128);
    EXPECT_EQ(map.shape, (std::array<uint64_t, 5>{64, 300}));
    EXPECT_EQ(map.byte_strides, (std::array<uint64_t, 4>{144}));
    EXPECT_EQ(map.box, (std::array<std::uint32_t, 5>{64, 128}));
  };
  int stream = 0;
  launch(300, kH100, "sm_90a", &stream);
  ASSERT_EQ(cuda_.launches.size(), 1U);
  const LaunchRecord& record = cuda_.launches[0];
  EXPECT_EQ(record.entry, "entry");
  EXPECT_EQ(record.grid, (Blocks{300, 1, 1}));
  EXPECT_EQ(record.threads, 384U);
  EXPECT_EQ(record.shared_bytes, 200000U);
  EXPECT_EQ(record.cluster, 1U);
  EXPECT_EQ(record.stream, &stream);
}

TEST_F(GpuExecutor, SkipsOnlyTheLaunchesWhoseGridIsEmpty) {
  function_.kernels.push_back({.name = "second", .grid = {2, 3, 4}, .threads = 32});
  launch(0);
  ASSERT_EQ(cuda_.launches.size(), 1U);
  EXPECT_EQ(cuda_.launches[0].entry, "second");
  EXPECT_EQ(cuda_.launches[0].grid, (Blocks{2, 3, 4}));
}

TEST_F(GpuExecutor, APersistentGridIsWhatTheDeviceHolds) {
  kernel_.persistent = true;
  launch(1000);
  EXPECT_EQ(cuda_.launches.back().grid[0], 2U * 132);
  launch(10);
  EXPECT_EQ(cuda_.launches.back().grid[0], 10U);
  kernel_.cluster = 2;
  launch(1000);
  EXPECT_EQ(cuda_.launches.back().grid[0], 2U * 60);
  EXPECT_EQ(cuda_.launches.back().cluster, 2U);
}

TEST_F(GpuExecutor, RunsOnTheTensorsDeviceAndRestoresTheCallers) {
  const DeviceScope callers(gpu(kRtx3090));
  launch(1, kA100, "sm_80");
  EXPECT_EQ(cuda_.launches.at(0).device, kA100);
  EXPECT_EQ(current_device(Device::Kind::Cuda), gpu(kRtx3090));
}

TEST_F(GpuExecutor, AFirstLaunchWorksDuringGraphCapture) {
  cuda_.capturing = true;
  launch(1);
  EXPECT_EQ(cuda_.launches.size(), 1U);
  // The thread's mode is strict again.
  EXPECT_THROW(synchronize(gpu(kH100)), KernelError);
}

TEST_F(GpuExecutor, LoadsMachineCodeWithinAGenerationAndPtxAcross) {
  launch(1, kH100, "sm_90a");
  launch(1, kRtx3090, "sm_80");
  launch(1, kH100, "sm_80");
  launch(1, kH100, "sm_89");
  EXPECT_EQ(cuda_.images, (std::vector<std::string>{"cubin", "cubin", "ptx", "ptx"}));
}

TEST_F(GpuExecutor, KnowsWhichTargetsADeviceRuns) {
  EXPECT_EQ(target_of_device(gpu(kH100)).name, "sm_90a");
  EXPECT_EQ(target_of_device(gpu(kRtx3090)).name, "sm_80");
  EXPECT_TRUE(throws<ArgumentError>([] { target_of_device(gpu(kT4)); }, {"T4", "7.5"}));
  EXPECT_TRUE(throws<ArgumentError>([] { target_of_device(gpu(9)); }, {"cuda:9"}));
  EXPECT_TRUE(throws<ArgumentError>([] { check_device_runs(gpu(kRtx3090), arch::find_target("sm_89")); },
                                    {"RTX 3090", "cannot run sm_89", "\"sm_80\""}));
}

TEST_F(GpuExecutor, RefusesCodeThatWouldHangOrNotFit) {
  kernel_.entry_registers = 168;
  cuda_.registers = 160;
  EXPECT_TRUE(throws<ToolchainError>([&] { launch(1); }, {"160 registers", "168"}));
  kernel_.shared_bytes = 131072;
  EXPECT_TRUE(throws<CompileError>([&] { launch(1, kRtx3090, "sm_80"); }, {"131072", "RTX 3090", "101376"}));
  EXPECT_TRUE(cuda_.launches.empty());
}

TEST_F(GpuExecutor, AModuleThatDoesNotLoadNamesBothVersions) {
  REQUIRE_NVRTC();
  cuda_.load_result = 222;
  EXPECT_TRUE(throws<ToolchainError>([&] { launch(1, kH100, "sm_80"); },
                                     {"CUDA 12.4", "PTX from NVRTC 1", "STAND_IN"}));
}

TEST_F(GpuExecutor, TimingLeavesOutTheFlush) {
  EXPECT_EQ(time_on_device(gpu(kH100), nullptr, 3, [&] { launch(1); }), (std::vector<double>{2, 2, 2}));
  EXPECT_GT(static_cast<int64_t>(cuda_.filled_bytes), 3 * device_info(gpu(kH100)).l2_bytes);
}

}  // namespace
}  // namespace tilewright::runtime
