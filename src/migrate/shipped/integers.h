// The integer intrinsics.
#pragma once

#include <algorithm>

#include "rounding.h"
#include "vectors.h"

namespace tilewright::cuda {

template <class T>
constexpr int kWidth = 8 * sizeof(T);

template <class To, class From>
constexpr To clamp_to(From x) {
  using Limits = std::numeric_limits<To>;
  if (x < From()) return int64_t(x) < int64_t(Limits::min()) ? Limits::min() : To(x);
  return uint64_t(x) > uint64_t(Limits::max()) ? Limits::max() : To(x);
}

template <class T>
constexpr T reversed(T x) {
  T result = 0;
  for (int bit = 0; bit < kWidth<T>; ++bit) result |= (x >> bit & 1) << (kWidth<T> - 1 - bit);
  return result;
}

/// Element `index` of a register that holds elements of type T.
template <class T>
constexpr T part(uint64_t word, int index) {
  return T(word >> index * kWidth<T>);
}

/// c plus the products of a's elements with b's bytes from `first` on.
template <class A, class B>
constexpr uint32_t dot(uint32_t a, uint32_t b, uint32_t c, int first = 0) {
  for (int i = 0; i < int(4 / sizeof(A)); ++i) c += part<A>(a, i) * part<B>(b, first + i);
  return c;
}

/// Each of the selector's four nibbles picks one of eight bytes, or with its top bit that byte's sign.
constexpr uint32_t permute(uint32_t low, uint32_t high, uint32_t selector) {
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i, selector >>= 4) {
    const int8_t byte = part<int8_t>(uint64_t(high) << 32 | low, selector & 7);
    result |= uint32_t(uint8_t(selector & 8 ? byte >> 7 : byte)) << 8 * i;
  }
  return result;
}

template <class T, class Function>
constexpr uint32_t each_part(uint32_t a, uint32_t b, Function function) {
  uint32_t result = 0;
  for (int i = 0; i < int(4 / sizeof(T)); ++i) {
    result |= uint32_t(BitsOf<T>(function(part<T>(a, i), part<T>(b, i)))) << i * kWidth<T>;
  }
  return result;
}

}  // namespace tilewright::cuda

inline int __popc(unsigned x) { return sycl::popcount(x); }
inline int __popcll(unsigned long long x) { return sycl::popcount(x); }
inline int __clz(int x) { return sycl::clz(unsigned(x)); }
inline int __clzll(long long x) { return sycl::clz(uint64_t(x)); }
inline int __ffs(int x) { return x == 0 ? 0 : sycl::ctz(unsigned(x)) + 1; }
inline int __ffsll(long long x) { return x == 0 ? 0 : sycl::ctz(uint64_t(x)) + 1; }
constexpr unsigned __brev(unsigned x) { return tilewright::cuda::reversed(x); }
constexpr unsigned long long __brevll(unsigned long long x) { return tilewright::cuda::reversed(x); }
constexpr unsigned __byte_perm(unsigned a, unsigned b, unsigned selector) {
  return tilewright::cuda::permute(a, b, selector & 0x7777);
}

constexpr unsigned __funnelshift_lc(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t(high) << 32 | low) << std::min(shift, 32u) >> 32;
}
constexpr unsigned __funnelshift_rc(unsigned low, unsigned high, unsigned shift) {
  return (uint64_t(high) << 32 | low) >> std::min(shift, 32u);
}
constexpr unsigned __funnelshift_l(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_lc(low, high, shift & 31);
}
constexpr unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return __funnelshift_rc(low, high, shift & 31);
}

