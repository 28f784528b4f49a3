#pragma once

#include <cstdint>

#include "numeric/dtype.h"

// A value travels as 64 bits: an integer extended by its own signedness, a bool as 0 or 1, and a float as its
// encoding in the low bits. TFloat32 is a float32 whose low 13 bits are ignored.
namespace tilewright::numeric {

/// Brings the low `bits_of(type)` bits into the form above.
std::uint64_t extend(std::uint64_t bits, DType type);

/// The language's cast, with at most one rounding, to nearest even.
/// - To fp8 it saturates, infinities included. Other floats overflow to infinity.
/// - From a float to an integer it truncates and saturates, and NaN gives 0.
/// - Between integers it wraps. To bool it is `!= 0`.
/// - A NaN result has every magnitude bit set (FNUZ: its one NaN).
/// - To its own type it changes nothing.
std::uint64_t convert(std::uint64_t bits, DType from, DType to);

double to_double(std::uint64_t bits, DType type);
std::uint64_t from_double(double value, DType type);

}  // namespace tilewright::numeric
