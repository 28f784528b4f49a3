#pragma once

#include <functional>
#include <vector>

#include "ir/expr.h"

namespace tilewright::ir {

/// An expression's value in each of several lanes: one for each, one for all, or none if it is unknown.
using LaneValues = std::vector<int64_t>;

inline int64_t in_lane(const LaneValues& values, size_t lane) {
  return values[values.size() == 1 ? 0 : lane];
}

/// `given` is asked for variables, loads and whatever else is not arithmetic. Dividing by zero is unknown.
LaneValues evaluate_in_lanes(const Expr& e, const std::function<LaneValues(const Expr&)>& given);

}  // namespace tilewright::ir
