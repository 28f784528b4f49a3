// PTX's loads, stores, atomics and copies.
#pragma once

#include "atomics.h"
#include "kernel.h"
#include "ptx_name.h"

namespace tilewright::cuda {

template <class I, class T = void>
T* pointer_to(uint64_t address) {
  return static_cast<T*>(I::has("shared") ? __cvta_shared_to_generic(address)
                                          : __cvta_global_to_generic(address));
}

/// Loads and stores that other threads may race with must not be merged or dropped.
template <class I>
using Stored = std::conditional_t<I::has("volatile relaxed acquire release"),
                                  volatile BitsOf<typename I::First>, BitsOf<typename I::First>>;

template <class I, class D>
void load(D& d, uint64_t address) {
  each(d, [&](auto& element, int i) {
    write(element, read<typename I::First>(pointer_to<I, Stored<I>>(address)[i]));
  });
  if constexpr (I::has("acquire")) __threadfence();
}

template <class I, class Source>
void store(uint64_t address, Source& source) {
  if constexpr (I::has("release")) __threadfence();
  each(source, [&](auto element, int i) {
    pointer_to<I, Stored<I>>(address)[i] = bits_of(read<typename I::First>(element));
  });
}

template <class I, class T, class... Rest>
T atomic_result(T* at, T value, Rest... rest) {
  if constexpr (I::has("cas"))
    return atomicCAS(at, value, rest...);
  else if constexpr (I::has("exch"))
    return atomicExch(at, value);
  else if constexpr (I::has("add"))
    return atomicAdd(at, value);
  else if constexpr (I::has("and"))
    return atomicAnd(at, value);
  else if constexpr (I::has("or"))
    return atomicOr(at, value);
  else if constexpr (I::has("xor"))
    return atomicXor(at, value);
  else if constexpr (I::has("min"))
    return atomicMin(at, value);
  else if constexpr (I::has("max"))
    return atomicMax(at, value);
  else if constexpr (I::has("inc"))
    return atomicInc(at, value);
  else
    return atomicDec(at, value);
}

template <class I, class D, class... Sources>
void atomic_instruction(D&& d, uint64_t address, Sources... sources) {
  using T = typename I::First;
  if constexpr (I::has("release acq_rel")) __threadfence();
  write(d, atomic_result<I>(pointer_to<I, T>(address), read<T>(sources)...));
  if constexpr (I::has("acquire acq_rel")) __threadfence();
}

/// The last operand is how many bytes to read, or a predicate that says to read none.
template <class Limit = uint32_t>
void copy_async(uint64_t to, uint64_t from, uint32_t bytes, Limit limit = 16) {
  const uint32_t read_bytes =
      std::is_same_v<Limit, bool> ? (limit ? 0 : bytes) : std::min<uint32_t>(limit, bytes);
  __pipeline_memcpy_async(__cvta_shared_to_generic(to), __cvta_global_to_generic(from), bytes,
                          bytes - read_bytes);
}

/// The array that the warp-level header takes for a list of registers.
template <class Array, class Operand>
TILEWRIGHT_INLINE void gather(Array& array, Operand& operand) {
  each(operand, [&](auto element, int i) { array[i] = read<std::remove_extent_t<Array>>(element); });
}

template <class Array, class Operand>
TILEWRIGHT_INLINE void scatter(const Array& array, Operand& operand) {
  each(operand, [&](auto& element, int i) { write(element, array[i]); });
}

template <class I, class D>
TILEWRIGHT_INLINE void load_matrices(D& d, uint64_t address) {
  uint32_t registers[kLength<D>];
  ptx::ldmatrix<kLength<D>, I::has("trans")>(registers, pointer_to<I>(address));
  scatter(registers, d);
}

template <class I, class Source>
TILEWRIGHT_INLINE void store_matrices(uint64_t address, Source& source) {
  uint32_t registers[kLength<Source>];
  gather(registers, source);
  ptx::stmatrix<kLength<Source>, I::has("trans")>(pointer_to<I>(address), registers);
}

}  // namespace tilewright::cuda
