#pragma once

#include <string_view>
#include <vector>

#include "tilewright/expr.h"

namespace tilewright {

/// Any function of docs/math.md by its name, as in `math("asinh", {x})`. Throws CompileError for an unknown
/// one.
Expr math(std::string_view name, const std::vector<Expr>& operands);

}  // namespace tilewright
