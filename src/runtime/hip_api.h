#pragma once

#include <array>

#include "runtime/gpu_api.h"

// The part of hip_runtime_api.h that we call. tests/runtime/hip_declarations_test.cpp holds it against the
// real header.
namespace tilewright::runtime::hip {

/// ROCm 5's hipDeviceProp_t. ROCm 6 calls it hipDeviceProp_tR0000, and still fills it through the symbol
/// hipGetDeviceProperties: only its header maps that name to a new function with a new layout.
struct DeviceProperties {
  std::array<char, 256> name;
  std::size_t memory_bytes;
  std::size_t shared_bytes_per_block;
  std::array<int, 16> unread_limits;
  int multiprocessors;
  int l2_bytes;
  std::array<int, 13> unread_features;
  std::array<char, 256> architecture;
  std::array<int, 35> unread_rest;
};

/// The keys in a launch's `extra` list.
enum class LaunchKey : std::uintptr_t { Buffer = 1, BufferSize = 2, End = 3 };

struct Api : GpuApi {
  const char* (*error_name)(Result error);
  Result (*device_properties)(DeviceProperties* properties, int device);
  Result (*get_device)(int* device);
  Result (*set_device)(int device);
  Result (*launch)(Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z, unsigned block_x,
                   unsigned block_y, unsigned block_z, unsigned dynamic_shared_bytes, Stream stream,
                   void** parameters, void** extra);

  /// Calls `visit(member, symbol)` for each function.
  template <class Visit>
  void for_each(Visit visit) {
    visit(version, "hipRuntimeGetVersion");
    visit(error_name, "hipGetErrorName");
    visit(device_count, "hipGetDeviceCount");
    visit(device_properties, "hipGetDeviceProperties");
    visit(get_device, "hipGetDevice");
    visit(set_device, "hipSetDevice");
    visit(allocate, "hipMalloc");
    visit(free, "hipFree");
    visit(copy_to_device, "hipMemcpyHtoDAsync");
    visit(copy_to_host, "hipMemcpyDtoHAsync");
    visit(fill, "hipMemsetD8Async");
    visit(synchronize_device, "hipDeviceSynchronize");
    visit(synchronize_stream, "hipStreamSynchronize");
    visit(exchange_capture_mode, "hipThreadExchangeStreamCaptureMode");
    visit(create_event, "hipEventCreateWithFlags");
    visit(destroy_event, "hipEventDestroy");
    visit(record_event, "hipEventRecord");
    visit(elapsed_time, "hipEventElapsedTime");
    visit(load_module, "hipModuleLoadData");
    visit(get_function, "hipModuleGetFunction");
    visit(resident_blocks, "hipModuleOccupancyMaxActiveBlocksPerMultiprocessor");
    visit(launch, "hipModuleLaunchKernel");
  }
};

}  // namespace tilewright::runtime::hip
