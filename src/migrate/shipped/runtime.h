// CUDA's runtime calls, for one device. Launches are asynchronous; everything else waits for them.
#pragma once

#include <chrono>
#include <cstring>
#include <optional>

#include "kernel.h"

#define CUDART_VERSION 12000
#define CUDART_CB

// ---- The device ----

enum cudaDeviceAttr {
  cudaDevAttrMaxThreadsPerBlock,
  cudaDevAttrMaxThreadsPerMultiProcessor,
  cudaDevAttrMaxSharedMemoryPerBlock,
  cudaDevAttrMaxSharedMemoryPerBlockOptin,
  cudaDevAttrMaxSharedMemoryPerMultiprocessor,
  cudaDevAttrMaxRegistersPerBlock,
  cudaDevAttrMaxGridDimX,
  cudaDevAttrWarpSize,
  cudaDevAttrClockRate,
  cudaDevAttrMultiProcessorCount,
  cudaDevAttrL2CacheSize,
  cudaDevAttrComputeCapabilityMajor,
  cudaDevAttrComputeCapabilityMinor,
};

/// The device's own figures where SYCL has them, and CUDA's limits elsewhere. Its memory's clock and bus are
/// 0.
struct cudaDeviceProp {
  char name[256];
  int major = TILEWRIGHT_CUDA_ARCH / 100, minor = TILEWRIGHT_CUDA_ARCH / 10 % 10;
  size_t totalGlobalMem, sharedMemPerBlock, sharedMemPerBlockOptin, sharedMemPerMultiprocessor;
  size_t totalConstMem = 65536;
  int multiProcessorCount, clockRate, l2CacheSize, maxThreadsPerBlock, maxThreadsPerMultiProcessor;
  int warpSize = 32, regsPerBlock = 65536, regsPerMultiprocessor = 65536, maxBlocksPerMultiProcessor = 1;
  int maxThreadsDim[3] = {1024, 1024, 64}, maxGridSize[3] = {0x7fffffff, 65535, 65535};
  int memoryClockRate = 0, memoryBusWidth = 0, persistingL2CacheMaxSize = 0;
  int managedMemory = 1, unifiedAddressing = 1, canMapHostMemory = 1, concurrentKernels = 0,
      cooperativeLaunch = 0;
};

inline cudaError_t cudaGetDeviceCount(int* count) {
  const cudaError_t error = tilewright::cuda::guarded(tilewright::cuda::queue);
  *count = error == cudaSuccess;
  return error == cudaSuccess ? error : tilewright::cuda::fail(cudaErrorNoDevice);
}

inline cudaError_t cudaSetDevice(int device) {
  return device == 0 ? cudaSuccess : tilewright::cuda::fail(cudaErrorInvalidDevice);
}
inline cudaError_t cudaGetDevice(int* device) { return *device = 0, cudaSuccess; }
inline cudaError_t cudaRuntimeGetVersion(int* version) { return *version = CUDART_VERSION, cudaSuccess; }
inline cudaError_t cudaDriverGetVersion(int* version) { return cudaRuntimeGetVersion(version); }

inline cudaError_t cudaGetDeviceProperties(cudaDeviceProp* out, int ordinal) {
  if (const cudaError_t error = cudaSetDevice(ordinal)) return error;
  return tilewright::cuda::guarded([&] {
    namespace info = sycl::info::device;
    const sycl::device device = tilewright::cuda::queue().get_device();
    *out = {};
    device.get_info<info::name>().copy(out->name, sizeof out->name - 1);
    out->totalGlobalMem = device.get_info<info::global_mem_size>();
    out->sharedMemPerBlock = out->sharedMemPerBlockOptin = out->sharedMemPerMultiprocessor =
        device.get_info<info::local_mem_size>() - sizeof tilewright::ptx::detail::boards -
        4 * tilewright::cuda::kSharedAlignment;
    out->multiProcessorCount = device.get_info<info::max_compute_units>();
    out->clockRate = device.get_info<info::max_clock_frequency>() * 1000;
    out->l2CacheSize = device.get_info<info::global_mem_cache_size>();
    out->maxThreadsPerBlock = out->maxThreadsPerMultiProcessor =
        std::min<size_t>(device.get_info<info::max_work_group_size>(), 32 * TILEWRIGHT_MAX_WARPS);
  });
}

inline cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int ordinal) {
  cudaDeviceProp p;
  if (const cudaError_t error = cudaGetDeviceProperties(&p, ordinal)) return error;
  const int shared = p.sharedMemPerBlock;
  // In the order of cudaDeviceAttr.
  const int values[] = {p.maxThreadsPerBlock,
                        p.maxThreadsPerMultiProcessor,
                        shared,
                        shared,
                        shared,
                        p.regsPerBlock,
                        p.maxGridSize[0],
                        p.warpSize,
                        p.clockRate,
                        p.multiProcessorCount,
                        p.l2CacheSize,
                        p.major,
                        p.minor};
  *value = values[attribute];
  return cudaSuccess;
}

