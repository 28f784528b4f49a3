#include "ir/reductions.h"

#include <limits>

#include "ir/facts.h"

namespace tilewright::ir {

bool takes_magnitude(Reduction kind) { return kind == Reduction::AbsSum || kind == Reduction::AbsMax; }

bool is_bitwise(Reduction kind) {
  return kind == Reduction::BitAnd || kind == Reduction::BitOr || kind == Reduction::BitXor;
}

Expr identity_of(Reduction kind, DType type, bool propagate_nan) {
  if (kind == Reduction::BitAnd) return cast(-1, type);
  if (kind == Reduction::Sum || kind == Reduction::AbsSum || is_bitwise(kind)) return constant(0, type);
  const bool least = kind != Reduction::Min;
  // `max` ignores NaN, so a row of nothing else gives NaN; propagation starts from an infinity instead.
  if (is_float(type) && !propagate_nan) return cast(std::numeric_limits<double>::quiet_NaN(), type);
  if (is_float(type)) return least ? -infinity(type) : infinity(type);
  if (is_unsigned(type)) return constant(least ? 0 : -1, type);
  return constant(least ? bounds_of(type).min : bounds_of(type).max, type);
}

Expr combine(Reduction kind, const Expr& a, const Expr& b, bool propagate_nan) {
  switch (kind) {
    case Reduction::Sum:
    case Reduction::AbsSum: return a + b;
    case Reduction::BitAnd: return a & b;
    case Reduction::BitOr: return a | b;
    case Reduction::BitXor: return a ^ b;
    default: break;
  }
  const Expr extreme = kind == Reduction::Min ? min(a, b) : max(a, b);
  // NOLINTNEXTLINE(misc-redundant-expression): only a NaN differs from itself.
  const Expr has_nan = a != a || b != b;
  return propagate_nan && is_float(extreme->type) ? if_then_else(has_nan, a + b, extreme) : extreme;
}

DType working_type(DType source, DType target) {
  const DType type = (variable("", source) + variable("", target))->type;
  if (is_narrow_float(type)) return DType::Float32;
  return bits_of(type) < 32 ? DType::Int32 : type;
}

}  // namespace tilewright::ir
