// Launches, thread indices, shared memory and device variables.
#pragma once

#include <algorithm>

#include "asm.h"
#include "errors.h"
#include "vectors.h"

using cudaStream_t = struct CUstream_st*;

/// While one lives, calling a kernel launches it this way.
struct tw_launch {
  tw_launch(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t = nullptr)
      : grid(grid), block(block), shared_bytes(shared_bytes), outer(std::exchange(current, this)) {}
  tw_launch(const tw_launch&) = delete;
  ~tw_launch() { current = outer; }

  static inline thread_local const tw_launch* current = nullptr;
  dim3 grid, block;
  size_t shared_bytes;
  const tw_launch* outer;
};

namespace tilewright::cuda {

namespace extensions = sycl::ext::oneapi::experimental;

/// CUDA's first shared array starts at a multiple of this, and XOR swizzles of addresses rely on it. SYCL
/// devices ignore so large an alignment, so arrays are padded and aligned by hand.
constexpr size_t kSharedAlignment = 1024;

/// What a thread cannot ask SYCL for. A work-group has one dimension, so that sub-groups form as warps do.
struct Block {
  uint3 size;
  unsigned dynamic_bytes;
  uintptr_t dynamic;
  volatile Fault* fault;
};
inline extensions::work_group_static<Block> block_storage;
inline Block& block() { return block_storage; }

inline sycl::nd_item<3> item() { return sycl::ext::oneapi::this_work_item::get_nd_item<3>(); }

/// Counts barriers, modulo 256, to catch a thread that returns before one. Whichever comes second, the return
/// or another thread's arrival, sees the other.
struct BarrierCounts {
  volatile uint8_t of_thread[32 * TILEWRIGHT_MAX_WARPS];
  volatile uint8_t latest;
  volatile bool has_exits;

  void start() {
    of_thread[item().get_local_id(2)] = 0;
    latest = 0;
    has_exits = false;
    sycl::group_barrier(item().get_group());
  }

  void arrive() {
    const uint8_t count = of_thread[item().get_local_id(2)] + 1;
    of_thread[item().get_local_id(2)] = count;
    latest = count;
    if (has_exits) *block().fault = Fault::LoneExit;
  }

  void exit() {
    has_exits = true;
    if (latest != of_thread[item().get_local_id(2)]) *block().fault = Fault::LoneExit;
  }
};
inline extensions::work_group_static<BarrierCounts> barrier_storage;
inline BarrierCounts& barriers() { return barrier_storage; }

constexpr uintptr_t aligned(uintptr_t address, size_t alignment) {
  return (address + alignment - 1) & -alignment;
}

/// Shared addresses count from here. All of a block's local memory is within a MiB of any part of it.
inline uintptr_t shared_base() {
  return (reinterpret_cast<uintptr_t>(&block()) & -uintptr_t(1 << 20)) - (1 << 20);
}

template <class Key, size_t Bytes>
inline extensions::work_group_static<char[Bytes]> shared_storage;

/// T's variable for each distinct Key.
template <class T, class Key>
T& static_shared() {
  constexpr size_t kAlignment =
      std::max(std::clamp<size_t>(std::bit_ceil(sizeof(T)), 128, kSharedAlignment), alignof(T));
  return *reinterpret_cast<T*>(
      aligned(reinterpret_cast<uintptr_t>(&shared_storage<Key, sizeof(T) + kAlignment>), kAlignment));
}

inline uint3 thread_index() {
  const unsigned flat = item().get_local_id(2);
  const uint3 size = block().size;
  if (size.y * size.z == 1) return {flat, 0, 0};
  return {flat % size.x, flat / size.x % size.y, flat / (size.x * size.y)};
}

inline uint3 block_index() {
  return make_uint3(item().get_group(2), item().get_group(1), item().get_group(0));
}
inline uint3 block_size() { return block().size; }
inline uint3 grid_size() {
  return make_uint3(item().get_group_range(2), item().get_group_range(1), item().get_group_range(0));
}

/// With properties rather than macros, host code can still call its own variables `gridDim`.
template <uint3 (*Read)()>
struct Builtin {
  static unsigned read_x() { return Read().x; }
  static unsigned read_y() { return Read().y; }
  static unsigned read_z() { return Read().z; }
  __declspec(property(get = read_x)) unsigned x;
  __declspec(property(get = read_y)) unsigned y;
  __declspec(property(get = read_z)) unsigned z;
  operator uint3() const { return Read(); }
  operator dim3() const { return Read(); }
};

inline cudaError_t check(const tw_launch* launch) {
  if (launch == nullptr) return cudaErrorMissingConfiguration;
  const auto [x, y, z] = launch->block;
  const auto [columns, rows, layers] = launch->grid;
  const bool fits = x - 1 < 1024 && y - 1 < 1024 && z - 1 < 64 && x * y * z <= 32 * TILEWRIGHT_MAX_WARPS;
  if (!fits || columns - 1 >= 0x7fffffff || rows - 1 >= 65535 || layers - 1 >= 65535)
    return cudaErrorInvalidConfiguration;
  static const size_t local_bytes = queue().get_device().get_info<sycl::info::device::local_mem_size>();
  return launch->shared_bytes > local_bytes ? cudaErrorInvalidValue : cudaSuccess;
}

template <class T>
struct Box {
  T value;
};

template <class T>
constexpr void copy(T& to, const T& from) {
  if constexpr (std::is_array_v<T>) {
    for (size_t i = 0; i < std::extent_v<T>; ++i) copy(to[i], from[i]);
  } else {
    to = from;
  }
}

}  // namespace tilewright::cuda

