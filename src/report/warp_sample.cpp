#include "report/warp_sample.h"

#include <algorithm>
#include <numeric>

namespace tilewright::report {

using ir::Op;

bool Scope::varies(const Expr& e) const {
  return ir::contains(e, [&](const Expr& part) {
    if (part->op == Op::Variable) return varying_variables.contains(part->bits);
    if (part->op == Op::Load) return varying_arrays.contains(part->buffer);
    return part->op == Op::LaneIndex || part->op == Op::ThreadIndex || part->op == Op::Elected;
  });
}

SampleValues::Values SampleValues::of(const Expr& e) {
  Values result;
  result.lanes = ir::evaluate_in_lanes(e, [&](const Expr& part) {
    Values given = leaf(part);
    result.guessed |= given.guessed;
    return std::move(given.lanes);
  });
  return result;
}

SampleValues::Values SampleValues::leaf(const Expr& e) {
  if (e->op == Op::LaneIndex) return count_from(0);
  if (e->op == Op::ThreadIndex) return count_from(sample_.warp * sample_.lanes);
  if (e->op == Op::WarpIndex) return {{sample_.warp}};
  if (e->op == Op::Variable && sample_.iterations.contains(e->bits))
    return {{sample_.iterations.at(e->bits)}};
  if (e->op == Op::Variable && scope_.lets.contains(e->bits)) {
    if (!lets_.contains(e->bits)) lets_.emplace(e->bits, of(scope_.lets.at(e->bits)));
    return lets_.at(e->bits);
  }
  if (scope_.varies(e)) return {};
  const int64_t guess = e->type == DType::Bool ? sample_.guess % 2 : sample_.guess * e->multiple;
  return {{std::max(std::min(guess, e->bounds.max), e->bounds.min)}, /*guessed=*/true};
}

SampleValues::Values SampleValues::count_from(int64_t first) const {
  Values result{ir::LaneValues(sample_.lanes)};
  std::iota(result.lanes.begin(), result.lanes.end(), first);
  return result;
}

}  // namespace tilewright::report
