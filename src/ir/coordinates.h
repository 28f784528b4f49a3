#pragma once

#include <vector>

#include "ir/expr.h"

// Row-major numbering of the points of a box.
namespace tilewright::ir {

Expr flat_index(const std::vector<Expr>& indices, const std::vector<Expr>& shape);
/// The first coordinate is not wrapped, so a number past the end gives a point outside the box.
std::vector<Expr> coordinates(Expr number, const std::vector<Expr>& shape);
/// In elements, as int64.
std::vector<Expr> contiguous_strides(const std::vector<Expr>& shape);
Expr is_inside(const std::vector<Expr>& indices, const std::vector<Expr>& shape);

}  // namespace tilewright::ir