inline cudaError_t cudaDeviceSynchronize() {
  return tilewright::cuda::guarded([] { tilewright::cuda::queue().wait_and_throw(); });
}
inline cudaError_t cudaThreadSynchronize() { return cudaDeviceSynchronize(); }
inline cudaError_t cudaDeviceReset() { return cudaDeviceSynchronize(); }
inline cudaError_t cudaProfilerStart() { return cudaSuccess; }
inline cudaError_t cudaProfilerStop() { return cudaSuccess; }

// ---- Memory ----

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault
};
enum { cudaHostAllocDefault, cudaHostAllocPortable, cudaHostAllocMapped, cudaHostAllocWriteCombined = 4 };
enum { cudaMemAttachGlobal = 1, cudaMemAttachHost, cudaCpuDeviceId = -1 };

namespace tilewright::cuda {

template <class T>
cudaError_t allocate(T** pointer, size_t bytes, sycl::usm::alloc kind) {
  void* memory = nullptr;
  const cudaError_t error = guarded([&] { memory = sycl::aligned_alloc(128, bytes, queue(), kind); });
  *pointer = static_cast<T*>(memory);
  return error == cudaSuccess && memory == nullptr && bytes != 0 ? fail(cudaErrorMemoryAllocation) : error;
}

}  // namespace tilewright::cuda

template <class T>
cudaError_t cudaMalloc(T** pointer, size_t bytes) {
  return tilewright::cuda::allocate(pointer, bytes, sycl::usm::alloc::device);
}
template <class T>
cudaError_t cudaMallocAsync(T** pointer, size_t bytes, cudaStream_t) {
  return cudaMalloc(pointer, bytes);
}
template <class T>
cudaError_t cudaMallocManaged(T** pointer, size_t bytes, unsigned = cudaMemAttachGlobal) {
  return tilewright::cuda::allocate(pointer, bytes, sycl::usm::alloc::shared);
}
template <class T>
cudaError_t cudaMallocHost(T** pointer, size_t bytes, unsigned = 0) {
  return tilewright::cuda::allocate(pointer, bytes, sycl::usm::alloc::host);
}
template <class T>
cudaError_t cudaHostAlloc(T** pointer, size_t bytes, unsigned) {
  return cudaMallocHost(pointer, bytes);
}
template <class T>
cudaError_t cudaHostGetDevicePointer(T** pointer, void* host, unsigned) {
  return *pointer = static_cast<T*>(host), cudaSuccess;
}
template <class T>
cudaError_t cudaMallocPitch(T** pointer, size_t* pitch, size_t width, size_t height) {
  *pitch = tilewright::cuda::aligned(width, 512);
  return cudaMalloc(pointer, *pitch * height);
}

inline cudaError_t cudaFree(void* pointer) {
  return tilewright::cuda::guarded([&] {
    tilewright::cuda::queue().wait();
    sycl::free(pointer, tilewright::cuda::queue());
  });
}
inline cudaError_t cudaFreeHost(void* pointer) { return cudaFree(pointer); }
inline cudaError_t cudaFreeAsync(void* pointer, cudaStream_t) { return cudaFree(pointer); }

inline cudaError_t cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind) {
  return bytes == 0
             ? cudaSuccess
             : tilewright::cuda::guarded([&] { tilewright::cuda::queue().memcpy(to, from, bytes).wait(); });
}

/// It waits, since CUDA lets the caller reuse pageable memory at once.
inline cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                                   cudaStream_t = nullptr) {
  return cudaMemcpy(to, from, bytes, kind);
}

inline cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                                size_t height, cudaMemcpyKind) {
  return tilewright::cuda::guarded([&] {
    for (size_t row = 0; row < height && width > 0; ++row) {
      tilewright::cuda::queue().memcpy(static_cast<char*>(to) + row * to_pitch,
                                       static_cast<const char*>(from) + row * from_pitch, width);
    }
    tilewright::cuda::queue().wait();
  });
}

inline cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch,
                                     size_t width, size_t height, cudaMemcpyKind kind,
                                     cudaStream_t = nullptr) {
  return cudaMemcpy2D(to, to_pitch, from, from_pitch, width, height, kind);
}

inline cudaError_t cudaMemset(void* to, int byte, size_t bytes) {
  return bytes == 0
             ? cudaSuccess
             : tilewright::cuda::guarded([&] { tilewright::cuda::queue().memset(to, byte, bytes).wait(); });
}
inline cudaError_t cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t = nullptr) {
  return cudaMemset(to, byte, bytes);
}
inline cudaError_t cudaMemPrefetchAsync(const void*, size_t, int, cudaStream_t = nullptr) {
  return cudaSuccess;
}

template <class T, class Properties>
cudaError_t cudaMemcpyToSymbol(tilewright::cuda::extensions::device_global<T, Properties>& to,
                               const void* from, size_t bytes, size_t offset = 0,
                               cudaMemcpyKind = cudaMemcpyDefault) {
  return tilewright::cuda::guarded([&] { tilewright::cuda::queue().memcpy(to, from, bytes, offset).wait(); });
}

