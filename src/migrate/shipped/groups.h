// Cooperative groups: a block, and tiles of a warp.
#pragma once

#include "warp.h"

namespace cooperative_groups {

struct thread_block {
  static void sync() { __syncthreads(); }
  static unsigned thread_rank() { return tilewright::cuda::item().get_local_id(2); }
  static unsigned num_threads() { return tilewright::cuda::item().get_local_range(2); }
  static unsigned size() { return num_threads(); }
  static dim3 group_index() { return blockIdx; }
  static dim3 thread_index() { return threadIdx; }
  static dim3 dim_threads() { return blockDim; }
  static dim3 group_dim() { return blockDim; }
};

template <unsigned Size, class Parent = void>
struct thread_block_tile {
  static_assert(Size <= warpSize, "only tiles within a warp have a translation");

  static void sync() { __syncwarp(); }
  static unsigned thread_rank() { return thread_block::thread_rank() % Size; }
  static constexpr unsigned num_threads() { return Size; }
  static constexpr unsigned size() { return Size; }
  static unsigned meta_group_rank() { return thread_block::thread_rank() / Size; }
  static unsigned meta_group_size() { return (thread_block::size() + Size - 1) / Size; }

  template <class T>
  static T shfl(T value, unsigned source) {
    return __shfl_sync(~0u, value, source, Size);
  }
  template <class T>
  static T shfl_up(T value, unsigned delta) {
    return __shfl_up_sync(~0u, value, delta, Size);
  }
  template <class T>
  static T shfl_down(T value, unsigned delta) {
    return __shfl_down_sync(~0u, value, delta, Size);
  }
  template <class T>
  static T shfl_xor(T value, unsigned mask) {
    return __shfl_xor_sync(~0u, value, mask, Size);
  }

  static unsigned ballot(int predicate) {
    return __ballot_sync(~0u, predicate) >> tilewright::ptx::lane() / Size * Size & ~0u >> (warpSize - Size);
  }
  static int any(int predicate) { return ballot(predicate) != 0; }
  static int all(int predicate) { return ballot(!predicate) == 0; }
};

inline thread_block this_thread_block() { return {}; }

template <unsigned Size>
thread_block_tile<Size> tiled_partition(const thread_block&) {
  return {};
}

template <class Group>
void sync(const Group& group) {
  group.sync();
}

#define TW_OPERATION(name, ...)                          \
  template <class T>                                     \
  struct name {                                          \
    T operator()(T a, T b) const { return __VA_ARGS__; } \
  };
TW_OPERATION(plus, a + b)
TW_OPERATION(less, b < a ? b : a)
TW_OPERATION(greater, a < b ? b : a)
TW_OPERATION(bit_and, a& b)
TW_OPERATION(bit_or, a | b)
TW_OPERATION(bit_xor, a ^ b)
#undef TW_OPERATION

template <unsigned Size, class Parent, class T, class Operation>
T reduce(const thread_block_tile<Size, Parent>& tile, T value, Operation operation) {
  for (unsigned mask = Size / 2; mask > 0; mask /= 2) value = operation(value, tile.shfl_xor(value, mask));
  return value;
}

}  // namespace cooperative_groups
