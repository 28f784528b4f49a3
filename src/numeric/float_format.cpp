#include "numeric/float_format.h"

#include <algorithm>
#include <bit>

#include "support/integers.h"

namespace tilewright::numeric {
namespace {

constexpr uint64_t low_mask(int bits) { return (uint64_t{1} << bits) - 1; }

uint64_t sign_bit(const DTypeInfo& format) { return uint64_t{1} << (format.bits - 1); }

// A magnitude is the exponent and fraction fields, read as one integer.
uint64_t all_ones_magnitude(const DTypeInfo& format) {
  return low_mask(format.exponent_bits + format.fraction_bits);
}

uint64_t largest_finite_magnitude(const DTypeInfo& format) {
  switch (format.specials) {
    case Specials::Ieee: return (low_mask(format.exponent_bits) << format.fraction_bits) - 1;
    case Specials::PowerOfTwo:
    case Specials::FiniteWithNan: return all_ones_magnitude(format) - 1;
    case Specials::Finite:
    case Specials::FiniteUnsignedZero: break;
  }
  return all_ones_magnitude(format);
}

uint64_t overflow_magnitude(const DTypeInfo& format) {
  return largest_finite_magnitude(format) + (format.specials == Specials::Ieee ? 1 : 0);
}

uint64_t rounded_magnitude(const Number& number, const DTypeInfo& format, Rounding rounding) {
  if (number.significand == 0) return 0;
  const int leading = number.scale + static_cast<int>(std::bit_width(number.significand)) - 1;
  const int field = std::max(leading + format.bias, 1);
  if (field >= 1 << format.exponent_bits) return overflow_magnitude(format);
  const int shift = field - format.bias - format.fraction_bits - number.scale;
  const uint64_t significand =
      shift > 0 ? shift_right(number.significand, shift, rounding) : number.significand << -shift;
  // The hidden bit, and any carry out of the fraction, add themselves to the exponent.
  const uint64_t magnitude = (static_cast<uint64_t>(field - 1) << format.fraction_bits) + significand;
  return std::min(magnitude, overflow_magnitude(format));
}

Number decode_power_of_two(uint64_t bits, const DTypeInfo& format) {
  const uint64_t field = bits & all_ones_magnitude(format);
  if (field == all_ones_magnitude(format)) return {Number::Kind::Nan};
  return {Number::Kind::Finite, false, static_cast<int>(field) - format.bias, 1};
}

/// Rounds the magnitude up, so that a block divided by its scale never overflows.
uint64_t encode_power_of_two(const Number& number, const DTypeInfo& format) {
  if (number.is_nan()) return all_ones_magnitude(format);
  if (number.is_infinite()) return largest_finite_magnitude(format);
  if (number.is_zero()) return 0;
  const int exponent = number.scale + static_cast<int>(std::bit_width(number.significand - 1));
  return std::min<uint64_t>(std::max(exponent + format.bias, 0), largest_finite_magnitude(format));
}

}  // namespace

uint64_t shift_right(uint64_t value, int shift, Rounding rounding) {
  if (shift > 64) return 0;
  const uint64_t kept = shift == 64 ? 0 : value >> shift;
  if (rounding == Rounding::TowardZero) return kept;
  const uint64_t dropped = value << (64 - shift);
  constexpr uint64_t kHalf = uint64_t{1} << 63;
  return kept + ((dropped | (kept & 1)) > kHalf ? 1 : 0);
}

Number decode(uint64_t bits, const DTypeInfo& format) {
  if (format.specials == Specials::PowerOfTwo) return decode_power_of_two(bits, format);
  const bool negative = (bits & sign_bit(format)) != 0;
  const uint64_t magnitude = bits >> padding_bits(format) & all_ones_magnitude(format);
  if (magnitude > largest_finite_magnitude(format)) {
    return {magnitude == overflow_magnitude(format) ? Number::Kind::Infinite : Number::Kind::Nan, negative};
  }
  if (format.specials == Specials::FiniteUnsignedZero && negative && magnitude == 0)
    return {Number::Kind::Nan};
  const int field = std::max(static_cast<int>(magnitude >> format.fraction_bits), 1);
  return {Number::Kind::Finite, negative, field - format.bias - format.fraction_bits,
          magnitude - (static_cast<uint64_t>(field - 1) << format.fraction_bits)};
}

uint64_t encode(const Number& number, const DTypeInfo& format, Rounding rounding) {
  if (format.specials == Specials::PowerOfTwo) return encode_power_of_two(number, format);
  const bool unsigned_zero = format.specials == Specials::FiniteUnsignedZero;
  if (number.is_nan()) {
    return unsigned_zero ? sign_bit(format) : all_ones_magnitude(format) << padding_bits(format);
  }
  const uint64_t magnitude =
      number.is_infinite() ? overflow_magnitude(format) : rounded_magnitude(number, format, rounding);
  const bool negative = number.negative && !(unsigned_zero && magnitude == 0);
  return (negative ? sign_bit(format) : 0) | magnitude << padding_bits(format);
}

}  // namespace tilewright::numeric
