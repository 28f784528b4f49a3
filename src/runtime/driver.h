#pragma once

#include <string>

#include "runtime/cuda_api.h"
#include "support/diagnostics.h"

namespace tilewright::runtime::cuda {

/// Loads and initialises the driver if need be. Throws ToolchainError if there is none, or it finds no GPU.
const Api& driver();

/// Whether anything in the process has initialised the driver. Asking does not, so `fork` stays safe.
bool driver_is_initialised();

/// The newest CUDA that the driver supports, such as "13.0".
std::string driver_version();

/// "CUDA_ERROR_OUT_OF_MEMORY (out of memory)".
std::string describe(Result result);

/// `action` completes "cannot ...".
template <class E = ToolchainError>
void check(Result result, const char* action) {
  if (result != kSuccess) fail<E>("the CUDA driver cannot {}: {}", action, describe(result));
}

/// Throws ArgumentError if there is no such device.
void check_device(int device);
/// The driver's own name for the device with this index.
int device_handle(int device);

/// Makes the device's primary context current, which is the one that frameworks use, and then restores the
/// caller's.
class ContextScope {
 public:
  explicit ContextScope(int device);
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;
  ~ContextScope();

 private:
  bool pushed_ = false;
};

/// Lets this thread set things up while a CUDA graph is being captured, without ending the capture.
class RelaxedCaptureScope {
 public:
  RelaxedCaptureScope() { driver().exchange_capture_mode(&mode_); }
  RelaxedCaptureScope(const RelaxedCaptureScope&) = delete;
  RelaxedCaptureScope& operator=(const RelaxedCaptureScope&) = delete;
  ~RelaxedCaptureScope() { api_.exchange_capture_mode(&mode_); }

 private:
  const Api& api_ = driver();
  CaptureMode mode_ = CaptureMode::Relaxed;
};

}  // namespace tilewright::runtime::cuda
