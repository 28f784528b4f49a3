#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "support/integers.h"
#include "tilewright/tensor.h"

// GPUs. Everything here starts the vendor's driver, and throws ToolchainError without it. A stream is a
// CUstream or a hipStream_t; null is the default one.
namespace tilewright::runtime {

/// "the host", "cuda:1" or "rocm:1".
std::string to_text(Device device);

struct DeviceInfo {
  std::string name;
  /// "compute capability 9.0", or "gfx942:sramecc+:xnack-".
  std::string architecture;
  /// NVIDIA's major * 10 + minor.
  int compute_capability = 0;
  int multiprocessors = 0;
  int64_t memory_bytes = 0;
  int64_t l2_bytes = 0;
  int64_t shared_bytes_per_block = 0;
};

/// 0, rather than an error, if there is no driver or it finds no GPU.
int device_count(Device::Kind kind);
/// The kind of this machine's GPUs: Rocm if it has only AMD's, else Cuda.
Device::Kind local_gpu_kind();
/// Throws ArgumentError if there is no such device.
const DeviceInfo& device_info(Device device);
/// The calling thread's device, or the first if it has none.
Device current_device(Device::Kind kind);

/// Owns memory on a device. Its contents start undefined.
class DeviceMemory {
 public:
  DeviceMemory() = default;
  DeviceMemory(Device device, std::size_t bytes);
  DeviceMemory(DeviceMemory&& other) noexcept;
  DeviceMemory& operator=(DeviceMemory&& other) noexcept;
  ~DeviceMemory();

  /// Aligned to 256 bytes; null if it has no bytes.
  void* data() const { return data_; }

 private:
  Device device_;
  void* data_ = nullptr;
};

/// Copies follow the stream's earlier work, and have finished when they return.
void copy_to_device(Device device, void* target, const void* source, std::size_t bytes,
                    void* stream = nullptr);
void copy_to_host(Device device, void* target, const void* source, std::size_t bytes, void* stream = nullptr);

/// Waits for the stream. Throws KernelError if a kernel on the device has faulted.
void synchronize(Device device, void* stream = nullptr);
/// Waits for every stream.
void synchronize_device(Device device);

/// Calls `work`, which must queue on `stream`, `repeats` times and returns the milliseconds that the device
/// spent on each. With `flush_l2` each starts with a cold L2 cache.
std::vector<double> time_on_device(Device device, void* stream, int repeats,
                                   const std::function<void()>& work, bool flush_l2 = true);

}  // namespace tilewright::runtime
