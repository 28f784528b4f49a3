#include "stand_in.h"

#include <elf.h>

#include <cstdlib>
#include <cstring>
#include <list>
#include <vector>

#include "runtime/hip_api.h"

using namespace tilewright::runtime;

namespace {

constexpr Result kInvalidValue = 1;
constexpr Result kInvalidDevice = 101;
constexpr Result kCaptureUnsupported = 900;

struct Gpu {
  const char* name;
  const char* architecture;
};
constexpr std::array<Gpu, 3> kGpus = {
    {{"MI300X", "gfx942:sramecc+:xnack-"}, {"W7900", "gfx1100"}, {"MI100", "gfx908:sramecc+:xnack-"}}};

struct Image {
  std::vector<std::uint8_t> bytes;
  int device;
};
struct Entry {
  const Image* image;
  std::string name;
};
std::list<Image> images;
std::list<Entry> entries;

thread_local int current = 0;
thread_local CaptureMode capture_mode = CaptureMode::Global;

template <class T, class U>
Result give(T* place, U value) {
  *place = static_cast<T>(value);
  return kSuccess;
}

/// The linker puts the section headers last.
std::size_t elf_size(const void* image) {
  const auto& header = *static_cast<const Elf64_Ehdr*>(image);
  return header.e_shoff + std::size_t{header.e_shnum} * header.e_shentsize;
}

bool is_key(void* word, hip::LaunchKey key) { return word == reinterpret_cast<void*>(key); }

}  // namespace

#pragma GCC visibility push(default)
extern "C" {

[[gnu::visibility("default")]] tilewright::test::StandInHip stand_in_state;

static Result may_block() {
  return stand_in_state.capturing && capture_mode != CaptureMode::Relaxed ? kCaptureUnsupported : kSuccess;
}

Result hipRuntimeGetVersion(int* version) { return give(version, 60241134); }
const char* hipGetErrorName(Result) { return "hipErrorStandIn"; }
Result hipGetDeviceCount(int* count) { return give(count, kGpus.size()); }
Result hipGetDevice(int* device) { return give(device, current); }
Result hipSetDevice(int device) { return give(&current, device); }

Result hipGetDeviceProperties(hip::DeviceProperties* properties, int device) {
  *properties = {.memory_bytes = std::size_t{48} << 30,
                 .shared_bytes_per_block = 65536,
                 .multiprocessors = 3,
                 .l2_bytes = 4096};
  std::strncpy(properties->name.data(), kGpus.at(device).name, properties->name.size() - 1);
  std::strncpy(properties->architecture.data(), kGpus.at(device).architecture,
               properties->architecture.size() - 1);
  return kSuccess;
}

Result hipMalloc(void** address, std::size_t bytes) {
  if (const Result result = may_block()) return result;
  *address = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  stand_in_state.allocations[*address] = bytes;
  return kSuccess;
}

Result hipFree(void* address) {
  stand_in_state.allocations.erase(address);
  std::free(address);
  return may_block();
}

Result hipMemcpyHtoDAsync(void* target, const void* source, std::size_t bytes, Stream) {
  std::memcpy(target, source, bytes);
  return may_block();
}

Result hipMemcpyDtoHAsync(void* target, const void* source, std::size_t bytes, Stream stream) {
  return hipMemcpyHtoDAsync(target, source, bytes, stream);
}

Result hipMemsetD8Async(void* target, unsigned char value, std::size_t bytes, Stream) {
  std::memset(target, value, bytes);
  stand_in_state.clock += 100;
  return kSuccess;
}

Result hipDeviceSynchronize() { return may_block(); }
Result hipStreamSynchronize(Stream) { return may_block(); }

Result hipThreadExchangeStreamCaptureMode(CaptureMode* mode) {
  std::swap(*mode, capture_mode);
  return kSuccess;
}

Result hipEventCreateWithFlags(Event* event, unsigned) { return give(event, new float); }
Result hipEventRecord(Event event, Stream) { return give(static_cast<float*>(event), stand_in_state.clock); }

Result hipEventDestroy(Event event) {
  delete static_cast<float*>(event);
  return kSuccess;
}

Result hipEventElapsedTime(float* milliseconds, Event start, Event end) {
  return give(milliseconds, *static_cast<float*>(end) - *static_cast<float*>(start));
}

Result hipModuleLoadData(Module* module, const void* image) {
  if (const Result result = may_block()) return result;
  ++stand_in_state.loads;
  const auto* bytes = static_cast<const std::uint8_t*>(image);
  images.push_back({{bytes, bytes + elf_size(image)}, current});
  *module = &images.back();
  return stand_in_state.load_result;
}

Result hipModuleGetFunction(Function* function, Module module, const char* name) {
  entries.push_back({static_cast<const Image*>(module), name});
  return give(function, &entries.back());
}

Result hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(int* count, Function, int, std::size_t) {
  return give(count, 2);
}

Result hipModuleLaunchKernel(Function function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                             int block_x, int block_y, int block_z, unsigned dynamic_shared_bytes,
                             Stream stream, void** parameters, void** extra) {
  const Entry& entry = *static_cast<Entry*>(function);
  if (entry.image->device != current) return kInvalidDevice;
  using enum hip::LaunchKey;
  if (parameters != nullptr || !is_key(extra[0], Buffer) || !is_key(extra[2], BufferSize) ||
      !is_key(extra[4], End)) {
    return kInvalidValue;
  }
  stand_in_state.clock += 2;
  stand_in_state.execute({entry.image->bytes,
                          entry.name,
                          current,
                          {grid_x, grid_y, grid_z},
                          {block_x, block_y, block_z},
                          dynamic_shared_bytes,
                          stream,
                          {static_cast<const std::byte*>(extra[1]), *static_cast<std::size_t*>(extra[3])}});
  return kSuccess;
}

}  // extern "C"
#pragma GCC visibility pop
