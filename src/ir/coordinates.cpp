#include "ir/coordinates.h"

namespace tilewright::ir {

Expr flat_index(const std::vector<Expr>& indices, const std::vector<Expr>& shape) {
  Expr number = constant(0);
  for (size_t axis = 0; axis < shape.size(); ++axis) number = number * shape[axis] + indices[axis];
  return number;
}

std::vector<Expr> coordinates(Expr number, const std::vector<Expr>& shape) {
  std::vector<Expr> point(shape.size());
  for (size_t axis = shape.size(); axis-- > 1;) {
    point[axis] = number % shape[axis];
    number = number / shape[axis];
  }
  if (!point.empty()) point.front() = number;
  return point;
}

std::vector<Expr> contiguous_strides(const std::vector<Expr>& shape) {
  std::vector<Expr> strides(shape.size(), constant(1, DType::Int64));
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

Expr is_inside(const std::vector<Expr>& indices, const std::vector<Expr>& shape) {
  Expr all = true;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    all = all && indices[axis] >= 0 && indices[axis] < shape[axis];
  return all;
}

}  // namespace tilewright::ir
