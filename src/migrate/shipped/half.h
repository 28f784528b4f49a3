// half, bfloat16 and their pairs: the types and their conversions.
#pragma once

#include <utility>

#include "rounding.h"
#include "vectors.h"

struct __half_raw {
  unsigned short x;
};
struct __nv_bfloat16_raw {
  unsigned short x;
};
struct alignas(4) __half2_raw {
  unsigned short x, y;
};
struct alignas(4) __nv_bfloat162_raw {
  unsigned short x, y;
};

// Argument-dependent lookup must find a program's functions, as it does for CUDA's global types, and none of
// ours. So these have a namespace of their own, and a global type among their template arguments.
namespace tilewright::cuda::types {

/// A 16-bit float with E exponent bits. Its arithmetic rounds a float32 result, which is the same as rounding
/// the exact one.
template <int E, class Raw = std::conditional_t<E == 5, __half_raw, __nv_bfloat16_raw>>
struct Narrow {
  static constexpr int kFractionBits = 15 - E;

  unsigned short __x;

  Narrow() = default;
  constexpr Narrow(Raw raw) : __x(raw.x) {}
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  constexpr Narrow(T x) : Narrow(from(x, Round::Nearest)) {}
  template <int Other, std::enable_if_t<Other != E, int> = 0>
  constexpr explicit Narrow(Narrow<Other> x) : Narrow(float(x)) {}
  // As templates, these two leave the type trivially copyable.
  template <int = 0>
  Narrow(const volatile Narrow& x) : __x(x.__x) {}
  template <int = 0>
  void operator=(Narrow x) volatile {
    __x = x.__x;
  }

  template <class T>
  static constexpr Narrow from(T x, Round round, bool stay_finite = false) {
    if constexpr (std::is_same_v<T, float>) {
      if (round == Round::Nearest && !stay_finite) {
        const uint32_t bits = bits_of(x);
        if (x != x) return Raw{0x7fff};
        if constexpr (E == 5) return Raw{bits_of(static_cast<_Float16>(x))};
        return Raw{uint16_t((bits + 0x7fff + (bits >> 16 & 1)) >> 16)};
      }
    }
    if constexpr (std::is_same_v<T, double>) {
      // Only from float64 does a NaN keep its sign and the top of its payload.
      const uint64_t bits = bits_of(x);
      const int quiet = 0x7fff >> (kFractionBits - 1) << (kFractionBits - 1);
      if (x != x) return Raw{uint16_t(bits >> 63 << 15 | quiet | bits << 12 >> (64 - kFractionBits))};
    }
    return Raw{uint16_t(encode<E, kFractionBits>(exact(x), round, stay_finite))};
  }

  constexpr operator Raw() const { return {__x}; }
  constexpr operator float() const {
    if constexpr (E == 5) return bit_cast<_Float16>(__x);
    return bit_cast<float>(uint32_t(__x) << 16);
  }
  operator float() const volatile { return Narrow(Raw{__x}); }

  friend constexpr Narrow operator+(Narrow a) { return a; }
  friend constexpr Narrow operator-(Narrow a) { return -float(a); }
  friend constexpr Narrow operator+(Narrow a, Narrow b) { return float(a) + float(b); }
  friend constexpr Narrow operator-(Narrow a, Narrow b) { return float(a) - float(b); }
  friend constexpr Narrow operator*(Narrow a, Narrow b) { return float(a) * float(b); }
  friend constexpr Narrow operator/(Narrow a, Narrow b) { return float(a) / float(b); }
  friend constexpr Narrow& operator+=(Narrow& a, Narrow b) { return a = a + b; }
  friend constexpr Narrow& operator-=(Narrow& a, Narrow b) { return a = a - b; }
  friend constexpr Narrow& operator*=(Narrow& a, Narrow b) { return a = a * b; }
  friend constexpr Narrow& operator/=(Narrow& a, Narrow b) { return a = a / b; }
  friend constexpr Narrow& operator++(Narrow& a) { return a += Narrow(1); }
  friend constexpr Narrow& operator--(Narrow& a) { return a -= Narrow(1); }
  friend constexpr Narrow operator++(Narrow& a, int) { return std::exchange(a, a + Narrow(1)); }
  friend constexpr Narrow operator--(Narrow& a, int) { return std::exchange(a, a - Narrow(1)); }
  friend constexpr bool operator==(Narrow a, Narrow b) { return float(a) == float(b); }
  friend constexpr bool operator!=(Narrow a, Narrow b) { return float(a) != float(b); }
  friend constexpr bool operator<(Narrow a, Narrow b) { return float(a) < float(b); }
  friend constexpr bool operator>(Narrow a, Narrow b) { return float(a) > float(b); }
  friend constexpr bool operator<=(Narrow a, Narrow b) { return float(a) <= float(b); }
  friend constexpr bool operator>=(Narrow a, Narrow b) { return float(a) >= float(b); }
};

template <int E, class Raw = std::conditional_t<E == 5, __half2_raw, __nv_bfloat162_raw>>
struct alignas(4) Pair {
  Narrow<E> x, y;

