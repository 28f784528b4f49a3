// PTX's integer and bitwise instructions. `I` is an Instruction, and results have its type unless stated.
#pragma once

#include "integers.h"
#include "ptx_name.h"

namespace tilewright::cuda {

/// The lower half, the upper half or the whole of a product.
template <class I, class T>
auto product(T a, T b) {
  using Wide = std::conditional_t<std::is_signed_v<T>, int64_t, uint64_t>;
  if constexpr (I::has("mul24 mad24")) {
    return T(Wide(T(a << 8) >> 8) * (T(b << 8) >> 8) >> (I::has("hi") ? 16 : 0));
  } else if constexpr (I::has("wide")) {
    return std::conditional_t<sizeof(T) == 2, uint32_t, uint64_t>(Wide(a) * b);
  } else if constexpr (I::has("hi")) {
    return T(sycl::mul_hi(a, b));
  } else {
    return T(uint64_t(a) * uint64_t(b));
  }
}

/// add, sub and the sum of mad. The carry of a subtraction is its borrow.
template <class I, class T>
T sum(T a, T b, bool& carry) {
  const BitsOf<T> x = a, y = b, in = I::has("addc subc madc") && carry;
  const BitsOf<T> result = I::has("sub subc") ? x - y - in : x + y + in;
  if constexpr (I::has("cc"))
    carry = I::has("sub subc") ? x < y || (x == y && in) : result < x || (result == x && in);
  if constexpr (I::has("sat")) return clamp_to<T>(I::has("sub") ? int64_t(a) - b : int64_t(a) + b);
  return result;
}

template <class T>
T extract_field(T a, uint32_t position, uint32_t length) {
  if (length == 0) return 0;
  position = std::min<uint32_t>(position, kWidth<T>);
  const int above = kWidth<T> - std::min<uint32_t>(position + length, kWidth<T>);
  if (above + position == kWidth<T>) return a < T() ? -1 : 0;
  return T(a << above) >> (above + position);
}

template <class T>
T insert_field(T field, T into, uint32_t position, uint32_t length) {
  if (position >= kWidth<T>) return into;
  const T mask = (length >= kWidth<T> ? ~T() : (T(1) << length) - 1) << position;
  return (into & ~mask) | (field << position & mask);
}

inline uint32_t look_up(uint32_t a, uint32_t b, uint32_t c, uint32_t table) {
  uint32_t result = 0;
#pragma unroll
  for (int row = 0; row < 8; ++row) {
    if (table >> row & 1) result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

template <class I>
uint32_t permute_selector(uint32_t c) {
  if constexpr (!I::has("f4e b4e rc8 ecl ecr rc16")) return c;
  const int s = c & 3;
  uint32_t selector = 0;
  for (int i = 0; i < 4; ++i) {
    const int byte = I::has("f4e")   ? s + i
                     : I::has("b4e") ? (s - i) & 7
                     : I::has("rc8") ? s
                     : I::has("ecl") ? std::max(s, i)
                     : I::has("ecr") ? std::min(s, i)
                                     : s % 2 * 2 + i % 2;
    selector |= byte << 4 * i;
  }
  return selector;
}

/// cvt.pack: b, then a, then as much of c as fits.
template <class T>
uint32_t pack(int32_t a, int32_t b, uint32_t c = 0) {
  return uint64_t(c) << 2 * kWidth<T> | uint64_t(bits_of(clamp_to<T>(a))) << kWidth<T> |
         bits_of(clamp_to<T>(b));
}

template <class I, class T>
auto integer_result(T a) {
  using U = BitsOf<T>;
  if constexpr (I::has("cnot") || std::is_same_v<T, bool>)
    return T(!a);
  else if constexpr (I::has("not"))
    return T(~a);
  else if constexpr (I::has("neg"))
    return T(0 - U(a));
  else if constexpr (I::has("abs"))
    return a < 0 ? T(0 - U(a)) : a;
  else if constexpr (I::has("popc"))
    return sycl::popcount(a);
  else if constexpr (I::has("clz"))
    return sycl::clz(a);
  else if constexpr (I::has("brev"))
    return reversed(a);
  else {
    static_assert(I::has("bfind"));
    const int zeros = sycl::clz(U(a < T() ? ~a : a));
    return zeros == kWidth<T> ? -1 : I::has("shiftamt") ? zeros : kWidth<T> - 1 - zeros;
  }
}

template <class I, class T, class B>
auto integer_result(T a, B second, bool& carry) {
  const T b = read<T>(second);
  if constexpr (I::has("add addc sub subc"))
    return sum<I>(a, b, carry);
  else if constexpr (I::has("mul mul24"))
    return product<I>(a, b);
  else if constexpr (I::has("min"))
    return std::min(a, b);
  else if constexpr (I::has("max"))
    return std::max(a, b);
  else if constexpr (I::has("and"))
    return T(a & b);
  else if constexpr (I::has("or"))
    return T(a | b);
  else if constexpr (I::has("xor"))
    return T(a ^ b);
  else if constexpr (I::has("div rem")) {
    // PTX leaves the result of these two cases open, but a CPU would trap.
    if (b == 0) return T(-1);
    if (std::is_signed_v<T> && b == T(-1)) return T(I::has("div") ? 0 - BitsOf<T>(a) : 0);
    return T(I::has("div") ? a / b : a % b);
  } else {
    static_assert(I::has("shl shr"));
    const uint32_t shift = read<uint32_t>(second);
    if (shift >= kWidth<T>) return T(I::has("shr") && a < T() ? -1 : 0);
    return T(I::has("shl") ? a << shift : a >> shift);
  }
}

template <class I, class T, class B, class C>
auto integer_result(T a, B second, C third, bool& carry) {
  const T b = read<T>(second);
  const uint32_t c = read<uint32_t>(third);
  using Byte = std::conditional_t<std::is_signed_v<typename I::Second>, int8_t, uint8_t>;
  if constexpr (I::has("mad madc mad24")) {
    const auto term = product<I>(a, b);
    return sum<I>(term, read<std::remove_const_t<decltype(term)>>(third), carry);
  } else if constexpr (I::has("sad")) {
    return T(uint64_t(std::max(a, b)) - std::min(a, b) + read<T>(third));
  } else if constexpr (I::has("dp4a")) {
    return dot<std::conditional_t<std::is_signed_v<T>, int8_t, uint8_t>, Byte>(a, b, c);
  } else if constexpr (I::has("dp2a")) {
    return dot<std::conditional_t<std::is_signed_v<T>, int16_t, uint16_t>, Byte>(a, b, c,
                                                                                 I::has("hi") ? 2 : 0);
  } else if constexpr (I::has("shf")) {
    const uint32_t shift = I::has("clamp") ? c : c & 31;
    return I::has("l") ? __funnelshift_lc(a, b, shift) : __funnelshift_rc(a, b, shift);
  } else if constexpr (I::has("bfe")) {
    return extract_field(a, b & 0xff, c & 0xff);
  } else {
    static_assert(I::has("prmt"));
    return permute(a, b, permute_selector<I>(c));
  }
}

template <class I, class T, class B, class C, class D>
T integer_result(T a, B b, C c, D d, bool&) {
  if constexpr (I::has("lop3"))
    return look_up(a, read<T>(b), read<T>(c), read<T>(d));
  else
    return insert_field(a, read<T>(b), read<uint8_t>(c), read<uint8_t>(d));
}

/// Only the instructions that use the carry have it as a last operand.
template <class I, class D, class A, class... Rest>
TILEWRIGHT_INLINE void integer_instruction(D& d, A a, Rest&... rest) {
  const auto first = read<typename I::First>(a);
  bool unused = false;
  if constexpr (sizeof...(Rest) == 0 || I::has("cc addc subc madc"))
    write(d, integer_result<I>(first, rest...));
  else
    write(d, integer_result<I>(first, rest..., unused));
}

}  // namespace tilewright::cuda
