#pragma once

#include <cmath>
#include <limits>

#include "amdgcn/bits.h"
#include "numeric/convert.h"

// AMD's rules for floats, where they are not the host's. f16 is computed on as a double, and rounded once.
namespace tilewright::amdgcn {

template <class T>
using BitsOf = std::conditional_t<sizeof(T) == 8, U64, U32>;

template <class T>
constexpr BitsOf<T> kQuietBit = BitsOf<T>{1} << (std::numeric_limits<T>::digits - 2);

/// A NaN keeps its sign and its payload.
inline double from_half(U32 bits) {
  const U64 sign = U64{field(bits, 15, 1)} << 63;
  const U64 magnitude = field(bits, 0, 15);
  if (magnitude >= 0x7c00) return std::bit_cast<double>(sign | U64{0x7ff} << 52 | magnitude << 42);
  return std::bit_cast<double>(sign | magnitude << 42) * 0x1p1008;
}

inline U32 to_half(double value) {
  const auto bits = std::bit_cast<U64>(value);
  if (std::isnan(value)) return field(bits, 63, 1) << 15 | 0x7e00 | field(bits, 42, 10);
  const auto single = static_cast<float>(value);
  if (single == value) return numeric::convert(std::bit_cast<U32>(single), DType::Float32, DType::Float16);
  return numeric::from_double(value, DType::Float16);
}

inline float from_bfloat(U32 bits) { return std::bit_cast<float>(bits << 16); }

inline U32 to_bfloat(float value) {
  const auto bits = std::bit_cast<U32>(value);
  return std::isnan(value) ? bits >> 16 | 0x40 : numeric::convert(bits, DType::Float32, DType::BFloat16);
}

template <class T>
T flushed(T value) {
  return std::abs(value) < std::numeric_limits<T>::min() ? std::copysign(T{0}, value) : value;
}

template <class T>
T quieted(T nan) {
  return std::bit_cast<T>(std::bit_cast<BitsOf<T>>(nan) | kQuietBit<T>);
}

template <class T>
bool is_signalling(T value) {
  return std::isnan(value) && (std::bit_cast<BitsOf<T>>(value) & kQuietBit<T>) == 0;
}

/// Which NaNs come out of a minimum or maximum even when the other operand is a number.
enum class Nans { None, Signalling, All };

/// -0 is less than +0.
template <Nans kNans, bool kGreater, class T>
T extreme(T a, T b) {
  const auto wins = [](T x) {
    return kNans == Nans::All ? std::isnan(x) : kNans != Nans::None && is_signalling(x);
  };
  if (wins(a)) return quieted(a);
  if (wins(b)) return quieted(b);
  if (std::isnan(a)) return std::isnan(b) ? quieted(a) : b;
  if (std::isnan(b)) return a;
  return (a < b || (a == b && std::signbit(a))) == kGreater ? b : a;
}

}  // namespace tilewright::amdgcn
