// Barriers, shuffles, votes and reductions. A warp is a sub-group.
#pragma once

#include "kernel.h"

inline constexpr int warpSize = 32;

namespace tilewright::cuda {

enum class Shuffle { Index, Up, Down, Butterfly };

/// The lane that PTX's shfl reads, or -1 if it is out of range. `c` holds the segment mask and the last lane.
inline int shuffle_source(Shuffle mode, int b, int c) {
  const int lane = ptx::lane();
  const int segment = c >> 8 & 31;
  const int bound = (lane & segment) | (c & 31 & ~segment);
  b &= 31;
  if (mode == Shuffle::Up) return lane - b >= bound ? lane - b : -1;
  const int source = mode == Shuffle::Down        ? lane + b
                     : mode == Shuffle::Butterfly ? lane ^ b
                                                  : (lane & segment) | (b & ~segment);
  return source <= bound ? source : -1;
}

template <class T>
T shuffle(Shuffle mode, T value, int b, int width) {
  const int source = shuffle_source(mode, b, (32 - width) << 8 | (mode == Shuffle::Up ? 0 : 31));
  return ptx::shuffle(value, source < 0 ? ptx::lane() : source);
}

/// Folds the values of the lanes in `mask`, which may differ from lane to lane.
template <class T, class Result, class Fold>
Result fold_lanes(unsigned mask, T value, Result result, Fold fold) {
  const ptx::detail::Board board;
  board.show<sizeof(T) / 4>(&value);
  ptx::sync_warp();
  const unsigned lanes = sycl::ext::oneapi::this_work_item::get_sub_group().get_local_linear_range();
  for (unsigned lane = 0; lane < lanes; ++lane) {
    const T other = bit_cast<T>(BitsOf<T>(board.element<8 * sizeof(T)>({lane, 0})));
    if (mask >> lane & 1) result = fold(result, other, lane);
  }
  return result;
}

}  // namespace tilewright::cuda

inline void __syncthreads() {
  tilewright::cuda::barriers().arrive();
  sycl::group_barrier(tilewright::cuda::item().get_group());
}
inline void __syncwarp(unsigned = ~0u) { tilewright::ptx::sync_warp(); }

inline int __syncthreads_count(int predicate) {
  __syncthreads();
  return sycl::reduce_over_group(tilewright::cuda::item().get_group(), int(predicate != 0),
                                 sycl::plus<int>());
}
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) != 0; }
inline int __syncthreads_and(int predicate) { return __syncthreads_count(!predicate) == 0; }

// CUDA has no overloads for types narrower than int, so they are promoted.
#define TW_SHUFFLE(name, mode)                                                                           \
  template <class T>                                                                                     \
  auto name(unsigned, T value, int lane, int width = warpSize) {                                         \
    return tilewright::cuda::shuffle(tilewright::cuda::Shuffle::mode, tilewright::cuda::promoted(value), \
                                     lane, width);                                                       \
  }
namespace tilewright::cuda {
template <class T>
auto promoted(T value) {
  if constexpr (std::is_integral_v<T>)
    return +value;
  else
    return value;
}
}  // namespace tilewright::cuda
TW_SHUFFLE(__shfl_sync, Index)
TW_SHUFFLE(__shfl_up_sync, Up)
TW_SHUFFLE(__shfl_down_sync, Down)
TW_SHUFFLE(__shfl_xor_sync, Butterfly)
#undef TW_SHUFFLE

template <class T>
unsigned __match_any_sync(unsigned mask, T value) {
  const auto own = tilewright::cuda::bits_of(+value);
  return tilewright::cuda::fold_lanes(mask, own, 0u, [=](unsigned lanes, auto other, unsigned lane) {
    return lanes | unsigned(other == own) << lane;
  });
}

template <class T>
unsigned __match_all_sync(unsigned mask, T value, int* all) {
  *all = __match_any_sync(mask, value) == mask;
  return *all ? mask : 0;
}

/// A lane that has left, or is in another branch, votes no.
inline unsigned __ballot_sync(unsigned mask, int predicate) {
  const unsigned vote = unsigned(predicate != 0) << tilewright::ptx::lane();
  return mask & sycl::reduce_over_group(sycl::ext::oneapi::this_work_item::get_sub_group(), vote,
                                        sycl::plus<unsigned>());
}
inline unsigned __activemask() { return __ballot_sync(~0u, 1); }
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return __ballot_sync(mask, !predicate) == 0; }
inline int __uni_sync(unsigned mask, int predicate) {
  return __all_sync(mask, predicate) | __all_sync(mask, !predicate);
}

#define TW_REDUCE(name, T, identity, ...)                                                     \
  inline T name(unsigned mask, T value) {                                                     \
    return tilewright::cuda::fold_lanes(mask, value, T(identity),                             \
                                        [](T a, T b, unsigned) -> T { return __VA_ARGS__; }); \
  }
TW_REDUCE(__reduce_add_sync, unsigned, 0, a + b)
TW_REDUCE(__reduce_add_sync, int, 0, unsigned(a) + b)
TW_REDUCE(__reduce_min_sync, unsigned, value, a < b ? a : b)
TW_REDUCE(__reduce_min_sync, int, value, a < b ? a : b)
TW_REDUCE(__reduce_max_sync, unsigned, value, a < b ? b : a)
TW_REDUCE(__reduce_max_sync, int, value, a < b ? b : a)
TW_REDUCE(__reduce_and_sync, unsigned, value, a& b)
TW_REDUCE(__reduce_or_sync, unsigned, 0, a | b)
TW_REDUCE(__reduce_xor_sync, unsigned, 0, a ^ b)
#undef TW_REDUCE
