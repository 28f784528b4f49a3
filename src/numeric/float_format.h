#pragma once

#include <cstdint>

#include "numeric/dtype.h"

// Taking any float format apart and putting it together, in integer arithmetic, so that nothing depends on
// the host's rounding mode or on whether it flushes subnormals.
namespace tilewright::numeric {

/// If finite, exactly `significand * 2^scale`.
struct Number {
  enum class Kind : std::uint8_t { Finite, Infinite, Nan };

  Kind kind = Kind::Finite;
  bool negative = false;
  int scale = 0;
  std::uint64_t significand = 0;

  bool is_nan() const { return kind == Kind::Nan; }
  bool is_infinite() const { return kind == Kind::Infinite; }
  bool is_zero() const { return kind == Kind::Finite && significand == 0; }
};

enum class Rounding : std::uint8_t { NearestEven, TowardZero };

/// The significand is not normalised: `scale + format.fraction_bits` is the encoding's own exponent, which
/// for zeros and subnormals is the format's least.
Number decode(std::uint64_t bits, const DTypeInfo& format);

/// Whatever the rounding, a result past the largest finite value is infinity, or that value if the format has
/// no infinity.
std::uint64_t encode(const Number& number, const DTypeInfo& format, Rounding rounding);

/// `value / 2^shift`, for any positive shift.
std::uint64_t shift_right(std::uint64_t value, int shift, Rounding rounding);

/// Low bits of the storage that carry nothing: 13 for TFloat32.
inline int padding_bits(const DTypeInfo& format) {
  return format.bits - 1 - format.exponent_bits - format.fraction_bits;
}

}  // namespace tilewright::numeric
