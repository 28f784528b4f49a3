#pragma once

#include "ir/expr.h"

namespace tilewright::ir {

struct MathFunction {
  /// As in C, for double. A name that C lacks has an underscore.
  std::string_view name;
  int arity = 1;
  /// What an Op::Math node gives, on values in numeric/convert.h's form. Null if no node is ever this
  /// function.
  uint64_t (*evaluate)(DType type, uint64_t a, uint64_t b, uint64_t c) = nullptr;
  /// Builds a call from other operations. If it is null or gives nothing, the call is a node on floats of one
  /// type.
  Expr (*expand)(const std::vector<Expr>& args) = nullptr;
};
std::span<const MathFunction> math_functions();
const MathFunction& math_function(const Expr& call);

}  // namespace tilewright::ir
