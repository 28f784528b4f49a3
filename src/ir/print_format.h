#pragma once

#include "numeric/dtype.h"

namespace tilewright::ir {

/// The significant digits with which a Print shows a float, as C's %g does, on every executor.
inline int printed_digits(DType type) { return type == DType::Float64 ? 16 : (bits_of(type) == 32 ? 7 : 5); }

}  // namespace tilewright::ir
