#pragma once

#include "ir/expr.h"

namespace tilewright::ir {

struct MathFunction {
  /// As in C, for double.
  std::string_view name;
  int arity;
  double (*evaluate)(double, double);
};
std::span<const MathFunction> math_functions();
const MathFunction& math_function(const Expr& call);

}  // namespace tilewright::ir
