#pragma once

#include "ir/expr.h"

namespace tilewright::ir {

/// The types whose arithmetic is reasoned about as if it never overflowed.
inline bool is_index_type(DType type) { return type == DType::Int32 || type == DType::Int64; }

/// Every value of an integer or bool type.
Bounds bounds_of(DType type);
/// Bounds that pass the type's by a little come from a size near its limit, as in `size + 127`. Bounds that
/// pass it by far may come from a hash that means to wrap, so they prove nothing.
bool may_wrap(Bounds bounds, DType type);
Bounds operator+(Bounds a, Bounds b);
Bounds operator*(Bounds a, Bounds b);

/// Completes a node, exactly as given, with its size, bounds and multiple.
Expr seal(ExprNode node);
/// The same sum or product, with bounds that were found another way.
Expr with_bounds(const Expr& e, Bounds bounds);
Expr unsimplified(Op op, DType type, std::vector<Expr> args);

/// A total order on structure that does not depend on addresses: negative, zero or positive.
int compare(const Expr& a, const Expr& b);

}  // namespace tilewright::ir