  Pair() = default;
  constexpr Pair(Narrow<E> x, Narrow<E> y) : x(x), y(y) {}
  constexpr Pair(Raw raw) : Pair(bit_cast<Pair>(raw)) {}
  constexpr operator Raw() const { return bit_cast<Raw>(*this); }

  friend constexpr Pair operator+(Pair a) { return a; }
  friend constexpr Pair operator-(Pair a) { return {-a.x, -a.y}; }
  friend constexpr Pair operator+(Pair a, Pair b) { return {a.x + b.x, a.y + b.y}; }
  friend constexpr Pair operator-(Pair a, Pair b) { return {a.x - b.x, a.y - b.y}; }
  friend constexpr Pair operator*(Pair a, Pair b) { return {a.x * b.x, a.y * b.y}; }
  friend constexpr Pair operator/(Pair a, Pair b) { return {a.x / b.x, a.y / b.y}; }
  friend constexpr Pair& operator+=(Pair& a, Pair b) { return a = a + b; }
  friend constexpr Pair& operator-=(Pair& a, Pair b) { return a = a - b; }
  friend constexpr Pair& operator*=(Pair& a, Pair b) { return a = a * b; }
  friend constexpr Pair& operator/=(Pair& a, Pair b) { return a = a / b; }
  // Each holds if it holds for both halves.
  friend constexpr bool operator==(Pair a, Pair b) { return a.x == b.x && a.y == b.y; }
  friend constexpr bool operator!=(Pair a, Pair b) { return a.x != b.x && a.y != b.y; }
  friend constexpr bool operator<(Pair a, Pair b) { return a.x < b.x && a.y < b.y; }
  friend constexpr bool operator>(Pair a, Pair b) { return a.x > b.x && a.y > b.y; }
  friend constexpr bool operator<=(Pair a, Pair b) { return a.x <= b.x && a.y <= b.y; }
  friend constexpr bool operator>=(Pair a, Pair b) { return a.x >= b.x && a.y >= b.y; }
};

}  // namespace tilewright::cuda::types

namespace tilewright::cuda {

using types::Narrow;
using types::Pair;

template <class T>
constexpr bool kIsNarrow = std::is_same_v<T, Narrow<5>> || std::is_same_v<T, Narrow<8>>;
template <class T>
constexpr bool kIsPair = std::is_same_v<T, Pair<5>> || std::is_same_v<T, Pair<8>>;

/// a * b + c, rounded once.
template <int E>
Narrow<E> fused(Narrow<E> a, Narrow<E> b, Narrow<E> c) {
  const float product = float(a) * float(b);
  const bool is_exact = E == 5 || sycl::isnormal(product);
  return is_exact ? sum_to_odd<float>(product, c) : sycl::fma(float(a), float(b), float(c));
}

}  // namespace tilewright::cuda

using __half = tilewright::cuda::Narrow<5>;
using __half2 = tilewright::cuda::Pair<5>;
using __nv_bfloat16 = tilewright::cuda::Narrow<8>;
using __nv_bfloat162 = tilewright::cuda::Pair<8>;
using half = __half;
using half2 = __half2;
using nv_half = __half;
using nv_half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;
using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;

#define TW_INTEGER_CONVERSIONS(T, Integer, to, back)          \
  TW_ROUNDED(to, (T x), to_integer<Integer>(float(x), round)) \
  TW_ROUNDED(back, (Integer x), T::from(x, round))

TW_INTEGER_CONVERSIONS(half, short, __half2short, __short2half)
TW_INTEGER_CONVERSIONS(half, unsigned short, __half2ushort, __ushort2half)
TW_INTEGER_CONVERSIONS(half, int, __half2int, __int2half)
TW_INTEGER_CONVERSIONS(half, unsigned, __half2uint, __uint2half)
TW_INTEGER_CONVERSIONS(half, long long, __half2ll, __ll2half)
TW_INTEGER_CONVERSIONS(half, unsigned long long, __half2ull, __ull2half)
TW_INTEGER_CONVERSIONS(nv_bfloat16, short, __bfloat162short, __short2bfloat16)
TW_INTEGER_CONVERSIONS(nv_bfloat16, unsigned short, __bfloat162ushort, __ushort2bfloat16)
TW_INTEGER_CONVERSIONS(nv_bfloat16, int, __bfloat162int, __int2bfloat16)
TW_INTEGER_CONVERSIONS(nv_bfloat16, unsigned, __bfloat162uint, __uint2bfloat16)
TW_INTEGER_CONVERSIONS(nv_bfloat16, long long, __bfloat162ll, __ll2bfloat16)
TW_INTEGER_CONVERSIONS(nv_bfloat16, unsigned long long, __bfloat162ull, __ull2bfloat16)
#undef TW_INTEGER_CONVERSIONS

