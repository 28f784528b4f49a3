#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "support/integers.h"

// CUDA devices, by the driver's index. Everything here initialises the driver, works in the device's primary
// context, and throws ToolchainError without a driver. A stream is a CUstream; null is the default one.
namespace tilewright::runtime {

struct DeviceInfo {
  std::string name;
  /// Major * 10 + minor.
  int compute_capability = 0;
  int multiprocessors = 0;
  int64_t memory_bytes = 0;
  int64_t l2_bytes = 0;
  int64_t shared_bytes_per_block = 0;
};

/// 0, rather than an error, if there is no driver or it finds no GPU.
int device_count();
/// Throws ArgumentError if there is no such device.
const DeviceInfo& device_info(int device);
/// The device of the calling thread's context, or 0 if it has none.
int current_device();

/// Owns memory on a device. Its contents start undefined.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(int device, std::size_t bytes);
  DeviceMemory(DeviceMemory&& other) noexcept;
  DeviceMemory& operator=(DeviceMemory&& other) noexcept;
  ~DeviceMemory();

  /// Aligned to 256 bytes; null if it has no bytes.
  void* data() const { return data_; }

 private:
  int device_ = 0;
  void* data_ = nullptr;
};

/// Copies follow the stream's earlier work, and have finished when they return.
void copy_to_device(int device, void* target, const void* source, std::size_t bytes, void* stream = nullptr);
void copy_to_host(int device, void* target, const void* source, std::size_t bytes, void* stream = nullptr);

/// Waits for the stream. Throws KernelError if a kernel on the device has faulted.
void synchronize(int device, void* stream = nullptr);
/// Waits for every stream.
void synchronize_device(int device);

/// Calls `work`, which must queue on `stream`, `repeats` times and returns the milliseconds that the device
/// spent on each. With `flush_l2` each starts with a cold L2 cache.
std::vector<double> time_on_device(int device, void* stream, int repeats, const std::function<void()>& work,
                                   bool flush_l2 = true);

}  // namespace tilewright::runtime
