#include "ir/simplify.h"

#include <algorithm>

#include "ir/evaluate.h"
#include "ir/facts.h"
#include "ir/linear.h"

namespace tilewright::ir {
namespace {

// Each rule set returns an undefined Expr when no rule applies.

Expr fold_constants(const ExprNode& node) {
  if (node.args.empty() || node.op == Op::Load || node.op == Op::Checked || node.op == Op::ShuffleXor)
    return {};
  std::vector<uint64_t> operands;
  for (const Expr& arg : node.args) {
    if (arg->op != Op::Constant) return {};
    operands.push_back(arg->bits);
  }
  const bool divides = node.op == Op::Div || node.op == Op::Mod;
  if (divides && !is_float(node.type) && operands[1] == 0) return {};
  return constant_bits(evaluate(node, operands), node.type);
}

Bounds difference(const Expr& a, const Expr& b) { return Linear(a).add(b, -1).bounds(); }

Expr if_exact(const Linear& sum) { return sum.is_exact() ? sum.build() : Expr(); }

Expr simplify_index(Op op, const Expr& a, const Expr& b) {
  const DType type = a->type;
  const std::optional<int64_t> left = as_integer(a);
  const std::optional<int64_t> right = as_integer(b);
  const int64_t positive = std::max<int64_t>(right.value_or(0), 0);
  const bool small_shift = right && *right >= 0 && *right < bits_of(type) - 1;
  switch (op) {
    case Op::Add: return if_exact(Linear(a).add(b));
    case Op::Sub: return if_exact(Linear(a).add(b, -1));
    case Op::Mul:
      if (right) return if_exact(Linear(type).add(a, *right));
      return left ? if_exact(Linear(type).add(b, *left)) : Expr();
    case Op::Div: return positive > 0 ? Linear(a).quotient(positive) : Expr();
    case Op::Mod: return positive > 0 ? Linear(a).remainder(positive) : Expr();
    case Op::Min:
    case Op::Max: {
      const Bounds gap = difference(a, b);
      if (gap.max > 0 && gap.min < 0) return {};
      return (gap.max <= 0) == (op == Op::Min) ? a : b;
    }
    case Op::BitOr:
    case Op::BitXor: return left == 0 ? b : (right == 0 ? a : Expr());
    // Shifted bits may leave the type on purpose, which a product may not.
    case Op::ShiftLeft: {
      if (!small_shift) return {};
      const int64_t factor = int64_t{1} << *right;
      const Bounds limits = bounds_of(type);
      const bool fits = a->bounds.min > limits.min / factor && a->bounds.max < limits.max / factor;
      return fits ? if_exact(Linear(type).add(a, factor)) : Expr();
    }
    case Op::ShiftRight: return small_shift ? Linear(a).quotient(int64_t{1} << *right) : Expr();
    case Op::BitAnd:
      return positive > 0 && positive < INT32_MAX && is_power_of_two(positive + 1)
                 ? Linear(a).remainder(positive + 1)
                 : Expr();
    default: return {};
  }
}

Expr simplify_comparison(Op op, const Expr& a, const Expr& b) {
  const Bounds gap = difference(a, b);
  const bool apart = gap.min > 0 || gap.max < 0;
  const bool equal = gap.min == 0 && gap.max == 0;
  switch (op) {
    case Op::Less: return gap.max < 0 || gap.min >= 0 ? Expr(gap.max < 0) : Expr();
    case Op::LessEqual: return gap.max <= 0 || gap.min > 0 ? Expr(gap.max <= 0) : Expr();
    case Op::Equal: return apart || equal ? Expr(equal) : Expr();
    case Op::NotEqual: return apart || equal ? Expr(apart) : Expr();
    default: return {};
  }
}

Expr simplify_logic(Op op, const Expr& a, const Expr& b) {
  const int64_t neutral = op == Op::And ? 1 : 0;
  if (const auto left = as_integer(a)) return *left == neutral ? b : a;
  if (const auto right = as_integer(b)) return *right == neutral ? a : b;
  return same(a, b) ? a : Expr();
}

Expr simplify_not(const Expr& a) {
  if (a->op == Op::Not) return a->args[0];
  if (a->op == Op::Equal) return a->args[0] != a->args[1];
  if (a->op == Op::NotEqual) return a->args[0] == a->args[1];
  // A NaN is neither less nor greater.
  const bool ordered = (a->op == Op::Less || a->op == Op::LessEqual) && !is_float(a->args[0]->type);
  if (!ordered) return {};
  return a->op == Op::Less ? a->args[1] <= a->args[0] : a->args[1] < a->args[0];
}

Expr simplify_cast(const Expr& a, DType type) {
  if (a->type == type) return a;
  const bool round_trip = a->op == Op::Cast && a->args[0]->type == type;
  return round_trip && type == DType::Int32 && a->type == DType::Int64 ? a->args[0] : Expr();
}

Expr apply_rules(const ExprNode& node) {
  const std::vector<Expr>& args = node.args;
  switch (node.op) {
    case Op::Load:
    case Op::ShuffleXor: return {};
    case Op::Checked:
      return args[0]->bounds.min >= 0 && args[0]->bounds.max < args[1]->bounds.min ? args[0] : Expr();
    case Op::Cast: return simplify_cast(args[0], node.type);
    case Op::Reinterpret: return args[0]->type == node.type ? args[0] : Expr();
    case Op::Select:
      if (const auto condition = as_integer(args[0])) return args[*condition != 0 ? 1 : 2];
      return same(args[1], args[2]) ? args[1] : Expr();
    case Op::And:
    case Op::Or: return simplify_logic(node.op, args[0], args[1]);
    case Op::Not: return simplify_not(args[0]);
    default: break;
  }
  if (args.size() != 2 || !is_index_type(args[0]->type)) return {};
  return node.type == DType::Bool ? simplify_comparison(node.op, args[0], args[1])
                                  : simplify_index(node.op, args[0], args[1]);
}

}  // namespace

Expr simplified(ExprNode node) {
  if (Expr folded = fold_constants(node); folded.defined()) return folded;
  if (Expr rewritten = apply_rules(node); rewritten.defined()) return rewritten;
  return seal(std::move(node));
}

}  // namespace tilewright::ir