constexpr int __mul24(int a, int b) { return int(int64_t(a << 8 >> 8) * (b << 8 >> 8)); }
constexpr unsigned __umul24(unsigned a, unsigned b) { return (a & 0xffffff) * (b & 0xffffff); }
inline int __mulhi(int a, int b) { return sycl::mul_hi(a, b); }
inline unsigned __umulhi(unsigned a, unsigned b) { return sycl::mul_hi(a, b); }
inline long long __mul64hi(long long a, long long b) { return sycl::mul_hi(a, b); }
inline unsigned long long __umul64hi(unsigned long long a, unsigned long long b) {
  return sycl::mul_hi(a, b);
}
constexpr int __hadd(int a, int b) { return int((int64_t(a) + b) >> 1); }
constexpr int __rhadd(int a, int b) { return int((int64_t(a) + b + 1) >> 1); }
constexpr unsigned __uhadd(unsigned a, unsigned b) { return (uint64_t(a) + b) >> 1; }
constexpr unsigned __urhadd(unsigned a, unsigned b) { return (uint64_t(a) + b + 1) >> 1; }
constexpr unsigned __sad(int a, int b, unsigned c) { return c + (a < b ? unsigned(b) - a : unsigned(a) - b); }
constexpr unsigned __usad(unsigned a, unsigned b, unsigned c) { return c + (a < b ? b - a : a - b); }
constexpr unsigned umin(unsigned a, unsigned b) { return std::min(a, b); }
constexpr unsigned umax(unsigned a, unsigned b) { return std::max(a, b); }
constexpr long long llmin(long long a, long long b) { return std::min(a, b); }
constexpr long long llmax(long long a, long long b) { return std::max(a, b); }
constexpr unsigned long long ullmin(unsigned long long a, unsigned long long b) { return std::min(a, b); }
constexpr unsigned long long ullmax(unsigned long long a, unsigned long long b) { return std::max(a, b); }

#define TW_DOTS(T, Byte, Short, Bytes)                                                                      \
  constexpr T __dp4a(T a, T b, T c) { return tilewright::cuda::dot<Byte, Byte>(a, b, c); }                  \
  constexpr T __dp4a(Bytes a, Bytes b, T c) { return __dp4a(std::bit_cast<T>(a), std::bit_cast<T>(b), c); } \
  constexpr T __dp2a_lo(T a, T b, T c) { return tilewright::cuda::dot<Short, Byte>(a, b, c); }              \
  constexpr T __dp2a_hi(T a, T b, T c) { return tilewright::cuda::dot<Short, Byte>(a, b, c, 2); }
TW_DOTS(int, int8_t, int16_t, char4)
TW_DOTS(unsigned, uint8_t, uint16_t, uchar4)
#undef TW_DOTS

// Arithmetic on the two halves, or the four bytes, of a register.
#define TW_PARTS(name, T, ...)                                                                      \
  constexpr unsigned name(unsigned x, unsigned y) {                                                 \
    return tilewright::cuda::each_part<T>(x, y, [](auto a, decltype(a) b) { return __VA_ARGS__; }); \
  }
#define TW_SIMD(two, four, Int, ...) \
  TW_PARTS(two, Int##16_t, __VA_ARGS__) TW_PARTS(four, Int##8_t, __VA_ARGS__)
#define TW_SIMD_PAIR(signed2, signed4, unsigned2, unsigned4, ...) \
  TW_SIMD(signed2, signed4, int, __VA_ARGS__) TW_SIMD(unsigned2, unsigned4, uint, __VA_ARGS__)
TW_SIMD(__vadd2, __vadd4, uint, a + b)
TW_SIMD(__vsub2, __vsub4, uint, a - b)
TW_SIMD(__vcmpeq2, __vcmpeq4, uint, -(a == b))
TW_SIMD(__vcmpne2, __vcmpne4, uint, -(a != b))
TW_SIMD_PAIR(__vaddss2, __vaddss4, __vaddus2, __vaddus4, tilewright::cuda::clamp_to<decltype(a)>(a + b))
TW_SIMD_PAIR(__vsubss2, __vsubss4, __vsubus2, __vsubus4, tilewright::cuda::clamp_to<decltype(a)>(a - b))
TW_SIMD_PAIR(__vmins2, __vmins4, __vminu2, __vminu4, a < b ? a : b)
TW_SIMD_PAIR(__vmaxs2, __vmaxs4, __vmaxu2, __vmaxu4, a < b ? b : a)
TW_SIMD_PAIR(__vabsdiffs2, __vabsdiffs4, __vabsdiffu2, __vabsdiffu4, a < b ? b - a : a - b)
TW_SIMD_PAIR(__vcmplts2, __vcmplts4, __vcmpltu2, __vcmpltu4, -(a < b))
TW_SIMD_PAIR(__vcmples2, __vcmples4, __vcmpleu2, __vcmpleu4, -(a <= b))
TW_SIMD_PAIR(__vcmpgts2, __vcmpgts4, __vcmpgtu2, __vcmpgtu4, -(a > b))
TW_SIMD_PAIR(__vcmpges2, __vcmpges4, __vcmpgeu2, __vcmpgeu4, -(a >= b))
#undef TW_PARTS
#undef TW_SIMD
#undef TW_SIMD_PAIR
