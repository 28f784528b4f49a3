// Holds our declarations of the HIP runtime against AMD's header.
#include "support/helpers.h"

#if __has_include(<hip/hip_runtime_api.h>)
#define __HIP_PLATFORM_AMD__  // NOLINT(bugprone-reserved-identifier,readability-identifier-naming)
#include <hip/hip_runtime_api.h>

#include <cstddef>
#include <regex>

#include "declarations.h"
#include "runtime/hip_api.h"

#if HIP_VERSION_MAJOR >= 6
#include <hip/hip_deprecated.h>
using RealProperties = hipDeviceProp_tR0000;
#else
using RealProperties = hipDeviceProp_t;
#endif

namespace tilewright::runtime::hip {
namespace {

using namespace test;

/// A device address is an integer to us and a pointer to HIP, and both are passed alike.
Shapes with_addresses_as_integers(Shapes shapes) {
  for (auto& entry : shapes)
    entry.second = std::regex_replace(entry.second, std::regex(R"(\*(?= |$))"), "i8");
  return shapes;
}

TEST(Declarations, HipFunctionsMatchTheHeader) {
  const Shapes real = {
      REAL(hipRuntimeGetVersion),
      REAL(hipGetErrorName),
      REAL(hipGetDeviceCount),
      REAL(hipGetDevice),
      REAL(hipSetDevice),
      REAL(hipFree),
      REAL(hipMemcpyHtoDAsync),
      REAL(hipMemcpyDtoHAsync),
      REAL(hipMemsetD8Async),
      REAL(hipDeviceSynchronize),
      REAL(hipStreamSynchronize),
      REAL(hipThreadExchangeStreamCaptureMode),
      REAL(hipEventCreateWithFlags),
      REAL(hipEventDestroy),
      REAL(hipEventRecord),
      REAL(hipEventElapsedTime),
      REAL(hipModuleLoadData),
      REAL(hipModuleGetFunction),
      REAL(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor),
      REAL(hipModuleLaunchKernel),
      {"hipGetDeviceProperties", shape_of(decltype (&hipGetDeviceProperties)())},
      // The header overloads it with a template.
      {"hipMalloc", shape_of(decltype(static_cast<hipError_t (*)(void**, size_t)>(hipMalloc))())}};
  EXPECT_EQ(with_addresses_as_integers(shapes_of<Api>()), with_addresses_as_integers(real));
}

TEST(Declarations, HipLaunchKeysMatchTheHeader) {
  EXPECT_EQ(reinterpret_cast<void*>(LaunchKey::Buffer), HIP_LAUNCH_PARAM_BUFFER_POINTER);
  EXPECT_EQ(reinterpret_cast<void*>(LaunchKey::BufferSize), HIP_LAUNCH_PARAM_BUFFER_SIZE);
  EXPECT_EQ(reinterpret_cast<void*>(LaunchKey::End), HIP_LAUNCH_PARAM_END);
}

static_assert(same(kSuccess, hipSuccess));
static_assert(same(CaptureMode::Global, hipStreamCaptureModeGlobal));
static_assert(same(CaptureMode::Relaxed, hipStreamCaptureModeRelaxed));

static_assert(sizeof(DeviceProperties) == sizeof(RealProperties));
static_assert(offsetof(DeviceProperties, name) == offsetof(RealProperties, name));
static_assert(offsetof(DeviceProperties, memory_bytes) == offsetof(RealProperties, totalGlobalMem));
static_assert(offsetof(DeviceProperties, shared_bytes_per_block) ==
              offsetof(RealProperties, sharedMemPerBlock));
static_assert(offsetof(DeviceProperties, multiprocessors) == offsetof(RealProperties, multiProcessorCount));
static_assert(offsetof(DeviceProperties, l2_bytes) == offsetof(RealProperties, l2CacheSize));
static_assert(offsetof(DeviceProperties, architecture) == offsetof(RealProperties, gcnArchName));

}  // namespace
}  // namespace tilewright::runtime::hip
#else
TEST(Declarations, MatchTheHipHeader) { LACKING_TOOLCHAIN("hip_runtime_api.h was not found at build time"); }
#endif