TW_ROUNDED(__float2half, (float x), __half::from(x, round))
constexpr half __float2half(float x) { return x; }
constexpr half __double2half(double x) { return x; }
constexpr float __half2float(half x) { return x; }
constexpr short __half_as_short(half x) { return x.__x; }
constexpr unsigned short __half_as_ushort(half x) { return x.__x; }
constexpr half __ushort_as_half(unsigned short x) { return __half_raw{x}; }
constexpr half __short_as_half(short x) { return __ushort_as_half(x); }
constexpr half2 make_half2(half x, half y) { return {x, y}; }
constexpr half2 __halves2half2(half x, half y) { return {x, y}; }
constexpr half2 __half2half2(half x) { return {x, x}; }
constexpr half2 __float2half2_rn(float x) { return {x, x}; }
constexpr half2 __floats2half2_rn(float x, float y) { return {x, y}; }
constexpr half2 __float22half2_rn(float2 v) { return {v.x, v.y}; }
constexpr float2 __half22float2(half2 v) { return {v.x, v.y}; }
constexpr float __low2float(half2 v) { return v.x; }
constexpr float __high2float(half2 v) { return v.y; }
constexpr half __low2half(half2 v) { return v.x; }
constexpr half __high2half(half2 v) { return v.y; }
constexpr half2 __low2half2(half2 v) { return {v.x, v.x}; }
constexpr half2 __high2half2(half2 v) { return {v.y, v.y}; }
constexpr half2 __lows2half2(half2 a, half2 b) { return {a.x, b.x}; }
constexpr half2 __highs2half2(half2 a, half2 b) { return {a.y, b.y}; }
constexpr half2 __lowhigh2highlow(half2 v) { return {v.y, v.x}; }

TW_ROUNDED(__float2bfloat16, (float x), __nv_bfloat16::from(x, round))
constexpr nv_bfloat16 __float2bfloat16(float x) { return x; }
constexpr nv_bfloat16 __double2bfloat16(double x) { return x; }
constexpr float __bfloat162float(nv_bfloat16 x) { return x; }
constexpr short __bfloat16_as_short(nv_bfloat16 x) { return x.__x; }
constexpr unsigned short __bfloat16_as_ushort(nv_bfloat16 x) { return x.__x; }
constexpr nv_bfloat16 __ushort_as_bfloat16(unsigned short x) { return __nv_bfloat16_raw{x}; }
constexpr nv_bfloat16 __short_as_bfloat16(short x) { return __ushort_as_bfloat16(x); }
constexpr nv_bfloat162 make_bfloat162(nv_bfloat16 x, nv_bfloat16 y) { return {x, y}; }
constexpr nv_bfloat162 __halves2bfloat162(nv_bfloat16 x, nv_bfloat16 y) { return {x, y}; }
constexpr nv_bfloat162 __bfloat162bfloat162(nv_bfloat16 x) { return {x, x}; }
constexpr nv_bfloat162 __float2bfloat162_rn(float x) { return {x, x}; }
constexpr nv_bfloat162 __floats2bfloat162_rn(float x, float y) { return {x, y}; }
constexpr nv_bfloat162 __float22bfloat162_rn(float2 v) { return {v.x, v.y}; }
constexpr float2 __bfloat1622float2(nv_bfloat162 v) { return {v.x, v.y}; }
constexpr float __low2float(nv_bfloat162 v) { return v.x; }
constexpr float __high2float(nv_bfloat162 v) { return v.y; }
constexpr nv_bfloat16 __low2bfloat16(nv_bfloat162 v) { return v.x; }
constexpr nv_bfloat16 __high2bfloat16(nv_bfloat162 v) { return v.y; }
constexpr nv_bfloat162 __low2bfloat162(nv_bfloat162 v) { return {v.x, v.x}; }
constexpr nv_bfloat162 __high2bfloat162(nv_bfloat162 v) { return {v.y, v.y}; }
constexpr nv_bfloat162 __lows2bfloat162(nv_bfloat162 a, nv_bfloat162 b) { return {a.x, b.x}; }
constexpr nv_bfloat162 __highs2bfloat162(nv_bfloat162 a, nv_bfloat162 b) { return {a.y, b.y}; }
constexpr nv_bfloat162 __lowhigh2highlow(nv_bfloat162 v) { return {v.y, v.x}; }

#define CUDART_ZERO_FP16 __ushort_as_half(0x0000)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0x0000)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
