#include "ir/facts.h"

#include <algorithm>
#include <bit>
#include <numeric>

#include "support/diagnostics.h"

namespace tilewright::ir {
namespace {

// Traversals recurse, and visit a shared operand once for each use.
constexpr int kMaxDepth = 1000;
constexpr int64_t kMaxSize = 200'000;
constexpr int64_t kMaxMultiple = int64_t{1} << 30;

__extension__ using Wide = __int128;

int64_t narrow(Wide value) { return static_cast<int64_t>(std::clamp<Wide>(value, INT64_MIN, INT64_MAX)); }
Bounds hull(Bounds a, Bounds b) { return {std::min(a.min, b.min), std::max(a.max, b.max)}; }

Bounds quotient_bounds(Bounds a, Bounds b) {
  if (b.min < 0) return {};
  // A divisor of zero has no result to bound.
  const int64_t least = std::max<int64_t>(b.min, 1);
  const int64_t most = std::max(b.max, least);
  return {floor_div(a.min, a.min < 0 ? least : most), floor_div(a.max, a.max < 0 ? most : least)};
}

Bounds bitwise_bounds(Op op, Bounds a, Bounds b) {
  if (op == Op::BitAnd && (a.min >= 0 || b.min >= 0)) {
    return {0, std::min(a.min >= 0 ? a.max : INT64_MAX, b.min >= 0 ? b.max : INT64_MAX)};
  }
  if (a.min < 0 || b.min < 0) return {};
  const auto top = static_cast<uint64_t>(std::max(a.max, b.max));
  return {0, static_cast<int64_t>((uint64_t{1} << std::bit_width(top)) - 1)};
}

bool keeps_value(const ExprNode& cast) {
  const ExprNode& from = *cast.args[0].operator->();
  const Bounds limits = bounds_of(cast.type);
  return !is_float(from.type) && from.type != DType::UInt64 && from.bounds.min >= limits.min &&
         from.bounds.max <= limits.max;
}

Bounds computed_bounds(const ExprNode& node) {
  const auto arg = [&](size_t i) { return node.args[i]->bounds; };
  switch (node.op) {
    case Op::Checked: {
      const int64_t last = arg(1).max - 1;
      return {std::clamp<int64_t>(arg(0).min, 0, last), std::clamp<int64_t>(arg(0).max, 0, last)};
    }
    case Op::Cast: return keeps_value(node) ? arg(0) : Bounds{};
    case Op::Select: return hull(arg(1), arg(2));
    case Op::Add: return arg(0) + arg(1);
    case Op::Sub: return arg(0) + arg(1) * Bounds{-1, -1};
    case Op::Mul: return arg(0) * arg(1);
    case Op::Div: return quotient_bounds(arg(0), arg(1));
    case Op::Mod:
      if (arg(1).min < 0) return {};
      return {0, std::min(std::max<int64_t>(arg(1).max - 1, 0), arg(0).min >= 0 ? arg(0).max : INT64_MAX)};
    case Op::Min: return {std::min(arg(0).min, arg(1).min), std::min(arg(0).max, arg(1).max)};
    case Op::Max: return {std::max(arg(0).min, arg(1).min), std::max(arg(0).max, arg(1).max)};
    case Op::BitAnd:
    case Op::BitOr:
    case Op::BitXor: return bitwise_bounds(node.op, arg(0), arg(1));
    default: return node.bounds;
  }
}

Bounds within_type(Bounds bounds, DType type) {
  const Bounds limits = bounds_of(type);
  if (may_wrap(bounds, type) || bounds.min > limits.max || bounds.max < limits.min) return limits;
  return {std::max(bounds.min, limits.min), std::min(bounds.max, limits.max)};
}

int64_t computed_multiple(const ExprNode& node) {
  const auto arg = [&](size_t i) { return node.args[i]->multiple; };
  switch (node.op) {
    case Op::Variable: return node.multiple;
    case Op::Checked: return arg(0);
    case Op::Cast: return keeps_value(node) ? arg(0) : 1;
    case Op::Select: return std::gcd(arg(1), arg(2));
    case Op::Add:
    case Op::Sub:
    case Op::Mod:
    case Op::Min:
    case Op::Max: return std::gcd(arg(0), arg(1));
    case Op::Mul: return arg(0) * arg(1) <= kMaxMultiple ? arg(0) * arg(1) : std::max(arg(0), arg(1));
    case Op::Div: {
      const int64_t divisor = as_integer(node.args[1]).value_or(0);
      return divisor > 0 && arg(0) % divisor == 0 ? arg(0) / divisor : 1;
    }
    default: return 1;
  }
}

void add_facts(ExprNode& node) {
  if (is_float(node.type) || node.type == DType::UInt64) {
    node.bounds = {};
    node.multiple = 1;
  } else if (node.op == Op::Constant) {
    const auto value = static_cast<int64_t>(node.bits);
    node.bounds = {value, value};
    node.multiple = value >= -kMaxMultiple && value <= kMaxMultiple
                        ? std::abs(value)
                        : std::gcd(value % kMaxMultiple, kMaxMultiple);
  } else if (is_index_type(node.type)) {
    node.bounds = within_type(computed_bounds(node), node.type);
    node.multiple = computed_multiple(node);
  } else {
    node.bounds = bounds_of(node.type);
    node.multiple = 1;
  }
}

template <class T>
int order(const T& a, const T& b) {
  return a < b ? -1 : (b < a ? 1 : 0);
}

}  // namespace

Bounds bounds_of(DType type) {
  const int bits = bits_of(type);
  if (type == DType::Bool) return {0, 1};
  if (bits == 64 || is_float(type)) return {};
  if (is_unsigned(type)) return {0, (int64_t{1} << bits) - 1};
  return {-(int64_t{1} << (bits - 1)), (int64_t{1} << (bits - 1)) - 1};
}

bool may_wrap(Bounds bounds, DType type) {
  const Bounds limits = bounds_of(type);
  return bounds.min / 4 < limits.min || bounds.max / 4 > limits.max;
}

Bounds operator+(Bounds a, Bounds b) {
  return {a.min == INT64_MIN || b.min == INT64_MIN ? INT64_MIN : narrow(Wide{a.min} + b.min),
          a.max == INT64_MAX || b.max == INT64_MAX ? INT64_MAX : narrow(Wide{a.max} + b.max)};
}

Bounds operator*(Bounds a, Bounds b) {
  const auto corner = [](int64_t x, int64_t y) {
    const Wide exact = Wide{x} * y;
    const bool unbounded = x == INT64_MIN || x == INT64_MAX || y == INT64_MIN || y == INT64_MAX;
    return unbounded && exact != 0 ? (exact < 0 ? INT64_MIN : INT64_MAX) : narrow(exact);
  };
  const auto [least, most] =
      std::minmax({corner(a.min, b.min), corner(a.min, b.max), corner(a.max, b.min), corner(a.max, b.max)});
  return {least, most};
}

Expr seal(ExprNode node) {
  node.size = 1;
  node.depth = 1;
  for (const Expr& arg : node.args) {
    node.size += arg->size;
    node.depth = std::max(node.depth, arg->depth + 1);
  }
  if (node.depth > kMaxDepth || node.size > kMaxSize) {
    fail<CompileError>(
        "an expression has more than {} operations or nests deeper than {}; bind its parts to names, or use "
        "a loop",
        kMaxSize, kMaxDepth);
  }
  add_facts(node);
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

Expr with_bounds(const Expr& e, Bounds bounds) {
  bounds = within_type(bounds, e->type);
  if (bounds.min == e->bounds.min && bounds.max == e->bounds.max) return e;
  ExprNode node = *e.operator->();
  node.bounds = bounds;
  return Expr(std::make_shared<const ExprNode>(std::move(node)));
}

Expr unsimplified(Op op, DType type, std::vector<Expr> args) {
  return seal({.op = op, .type = type, .args = std::move(args)});
}

int compare(const Expr& a, const Expr& b) {
  if (a.operator->() == b.operator->()) return 0;
  if (const int c = order(std::tuple(a->op, a->type, a->bits, a->size, a->args.size()),
                          std::tuple(b->op, b->type, b->bits, b->size, b->args.size()))) {
    return c;
  }
  if (a->buffer != b->buffer) return order(a->buffer->identity, b->buffer->identity);
  for (size_t i = 0; i < a->args.size(); ++i) {
    if (const int c = compare(a->args[i], b->args[i])) return c;
  }
  return order(a->epoch, b->epoch);
}

}  // namespace tilewright::ir
