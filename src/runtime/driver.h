#pragma once

#include <optional>
#include <string>
#include <vector>

#include "runtime/device.h"
#include "runtime/gpu_api.h"
#include "support/diagnostics.h"

namespace tilewright::runtime {

/// A vendor's library, loaded and started. It lives as long as the process.
class Driver {
 public:
  virtual ~Driver() = default;

  virtual const GpuApi& api() const = 0;
  /// "the CUDA driver".
  virtual const char* name() const = 0;
  /// Of CUDA or HIP, such as "13.0".
  virtual std::string version() const = 0;
  /// "CUDA_ERROR_OUT_OF_MEMORY (out of memory)".
  virtual std::string describe(Result result) const = 0;
  /// The calling thread's, or 0 if it has none.
  virtual int current_device() const = 0;
  /// Makes the device current. Returns what `leave` needs, or nothing if it was current already.
  virtual std::optional<int> enter(int device) const = 0;
  virtual void leave(int entered) const = 0;

  const std::vector<DeviceInfo>& devices() const { return devices_; }

  /// `action` completes "cannot ...".
  template <class E = ToolchainError>
  void check(Result result, const char* action) const {
    if (result != kSuccess) fail<E>("{} cannot {}: {}", name(), action, describe(result));
  }

 protected:
  std::vector<DeviceInfo> devices_;
};

/// Loads and starts it if need be. Throws ToolchainError if there is none, or it finds no GPU.
const Driver& driver_of(Device::Kind kind);

/// Makes the device current, in the context that frameworks use, and then restores the caller's. Throws
/// ArgumentError if there is no such device.
class DeviceScope {
 public:
  explicit DeviceScope(Device device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

  const Driver& driver() const { return driver_; }
  const GpuApi& api() const { return driver_.api(); }

 private:
  const Driver& driver_;
  std::optional<int> entered_;
};

/// Lets this thread set things up while a graph is being captured, without ending the capture.
class RelaxedCaptureScope {
 public:
  explicit RelaxedCaptureScope(const GpuApi& api) : api_(api) { api_.exchange_capture_mode(&mode_); }
  RelaxedCaptureScope(const RelaxedCaptureScope&) = delete;
  RelaxedCaptureScope& operator=(const RelaxedCaptureScope&) = delete;
  ~RelaxedCaptureScope() { api_.exchange_capture_mode(&mode_); }

 private:
  const GpuApi& api_;
  CaptureMode mode_ = CaptureMode::Relaxed;
};

}  // namespace tilewright::runtime
