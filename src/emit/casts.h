#pragma once

#include "emit/dialect.h"

namespace tilewright::emit {

/// numeric::convert as source text, where at least one of the types is a float. It binds as tightly as a
/// call. Narrow floats go through float32, by the dialect's instructions where it has them and else by
/// arithmetic.
std::string cast_text(const std::string& value, DType from, DType to, Dialect& dialect, Prelude& prelude);

/// Defines `tw_bits<To>(from)`, a bit cast, and returns its name.
std::string bit_cast_function(Prelude& prelude);

/// The low four bits of an integer, as a 4-bit type in a byte of its own.
std::string low_nibble(const std::string& value, DType type, Prelude& prelude);

}  // namespace tilewright::emit
