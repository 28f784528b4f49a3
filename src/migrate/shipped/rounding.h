// Rounding in software, since SYCL's conversions have only one direction on most devices.
#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <type_traits>

#include "tilewright_ptx.h"

namespace tilewright::cuda {

using std::bit_cast;

template <class T>
using BitsOf = std::conditional_t<
    sizeof(T) == 1, uint8_t,
    std::conditional_t<sizeof(T) == 2, uint16_t, std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>>;

template <class T>
constexpr BitsOf<T> bits_of(T x) {
  return bit_cast<BitsOf<T>>(x);
}

enum class Round { Nearest, Zero, Up, Down, NearestAway };

/// significand * 2^exponent.
struct Exact {
  bool negative;
  uint64_t significand;
  int exponent;
  bool infinite = false;
  bool nan = false;
};

template <class T>
constexpr Exact exact(T x) {
  if constexpr (std::is_integral_v<T>) {
    return {x < T(), x < T() ? 0 - uint64_t(x) : uint64_t(x), 0};
  } else {
    constexpr int kFraction = std::numeric_limits<T>::digits - 1;
    constexpr int kBias = std::numeric_limits<T>::max_exponent - 1;
    const uint64_t bits = bits_of(x);
    const uint64_t fraction = bits & ((1ull << kFraction) - 1);
    const int field = int(bits >> kFraction) & (2 * kBias + 1);
    const bool special = field == 2 * kBias + 1;
    return {bits >> (8 * sizeof(T) - 1) != 0, fraction | uint64_t(field != 0) << kFraction,
            field + (field == 0) - kBias - kFraction, special && fraction == 0, special && fraction != 0};
  }
}

/// The bits of |x| in a format with E exponent and M fraction bits, as if its exponent had no upper limit.
template <int E, int M>
constexpr uint64_t rounded_magnitude(Exact x, Round round) {
  constexpr int kBias = (1 << (E - 1)) - 1;
  if (x.significand == 0) return 0;
  const int top = x.exponent + 63 - __builtin_clzll(x.significand) + kBias;
  const int field = top < 1 ? 1 : top;
  const int shift = field - kBias - M - x.exponent;
  const uint64_t kept = shift <= 0 ? x.significand << -shift : shift < 64 ? x.significand >> shift : 0;
  const uint64_t lost = shift <= 0 ? 0 : shift < 64 ? x.significand << (64 - shift) : 1;
  const bool up = round == Round::Nearest ? (lost | (kept & 1)) > 1ull << 63
                  : round == Round::NearestAway
                      ? lost >= 1ull << 63
                      : lost != 0 && round == (x.negative ? Round::Down : Round::Up);
  // The hidden bit, and any carry out of the fraction, add themselves to the exponent.
  return (uint64_t(field - 1) << M) + kept + up;
}

template <int E, int M>
constexpr uint64_t encode(Exact x, Round round, bool stay_finite = false) {
  constexpr uint64_t kInfinity = ((1ull << E) - 1) << M;
  if (x.nan) return (1ull << (E + M)) - 1;
  const bool inward = round == Round::Zero || round == (x.negative ? Round::Up : Round::Down);
  const uint64_t limit = kInfinity - (stay_finite || (inward && !x.infinite));
  const uint64_t magnitude = x.infinite ? kInfinity : rounded_magnitude<E, M>(x, round);
  return uint64_t(x.negative) << (E + M) | (magnitude < limit ? magnitude : limit);
}

template <class Float, class T>
constexpr Float to_float(T x, Round round) {
  if (round == Round::Nearest) return static_cast<Float>(x);
  constexpr int kFraction = std::numeric_limits<Float>::digits - 1;
  return bit_cast<Float>(
      BitsOf<Float>(encode<8 * sizeof(Float) - 1 - kFraction, kFraction>(exact(x), round)));
}

/// tf32 in the bits of a float32. Rounding away from zero leaves a NaN as it is.
constexpr uint32_t to_tf32(float x, Round round, bool stay_finite = false) {
  if (x != x && round == Round::NearestAway) return (bits_of(x) | 0x400000) >> 13 << 13;
  return encode<8, 10>(exact(x), round, stay_finite) << 13;
}

template <class Float>
Float to_whole(Float x, Round round) {
  if (round == Round::Nearest) return sycl::rint(x);
  return round == Round::Zero ? sycl::trunc(x) : round == Round::Up ? sycl::ceil(x) : sycl::floor(x);
}

/// Saturates. A NaN gives 0, or only the top bit if either type has 64 bits.
template <class Integer, class Float>
Integer to_integer(Float x, Round round) {
  using Limits = std::numeric_limits<Integer>;
  if (x != x)
    return sizeof(Integer) == 8 || sizeof(Float) == 8 ? Integer(1ull << (8 * sizeof(Integer) - 1)) : 0;
  const Float whole = to_whole(x, round);
  if (whole <= Float(Limits::min())) return Limits::min();
  return whole >= Float(Limits::max()) ? Limits::max() : static_cast<Integer>(whole);
}

/// a + b, made odd if it is inexact. A second rounding, to a type two bits narrower, then gives what one
/// rounding of the exact sum would.
template <class Float>
constexpr Float sum_to_odd(Float a, Float b) {
#pragma clang fp reassociate(off) contract(off)
  const Float sum = a + b;
  const Float part = sum - a;
  const Float error = (a - (sum - part)) + (b - part);
  if (!(error < 0 || error > 0) || (bits_of(sum) & 1) != 0) return sum;
  return bit_cast<Float>(BitsOf<Float>(bits_of(sum) + ((error > 0) == (sum > 0) ? 1 : -1)));
}

// float32 arithmetic in any direction. All but Nearest need a device with float64.

inline float fused(float a, float b, float c, Round round) {
  if (round == Round::Nearest) return sycl::fma(a, b, c);
  // Negating twice gives an exact zero the sign that rounding down asks for.
  const double product = double(a) * b;
  return to_float<float>(
      round == Round::Down ? -sum_to_odd<double>(-product, -c) : sum_to_odd<double>(product, c), round);
}

inline float add(float a, float b, Round round) {
  return round == Round::Nearest ? a + b : fused(a, 1, b, round);
}
inline float subtract(float a, float b, Round round) { return add(a, -b, round); }

inline float multiply(float a, float b, Round round) {
  return round == Round::Nearest ? a * b : to_float<float>(double(a) * b, round);
}

inline float divide(float a, float b, Round round) {
  return round == Round::Nearest ? a / b : to_float<float>(double(a) / b, round);
}

inline float root(float a, Round round) {
  return round == Round::Nearest ? sycl::sqrt(a) : to_float<float>(sycl::sqrt(double(a)), round);
}

/// As NVIDIA's chips order them: a NaN loses, and -0 is below +0.
template <class Float>
constexpr Float least(Float a, Float b) {
  return a == b ? bit_cast<Float>(BitsOf<Float>(bits_of(a) | bits_of(b))) : a < b || b != b ? a : b;
}

template <class Float>
constexpr Float greatest(Float a, Float b) {
  return -least(-a, -b);
}

/// Clamps to [0, 1]. A NaN gives 0.
template <class Float>
constexpr Float saturate(Float x) {
  return x > 1 ? 1 : x > 0 ? x : 0;
}

}  // namespace tilewright::cuda

/// Defines `name_rn`, `name_rz`, `name_ru` and `name_rd`, whose expression may use `round`.
#define TW_ROUNDED(name, parameters, ...)                      \
  TW_ONE_ROUNDING(name##_rn, Nearest, parameters, __VA_ARGS__) \
  TW_ONE_ROUNDING(name##_rz, Zero, parameters, __VA_ARGS__)    \
  TW_ONE_ROUNDING(name##_ru, Up, parameters, __VA_ARGS__)      \
  TW_ONE_ROUNDING(name##_rd, Down, parameters, __VA_ARGS__)
#define TW_ONE_ROUNDING(name, direction, parameters, ...) \
  inline auto name parameters {                           \
    using namespace tilewright::cuda;                     \
    constexpr Round round = Round::direction;             \
    return __VA_ARGS__;                                   \
  }
