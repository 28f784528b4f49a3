#pragma once

#include "ir/expr.h"

namespace tilewright::ir {

/// The simplest expression for `node`, whose operands are simplified and of the right types already.
/// No rule changes a float result.
Expr simplified(ExprNode node);

}  // namespace tilewright::ir
