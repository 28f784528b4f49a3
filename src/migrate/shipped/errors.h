// The runtime's error codes, and the queue on which all work runs.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <utility>

#include "tilewright_ptx.h"

#define TW_ERRORS(X)                                                           \
  X(cudaSuccess, 0, "no error")                                                \
  X(cudaErrorInvalidValue, 1, "invalid argument")                              \
  X(cudaErrorMemoryAllocation, 2, "out of memory")                             \
  X(cudaErrorInitializationError, 3, "initialization error")                   \
  X(cudaErrorInvalidConfiguration, 9, "invalid configuration argument")        \
  X(cudaErrorInsufficientDriver, 35, "the driver is too old")                  \
  X(cudaErrorMissingConfiguration, 52, "a kernel was called without a launch") \
  X(cudaErrorNoDevice, 100, "no device is available")                          \
  X(cudaErrorInvalidDevice, 101, "invalid device ordinal")                     \
  X(cudaErrorInvalidResourceHandle, 400, "invalid resource handle")            \
  X(cudaErrorNotReady, 600, "device not ready")                                \
  X(cudaErrorLaunchFailure, 719, "unspecified launch failure")                 \
  X(cudaErrorNotSupported, 801, "operation not supported")                     \
  X(cudaErrorUnknown, 999, "the SYCL runtime failed")

#define TW_ERROR(name, code, text) name = code,
enum cudaError { TW_ERRORS(TW_ERROR) };
using cudaError_t = cudaError;
#undef TW_ERROR

inline const char* cudaGetErrorName(cudaError_t error) {
#define TW_ERROR(name, code, text) \
  if (error == name) return #name;
  TW_ERRORS(TW_ERROR)
#undef TW_ERROR
  return "unrecognized error code";
}

inline const char* cudaGetErrorString(cudaError_t error) {
#define TW_ERROR(name, code, text) \
  if (error == name) return text;
  TW_ERRORS(TW_ERROR)
#undef TW_ERROR
  return "unrecognized error code";
}
#undef TW_ERRORS

namespace tilewright::cuda {

inline thread_local cudaError_t last_error = cudaSuccess;

inline cudaError_t fail(cudaError_t error) { return last_error = error; }

/// Host memory, in which a kernel says that it broke off.
enum class Fault { None, Trap, LoneExit };
inline volatile Fault* fault = nullptr;

inline cudaError_t report_fault() {
  const Fault seen = fault == nullptr ? Fault::None : *fault;
  if (seen == Fault::None) return cudaSuccess;
  *fault = Fault::None;
  std::fputs(
      seen == Fault::Trap
          ? "SYCL: a kernel trapped\n"
          : "SYCL: a thread returned while others of its block went on to a __syncthreads(). CUDA allows "
            "that and SYCL does not, so the results are wrong; make every thread reach each barrier\n",
      stderr);
  return fail(cudaErrorLaunchFailure);
}

/// Every stream is this one in-order queue, on the device that ONEAPI_DEVICE_SELECTOR picks. That is one of
/// the orders that CUDA allows.
inline sycl::queue& queue() {
  // It outlives the program's own static objects, which may free memory.
  static sycl::queue* const instance = [] {
    auto* made = new sycl::queue(sycl::property::queue::in_order());
    fault = new (sycl::malloc_host<Fault>(1, *made)) Fault(Fault::None);
    std::atexit([] { queue().wait(), report_fault(); });
    return made;
  }();
  return *instance;
}

/// SYCL's exceptions say more than an error code can, and many programs check no codes, so they are printed.
template <class Call>
cudaError_t guarded(Call call) {
  try {
    call();
    return report_fault();
  } catch (const sycl::exception& error) {
    std::fprintf(stderr, "SYCL: %s\n", error.what());
    return fail(cudaErrorUnknown);
  }
}

}  // namespace tilewright::cuda

inline cudaError_t cudaPeekAtLastError() { return tilewright::cuda::last_error; }
inline cudaError_t cudaGetLastError() { return std::exchange(tilewright::cuda::last_error, cudaSuccess); }
