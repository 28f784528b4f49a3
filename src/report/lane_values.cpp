#include "report/lane_values.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "ir/evaluate.h"

namespace tilewright::report {
namespace {

using ir::Op;

bool is_arithmetic(Op op) { return op >= Op::Cast && op <= Op::Not; }

bool is_shared_by_a_warp(Op op) {
  return is_arithmetic(op) || op == Op::Constant || op == Op::Checked || op == Op::Math ||
         op == Op::WarpIndex || op == Op::BlockIndex || op == Op::GridSize || op == Op::ClusterRank;
}

}  // namespace

bool Scope::varies(const Expr& e) const {
  return ir::contains(e, [&](const Expr& part) {
    if (part->op == Op::Variable) return varying_variables.contains(part->bits);
    if (part->op == Op::Load) return varying_arrays.contains(part->buffer);
    return !is_shared_by_a_warp(part->op);
  });
}

std::optional<LaneValues::Values> LaneValues::of(const Expr& e) {
  switch (e->op) {
    case Op::Constant: return Values{{ir::settle(e)->bits}};
    case Op::Variable: return variable(e);
    case Op::Checked: return of(e->args[0]);
    case Op::LaneIndex: return count_from(0);
    case Op::ThreadIndex: return count_from(sample_.warp * sample_.lanes);
    case Op::WarpIndex: return Values{{static_cast<uint64_t>(sample_.warp)}};
    default:
      if (is_arithmetic(e->op)) return operation(e);
      return scope_.varies(e) ? std::nullopt : std::optional(guess(e));
  }
}

std::optional<LaneValues::Values> LaneValues::variable(const Expr& e) {
  if (const auto loop = sample_.iterations.find(e->bits); loop != sample_.iterations.end())
    return Values{{static_cast<uint64_t>(loop->second)}};
  const auto let = scope_.lets.find(e->bits);
  if (let == scope_.lets.end()) return scope_.varies(e) ? std::nullopt : std::optional(guess(e));
  if (!lets_.contains(e->bits)) lets_.emplace(e->bits, of(let->second));
  return lets_.at(e->bits);
}

std::optional<LaneValues::Values> LaneValues::operation(const Expr& e) {
  std::vector<Values> operands;
  Values result;
  for (const Expr& argument : e->args) {
    std::optional<Values> operand = of(argument);
    if (!operand) return std::nullopt;
    result.bits.resize(std::max(result.bits.size(), operand->bits.size()));
    result.guessed |= operand->guessed;
    operands.push_back(*std::move(operand));
  }
  const bool divides = (e->op == Op::Div || e->op == Op::Mod) && !is_float(e->type);
  std::array<uint64_t, 3> bits{};
  for (int lane = 0; lane < std::ssize(result.bits); ++lane) {
    for (size_t i = 0; i < operands.size(); ++i) bits.at(i) = operands[i][lane];
    if (divides && bits[1] == 0) continue;
    result.bits[lane] = ir::evaluate(*e.operator->(), std::span(bits).first(operands.size()));
  }
  return result;
}

LaneValues::Values LaneValues::guess(const Expr& e) const {
  const int64_t value = e->type == DType::Bool ? sample_.guess % 2 : sample_.guess * e->multiple;
  return {{static_cast<uint64_t>(std::max(std::min(value, e->bounds.max), e->bounds.min))}, /*guessed=*/true};
}

LaneValues::Values LaneValues::count_from(int64_t first) const {
  Values result{std::vector<uint64_t>(sample_.lanes)};
  std::iota(result.bits.begin(), result.bits.end(), first);
  return result;
}

}  // namespace tilewright::report
