#include "ir/evaluate.h"

#include <algorithm>
#include <cmath>

#include "ir/math_functions.h"
#include "numeric/convert.h"
#include "support/diagnostics.h"

namespace tilewright::ir {
namespace {

template <class T>
std::optional<bool> compare(Op op, T a, T b) {
  switch (op) {
    case Op::Less: return a < b;
    case Op::LessEqual: return a <= b;
    case Op::Equal: return a == b;
    case Op::NotEqual: return a != b;
    default: return std::nullopt;
  }
}

uint64_t integer_result(Op op, DType type, uint64_t a, uint64_t b) {
  const bool sign = is_signed(type);
  const auto sa = static_cast<int64_t>(a);
  const auto sb = static_cast<int64_t>(b);
  const bool less = sign ? sa < sb : a < b;
  const uint64_t count = b & (bits_of(type) - 1);
  switch (op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return sign ? floor_div(sa, sb) : a / b;
    case Op::Mod: return sign ? floor_mod(sa, sb) : a % b;
    case Op::Min: return less ? a : b;
    case Op::Max: return less ? b : a;
    case Op::BitAnd:
    case Op::And: return a & b;
    case Op::BitOr:
    case Op::Or: return a | b;
    case Op::BitXor: return a ^ b;
    case Op::Not: return a ^ 1;
    case Op::ShiftLeft: return a << count;
    case Op::ShiftRight: return sign ? sa >> count : a >> count;
    default: internal_error("an integer operation has no definition");
  }
}

double extreme(double a, double b, bool greatest) {
  if (std::isnan(a)) return b;
  if (std::isnan(b)) return a;
  const bool less = a < b || (a == b && std::signbit(a));
  return less != greatest ? a : b;
}

// A double holds more than twice the digits of the narrower types, so rounding twice is harmless, bar for
// Fma.
double float_result(const ExprNode& node, double a, double b, double c) {
  switch (node.op) {
    case Op::Add: return a + b;
    case Op::Sub: return a - b;
    case Op::Mul: return a * b;
    case Op::Div: return a / b;
    case Op::Min: return extreme(a, b, false);
    case Op::Max: return extreme(a, b, true);
    case Op::Fma:
      if (node.type == DType::Float64) return std::fma(a, b, c);
      return std::fma(static_cast<float>(a), static_cast<float>(b), static_cast<float>(c));
    default: internal_error("a float operation has no definition");
  }
}

}  // namespace

uint64_t evaluate(const ExprNode& node, std::span<const uint64_t> operands) {
  const auto operand = [&](size_t i) { return i < operands.size() ? operands[i] : 0; };
  const DType from = node.args.at(0)->type;
  const uint64_t a = operand(0);
  const uint64_t b = operand(1);
  const uint64_t sign_bit = uint64_t{1} << (bits_of(from) - 1);
  switch (node.op) {
    case Op::Checked: return a;
    case Op::Cast: return numeric::convert(a, from, node.type);
    case Op::Reinterpret: return numeric::extend(a, node.type);
    case Op::Select: return a != 0 ? b : operand(2);
    case Op::Math: return math_functions()[node.bits].evaluate(from, a, b, operand(2));
    case Op::Negate: return a ^ sign_bit;
    case Op::Abs: return a & ~sign_bit;
    default: break;
  }
  if (is_float(from)) {
    const double x = numeric::to_double(a, from);
    const double y = numeric::to_double(b, from);
    if (const auto holds = compare(node.op, x, y)) return *holds ? 1 : 0;
    return numeric::from_double(float_result(node, x, y, numeric::to_double(operand(2), from)), from);
  }
  const auto holds = is_signed(from) ? compare(node.op, static_cast<int64_t>(a), static_cast<int64_t>(b))
                                     : compare(node.op, a, b);
  if (holds) return *holds ? 1 : 0;
  return numeric::extend(integer_result(node.op, from, a, b), from);
}

}  // namespace tilewright::ir
