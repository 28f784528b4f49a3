#pragma once

#include <span>
#include <string_view>

#include "tilewright/dtype.h"

namespace tilewright {

/// How a float format spends its top exponent and its negative zero.
enum class Specials {
  /// Infinities and NaNs.
  Ieee,
  /// No infinity; only the all-ones magnitude is NaN.
  FiniteWithNan,
  /// No infinity and no negative zero; the sign bit alone is NaN.
  FiniteUnsignedZero,
  /// Every pattern is a number.
  Finite,
  /// No sign, no zero and no infinity; all ones is NaN.
  PowerOfTwo,
};

struct DTypeInfo {
  enum class Kind { Bool, Signed, Unsigned, Float };

  DType type;
  std::string_view name;
  /// As in instruction names and generated source, such as "bf16".
  std::string_view short_name;
  Kind kind;
  int bits;
  int exponent_bits = 0;
  int fraction_bits = 0;
  int bias = 0;
  Specials specials = Specials::Ieee;
};

std::span<const DTypeInfo> all_dtypes();
const DTypeInfo& info_of(DType type);

/// Of one element on its own, as in a register: a type narrower than a byte takes a whole one.
inline int bytes_of(DType type) { return (bits_of(type) + 7) / 8; }
inline bool is_sub_byte(DType type) { return bits_of(type) < 8; }
inline bool is_float(DType type) { return info_of(type).kind == DTypeInfo::Kind::Float; }
inline bool is_signed(DType type) { return info_of(type).kind == DTypeInfo::Kind::Signed; }
inline bool is_unsigned(DType type) { return info_of(type).kind == DTypeInfo::Kind::Unsigned; }
inline bool is_integer(DType type) { return is_signed(type) || is_unsigned(type); }
inline bool is_fp8(DType type) { return is_float(type) && bits_of(type) == 8 && type != DType::Float8E8M0; }
/// A float that is stored as it is but computed on as float32.
inline bool is_narrow_float(DType type) {
  return is_float(type) && type != DType::Float32 && type != DType::Float64;
}

}  // namespace tilewright
