#pragma once

#include <span>

#include "ir/expr.h"

namespace tilewright::ir {

/// The definition of each pure operation, on values in numeric/convert.h's form. A divisor must not be the
/// integer 0.
uint64_t evaluate(const ExprNode& node, std::span<const uint64_t> operands);

}  // namespace tilewright::ir
