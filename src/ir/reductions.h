#pragma once

#include "ir/stmt.h"

// The arithmetic of each kind of reduction.
namespace tilewright::ir {

/// Whether elements are combined by their absolute values.
bool takes_magnitude(Reduction kind);
bool is_bitwise(Reduction kind);

/// The value that combining leaves every other unchanged.
Expr identity_of(Reduction kind, DType type, bool propagate_nan);
Expr combine(Reduction kind, const Expr& a, const Expr& b, bool propagate_nan = false);

/// Narrow types are accumulated in 32 bits, and rounded once at the end.
DType working_type(DType source, DType target);

}  // namespace tilewright::ir
