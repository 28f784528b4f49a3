#pragma once

#include <cstddef>
#include <cstdint>

// What the CUDA driver and the HIP runtime have in common, under different names.
namespace tilewright::runtime {

using Result = int;
using Module = void*;
using Function = void*;
using Stream = void*;
using Event = void*;
using Address = std::uint64_t;

inline constexpr Result kSuccess = 0;

enum class CaptureMode { Global = 0, Relaxed = 2 };

struct GpuApi {
  Result (*version)(int* version);
  Result (*device_count)(int* count);

  Result (*allocate)(Address* address, std::size_t bytes);
  Result (*free)(Address address);
  Result (*copy_to_device)(Address target, const void* source, std::size_t bytes, Stream stream);
  Result (*copy_to_host)(void* target, Address source, std::size_t bytes, Stream stream);
  Result (*fill)(Address target, unsigned char value, std::size_t bytes, Stream stream);

  Result (*synchronize_device)();
  Result (*synchronize_stream)(Stream stream);
  Result (*exchange_capture_mode)(CaptureMode* mode);
  Result (*create_event)(Event* event, unsigned flags);
  Result (*destroy_event)(Event event);
  Result (*record_event)(Event event, Stream stream);
  Result (*elapsed_time)(float* milliseconds, Event start, Event end);

  Result (*load_module)(Module* module, const void* image);
  Result (*get_function)(Function* function, Module module, const char* name);
  Result (*resident_blocks)(int* per_multiprocessor, Function function, int threads,
                            std::size_t shared_bytes);
};

}  // namespace tilewright::runtime
