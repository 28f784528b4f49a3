// Atomics, fences, and loads and stores with cache hints.
#pragma once

#include "half.h"

namespace tilewright::cuda {

template <class T>
auto atomic(T* address) {
  return sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device>(*address);
}

/// Replaces `*address` with `change(*address)`, and returns the old value. A 16-bit value changes as part of
/// its word.
template <class T, class Change>
T update(T* address, Change change) {
  using Word = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
  const int offset = reinterpret_cast<uintptr_t>(address) % sizeof(Word);
  const auto word = atomic(reinterpret_cast<Word*>(reinterpret_cast<char*>(address) - offset));
  for (Word seen = word.load();;) {
    const auto old = BitsOf<T>(seen >> 8 * offset);
    const Word flipped = old ^ bits_of<T>(change(bit_cast<T>(old)));
    if (word.compare_exchange_strong(seen, seen ^ flipped << 8 * offset)) return bit_cast<T>(old);
  }
}

inline void fence(sycl::memory_scope scope) { sycl::atomic_fence(sycl::memory_order::acq_rel, scope); }

}  // namespace tilewright::cuda

// Each has a `_block` form too. The address alone decides the type.
#define TW_ATOMIC(name, block_name, ...)                    \
  template <class T>                                        \
  T name(T* address, std::type_identity_t<T> value) {       \
    using namespace tilewright::cuda;                       \
    __VA_ARGS__;                                            \
  }                                                         \
  template <class T>                                        \
  T block_name(T* address, std::type_identity_t<T> value) { \
    return name(address, value);                            \
  }

TW_ATOMIC(atomicAdd, atomicAdd_block,
          if constexpr (std::is_arithmetic_v<T>) return atomic(address).fetch_add(value);
          else return update(address, [=](T old) { return old + value; }))
TW_ATOMIC(atomicSub, atomicSub_block, return atomic(address).fetch_sub(value))
TW_ATOMIC(atomicExch, atomicExch_block, return atomic(address).exchange(value))
TW_ATOMIC(atomicMin, atomicMin_block, return atomic(address).fetch_min(value))
TW_ATOMIC(atomicMax, atomicMax_block, return atomic(address).fetch_max(value))
TW_ATOMIC(atomicAnd, atomicAnd_block, return atomic(address).fetch_and(value))
TW_ATOMIC(atomicOr, atomicOr_block, return atomic(address).fetch_or(value))
TW_ATOMIC(atomicXor, atomicXor_block, return atomic(address).fetch_xor(value))
TW_ATOMIC(atomicInc, atomicInc_block,
          return update(address, [=](T old) { return old >= value ? 0 : old + 1; }))
TW_ATOMIC(atomicDec, atomicDec_block,
          return update(address, [=](T old) { return old == 0 || old > value ? value : old - 1; }))
#undef TW_ATOMIC

template <class T>
T atomicCAS(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  if constexpr (sizeof(T) < 4) {
    return tilewright::cuda::update(address, [=](T old) { return old == expected ? value : old; });
  } else {
    tilewright::cuda::atomic(address).compare_exchange_strong(expected, value);
    return expected;
  }
}

template <class T>
T atomicCAS_block(T* address, std::type_identity_t<T> expected, std::type_identity_t<T> value) {
  return atomicCAS(address, expected, value);
}

inline float2 atomicAdd(float2* address, float2 v) {
  return {atomicAdd(&address->x, v.x), atomicAdd(&address->y, v.y)};
}

inline float4 atomicAdd(float4* address, float4 v) {
  return {atomicAdd(&address->x, v.x), atomicAdd(&address->y, v.y), atomicAdd(&address->z, v.z),
          atomicAdd(&address->w, v.w)};
}

inline void __threadfence_block() { tilewright::cuda::fence(sycl::memory_scope::work_group); }
inline void __threadfence() { tilewright::cuda::fence(sycl::memory_scope::device); }
inline void __threadfence_system() { tilewright::cuda::fence(sycl::memory_scope::system); }

#define TW_LOAD(name, ...)   \
  template <class T>         \
  T name(const T* address) { \
    __VA_ARGS__;             \
    return *address;         \
  }
#define TW_STORE(name)                                   \
  template <class T>                                     \
  void name(T* address, std::type_identity_t<T> value) { \
    *address = value;                                    \
  }
TW_LOAD(__ldg)
TW_LOAD(__ldca)
TW_LOAD(__ldcg)
TW_LOAD(__ldcs)
TW_LOAD(__ldlu)
TW_LOAD(__ldcv, __threadfence())
TW_STORE(__stwb)
TW_STORE(__stcg)
TW_STORE(__stcs)
TW_STORE(__stwt)
#undef TW_LOAD
#undef TW_STORE