constexpr tilewright::cuda::Builtin<tilewright::cuda::thread_index> threadIdx;
constexpr tilewright::cuda::Builtin<tilewright::cuda::block_index> blockIdx;
constexpr tilewright::cuda::Builtin<tilewright::cuda::block_size> blockDim;
constexpr tilewright::cuda::Builtin<tilewright::cuda::grid_size> gridDim;

/// Runs a kernel's body on every thread of the current launch. Each thread gets its own copy of the
/// arguments.
template <tw_text File, class Body>
void tw_kernel(Body body) {
  using namespace tilewright::cuda;
  guarded([&] {
    const tw_launch* launch = tw_launch::current;
    if (const cudaError_t error = check(launch)) return void(fail(error));
    const uint3 size = launch->block;
    const unsigned bytes = launch->shared_bytes;
    const size_t threads = size.x * size.y * size.z;
    const sycl::nd_range<3> range({launch->grid.z, launch->grid.y, launch->grid.x * threads},
                                  {1, 1, threads});
    queue().submit([&](sycl::handler& handler) {
      const sycl::local_accessor<char> dynamic(bytes == 0 ? 1 : bytes + kSharedAlignment, handler);
      volatile Fault* const report = fault;
      handler.parallel_for(range, [=](sycl::nd_item<3>) [[sycl::reqd_sub_group_size(32)]] {
        block() = {size, bytes, aligned(reinterpret_cast<uintptr_t>(&dynamic[0]), kSharedAlignment), report};
        barriers().start();
        Body own = body;
        own();
        barriers().exit();
      });
    });
  });
}

/// A `__shared__` variable. Each use passes a lambda of its own, whose type tells the variables apart.
template <class T, class Key>
T& tw_shared(Key) {
  return tilewright::cuda::static_shared<T, Key>();
}

/// An `extern __shared__` variable.
template <class T>
T& tw_dynamic_shared() {
  return *reinterpret_cast<T*>(tilewright::cuda::block().dynamic);
}

// Variables outside functions. Device code reaches them through tw_ref, which leaves all else as it is.

template <class T, class Key>
struct tw_shared_symbol {};
template <class T>
using tw_symbol = tilewright::cuda::extensions::device_global<tilewright::cuda::Box<std::remove_const_t<T>>>;

template <class T>
constexpr tilewright::cuda::Box<T> tw_box(const T& value) {
  tilewright::cuda::Box<T> box{};
  tilewright::cuda::copy(box.value, value);
  return box;
}

template <class T>
constexpr T& tw_ref(T& other) {
  return other;
}

template <class T, class Properties>
auto& tw_ref(tilewright::cuda::extensions::device_global<T, Properties>& symbol) {
  return symbol.get().value;
}

template <class T, class Key>
T& tw_ref(const tw_shared_symbol<T, Key>&) {
  if constexpr (std::is_unbounded_array_v<T>)
    return tw_dynamic_shared<T>();
  else
    return tilewright::cuda::static_shared<T, tw_shared_symbol<T, Key>>();
}

inline size_t __cvta_generic_to_shared(const volatile void* pointer) {
  return uint32_t(reinterpret_cast<uintptr_t>(pointer) - tilewright::cuda::shared_base());
}

/// Also takes a generic address, as the hardware happens to.
inline void* __cvta_shared_to_generic(size_t address) {
  return reinterpret_cast<void*>(address >> 32 != 0 ? address : tilewright::cuda::shared_base() + address);
}

inline size_t __cvta_generic_to_global(const void* pointer) { return reinterpret_cast<size_t>(pointer); }
inline void* __cvta_global_to_generic(size_t address) { return reinterpret_cast<void*>(address); }
inline void __nanosleep(unsigned) {}

/// The launch fails, but the thread goes on, since SYCL cannot stop it.
inline void __trap() { *tilewright::cuda::block().fault = tilewright::cuda::Fault::Trap; }

inline void __pipeline_memcpy_async(void* to, const void* from, size_t bytes, size_t zeros = 0) {
  if (bytes == 4) tilewright::ptx::cp_async<4>(to, from, bytes - zeros);
  if (bytes == 8) tilewright::ptx::cp_async<8>(to, from, bytes - zeros);
  if (bytes == 16) tilewright::ptx::cp_async<16>(to, from, bytes - zeros);
}
inline void __pipeline_commit() { tilewright::ptx::cp_async_commit_group(); }
inline void __pipeline_wait_prior(size_t) { tilewright::ptx::cp_async_wait_all(); }

#ifdef __SYCL_DEVICE_ONLY__
template <class... Arguments>
int tw_printf(const char* format, Arguments... arguments) {
  return tilewright::cuda::extensions::printf(format, arguments...);
}
#else
#define tw_printf printf
#endif
