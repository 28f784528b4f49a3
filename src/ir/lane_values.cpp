#include "ir/lane_values.h"

#include <algorithm>
#include <array>

#include "ir/evaluate.h"

namespace tilewright::ir {

LaneValues evaluate_in_lanes(const Expr& e, const std::function<LaneValues(const Expr&)>& given) {
  constexpr size_t kMostOperands = 3;
  if (e->op == Op::Constant) return {static_cast<int64_t>(e->bits)};
  if (e->args.empty() || e->op == Op::Load || e->op == Op::ShuffleXor) return given(e);
  const size_t count = e->args.size();
  std::array<LaneValues, kMostOperands> args;
  size_t lanes = 1;
  for (size_t i = 0; i < count; ++i) {
    args.at(i) = evaluate_in_lanes(e->args[i], given);
    if (args[i].empty()) return {};
    lanes = std::max(lanes, args[i].size());
  }
  if ((e->op == Op::Div || e->op == Op::Mod) && std::ranges::count(args[1], 0) != 0) return {};
  LaneValues values(lanes);
  for (size_t lane = 0; lane < lanes; ++lane) {
    std::array<uint64_t, kMostOperands> operands{};
    for (size_t i = 0; i < count; ++i) operands[i] = in_lane(args[i], lane);
    values[lane] = static_cast<int64_t>(evaluate(*e.operator->(), operands));
  }
  return values;
}

}  // namespace tilewright::ir