template <class T, class Properties>
cudaError_t cudaMemcpyFromSymbol(void* to,
                                 const tilewright::cuda::extensions::device_global<T, Properties>& from,
                                 size_t bytes, size_t offset = 0, cudaMemcpyKind = cudaMemcpyDefault) {
  return tilewright::cuda::guarded([&] { tilewright::cuda::queue().memcpy(to, from, bytes, offset).wait(); });
}

// ---- Streams and events ----

struct CUstream_st {};
struct CUevent_st {
  std::optional<std::chrono::steady_clock::time_point> time;
};
using cudaEvent_t = CUevent_st*;
using cudaHostFn_t = void (*)(void*);
enum { cudaStreamDefault, cudaStreamNonBlocking };
enum { cudaEventDefault, cudaEventBlockingSync, cudaEventDisableTiming };
inline constexpr cudaStream_t cudaStreamLegacy = nullptr, cudaStreamPerThread = nullptr;

inline cudaError_t cudaStreamCreate(cudaStream_t* stream) { return *stream = new CUstream_st, cudaSuccess; }
inline cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return cudaStreamCreate(stream);
}
inline cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) {
  return cudaStreamCreate(stream);
}
inline cudaError_t cudaDeviceGetStreamPriorityRange(int* least, int* greatest) {
  return *least = *greatest = 0, cudaSuccess;
}
inline cudaError_t cudaStreamDestroy(cudaStream_t stream) { return delete stream, cudaSuccess; }
inline cudaError_t cudaStreamSynchronize(cudaStream_t) { return cudaDeviceSynchronize(); }
inline cudaError_t cudaStreamQuery(cudaStream_t) { return cudaDeviceSynchronize(); }
inline cudaError_t cudaStreamWaitEvent(cudaStream_t, cudaEvent_t, unsigned = 0) { return cudaSuccess; }

inline cudaError_t cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* data) {
  const cudaError_t error = cudaDeviceSynchronize();
  if (error == cudaSuccess) function(data);
  return error;
}

inline cudaError_t cudaEventCreate(cudaEvent_t* event, unsigned = 0) {
  return *event = new CUevent_st, cudaSuccess;
}
inline cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) { return cudaEventCreate(event); }
inline cudaError_t cudaEventDestroy(cudaEvent_t event) { return delete event, cudaSuccess; }
inline cudaError_t cudaEventSynchronize(cudaEvent_t) { return cudaSuccess; }
inline cudaError_t cudaEventQuery(cudaEvent_t) { return cudaSuccess; }

inline cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t = nullptr) {
  const cudaError_t error = cudaDeviceSynchronize();
  event->time = std::chrono::steady_clock::now();
  return error;
}

inline cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (!start->time || !end->time) return tilewright::cuda::fail(cudaErrorInvalidResourceHandle);
  *milliseconds = std::chrono::duration<float, std::milli>(*end->time - *start->time).count();
  return cudaSuccess;
}

// ---- Kernels. SYCL needs none of these settings. ----

enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8,
  cudaFuncAttributePreferredSharedMemoryCarveout
};
enum cudaSharedCarveout {
  cudaSharedmemCarveoutDefault = -1,
  cudaSharedmemCarveoutMaxL1,
  cudaSharedmemCarveoutMaxShared = 100
};
enum cudaFuncCache {
  cudaFuncCachePreferNone,
  cudaFuncCachePreferShared,
  cudaFuncCachePreferL1,
  cudaFuncCachePreferEqual
};

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel, cudaFuncAttribute, int) {
  return cudaSuccess;
}
template <class Kernel>
cudaError_t cudaFuncSetCacheConfig(Kernel, cudaFuncCache) {
  return cudaSuccess;
}
inline cudaError_t cudaDeviceSetCacheConfig(cudaFuncCache) { return cudaSuccess; }

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel, int, size_t) {
  return *blocks = 1, cudaSuccess;
}

template <class Kernel>
cudaError_t cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, Kernel, size_t = 0, int limit = 0) {
  *threads = limit == 0 ? 256 : std::min(limit, 256);
  return cudaDeviceGetAttribute(blocks, cudaDevAttrMultiProcessorCount, 0);
}

/// The kernel must keep its type: one cast to `void*` cannot be called.
template <class... Parameters>
cudaError_t cudaLaunchKernel(void (*kernel)(Parameters...), dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes = 0, cudaStream_t = nullptr) {
  const tw_launch launch(grid, block, shared_bytes);
  const cudaError_t earlier = cudaGetLastError();
  [&]<size_t... I>(std::index_sequence<I...>) { kernel(*static_cast<Parameters*>(arguments[I])...); }
  (std::index_sequence_for<Parameters...>());
  const cudaError_t error = cudaPeekAtLastError();
  if (error == cudaSuccess) tilewright::cuda::last_error = earlier;
  return error;
}
