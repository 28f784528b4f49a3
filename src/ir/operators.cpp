// The language's operators: they bring their operands to one type, then build through the simplifier.
#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "ir/facts.h"
#include "ir/simplify.h"
#include "numeric/convert.h"
#include "support/diagnostics.h"
#include "tilewright/math.h"

namespace tilewright {
namespace {

using ir::Op;

Expr make(Op op, DType type, std::vector<Expr> args) {
  return ir::simplified({.op = op, .type = type, .args = std::move(args)});
}

void require_value(const Expr& e) {
  if (!e.defined()) fail<CompileError>("an empty Expr is used as a value; assign to it first");
}

DType wider(DType a, DType b) {
  if (a == b) return a;
  if (is_float(a) != is_float(b)) return is_float(a) ? a : b;
  if (is_float(a)) return a == DType::Float64 || b == DType::Float64 ? DType::Float64 : DType::Float32;
  if (a == DType::Bool || b == DType::Bool) return a == DType::Bool ? b : a;
  if (bits_of(a) != bits_of(b)) return bits_of(a) > bits_of(b) ? a : b;
  return is_unsigned(a) ? a : b;
}

DType common_type(const Expr& a, const Expr& b) {
  // 0xFF000000 beside a uint32 is a uint32.
  const auto fits_uint32 = [](const Expr& literal, const Expr& other) {
    return literal->literal && literal->type == DType::Int64 && literal->bits <= UINT32_MAX &&
           other.dtype() == DType::UInt32;
  };
  const DType type = wider(a.dtype(), b.dtype());
  return fits_uint32(a, b) || fits_uint32(b, a) ? DType::UInt32 : type;
}

DType arithmetic_type(DType type) {
  if (!is_float(type)) return type == DType::Bool || is_sub_byte(type) ? DType::Int32 : type;
  return bits_of(type) <= 8 || type == DType::TFloat32 ? DType::Float32 : type;
}

Expr arithmetic(Op op, const Expr& a, const Expr& b) {
  const DType type = arithmetic_type(common_type(a, b));
  return make(op, type, {cast(a, type), cast(b, type)});
}

Expr integer_arithmetic(Op op, std::string_view spelling, const Expr& a, const Expr& b) {
  if (is_float(a.dtype()) || is_float(b.dtype())) {
    fail<CompileError>("'{}' takes integers, not {} and {}; cast them first{}", spelling, name_of(a.dtype()),
                       name_of(b.dtype()), op == Op::Mod ? ", or use fmod" : "");
  }
  return arithmetic(op, a, b);
}

void require_divisor(const Expr& a, const Expr& b) {
  if (!is_float(common_type(a, b)) && ir::is_constant(b, 0))
    fail<CompileError>("an integer is divided by zero");
}

Expr comparison(Op op, const Expr& a, const Expr& b) {
  const DType type = arithmetic_type(common_type(a, b));
  return make(op, DType::Bool, {cast(a, type), cast(b, type)});
}

bool both_bool(const Expr& a, const Expr& b) { return a.dtype() == DType::Bool && b.dtype() == DType::Bool; }
Expr truth(const Expr& a) { return cast(a, DType::Bool); }

}  // namespace

Expr::Expr(double value)
    : Expr(ir::seal({.op = Op::Constant,
                     .type = DType::Float64,
                     .bits = std::bit_cast<uint64_t>(value),
                     .literal = true})) {}

Expr Expr::boolean(bool value) { return ir::constant_bits(value ? 1 : 0, DType::Bool); }

Expr Expr::integer(uint64_t bits, bool positive) {
  const auto value = static_cast<int64_t>(bits);
  DType type = value >= INT32_MIN && value <= INT32_MAX ? DType::Int32 : DType::Int64;
  if (positive && value < 0) type = DType::UInt64;
  return ir::seal({.op = Op::Constant, .type = type, .bits = bits, .literal = true});
}

DType Expr::dtype() const {
  require_value(*this);
  return node_->literal && is_float(node_->type) ? DType::Float32 : node_->type;
}

Expr operator+(const Expr& a, const Expr& b) { return arithmetic(Op::Add, a, b); }
Expr operator-(const Expr& a, const Expr& b) { return arithmetic(Op::Sub, a, b); }
Expr operator*(const Expr& a, const Expr& b) { return arithmetic(Op::Mul, a, b); }

Expr operator/(const Expr& a, const Expr& b) {
  require_divisor(a, b);
  return arithmetic(Op::Div, a, b);
}

Expr operator%(const Expr& a, const Expr& b) {
  require_divisor(a, b);
  return integer_arithmetic(Op::Mod, "%", a, b);
}

Expr operator&(const Expr& a, const Expr& b) {
  return both_bool(a, b) ? a && b : integer_arithmetic(Op::BitAnd, "&", a, b);
}
Expr operator|(const Expr& a, const Expr& b) {
  return both_bool(a, b) ? a || b : integer_arithmetic(Op::BitOr, "|", a, b);
}
Expr operator^(const Expr& a, const Expr& b) {
  return both_bool(a, b) ? a != b : integer_arithmetic(Op::BitXor, "^", a, b);
}
Expr operator<<(const Expr& a, const Expr& b) { return integer_arithmetic(Op::ShiftLeft, "<<", a, b); }
Expr operator>>(const Expr& a, const Expr& b) { return integer_arithmetic(Op::ShiftRight, ">>", a, b); }
Expr operator<(const Expr& a, const Expr& b) { return comparison(Op::Less, a, b); }
Expr operator<=(const Expr& a, const Expr& b) { return comparison(Op::LessEqual, a, b); }
Expr operator>(const Expr& a, const Expr& b) { return b < a; }
Expr operator>=(const Expr& a, const Expr& b) { return b <= a; }
Expr operator==(const Expr& a, const Expr& b) { return comparison(Op::Equal, a, b); }
Expr operator!=(const Expr& a, const Expr& b) { return comparison(Op::NotEqual, a, b); }
Expr operator&&(const Expr& a, const Expr& b) { return make(Op::And, DType::Bool, {truth(a), truth(b)}); }
Expr operator||(const Expr& a, const Expr& b) { return make(Op::Or, DType::Bool, {truth(a), truth(b)}); }
Expr operator!(const Expr& a) { return make(Op::Not, DType::Bool, {truth(a)}); }

Expr operator-(const Expr& a) {
  const DType type = arithmetic_type(a.dtype());
  if (!is_float(type)) return ir::constant(0, type) - a;
  return a->literal ? Expr(-std::bit_cast<double>(a->bits)) : make(Op::Negate, type, {cast(a, type)});
}

Expr operator~(const Expr& a) {
  if (a.dtype() == DType::Bool) return !a;
  return integer_arithmetic(Op::BitXor, "~", a, ir::constant(-1, a.dtype()));
}

Expr cast(const Expr& value, DType type) {
  require_value(value);
  if (bits_of(type) == 6)
    fail<CompileError>("{} is only an operand of matrix instructions, not a value", name_of(type));
  return make(Op::Cast, type, {value});
}

Expr reinterpret(const Expr& value, DType type) {
  if (bits_of(value.dtype()) != bits_of(type) || type == DType::Bool) {
    fail<CompileError>("cannot reinterpret {} as {}: both must be numbers of one width; use a cast",
                       name_of(value.dtype()), name_of(type));
  }
  return make(Op::Reinterpret, type, {ir::settle(value)});
}

Expr if_then_else(const Expr& condition, const Expr& if_true, const Expr& if_false) {
  const DType type = common_type(if_true, if_false);
  return make(Op::Select, type, {truth(condition), cast(if_true, type), cast(if_false, type)});
}

Expr ceildiv(const Expr& a, const Expr& b) {
  require_divisor(a, b);
  const DType type = arithmetic_type(common_type(a, b));
  if (is_float(type)) fail<CompileError>("ceildiv takes integers, not {}; use ceil(a / b)", name_of(type));
  if (is_unsigned(type)) return a / b + cast(a % b != 0, type);
  const Expr dividend = cast(a, type);
  const Expr divisor = cast(b, type);
  if (divisor->bounds.min <= 0) return -(-dividend / divisor);
  const ir::Bounds top = dividend->bounds + divisor->bounds;
  // Adding the divisor could overflow for a size near the type's limit.
  return top.max < ir::bounds_of(type).max ? (dividend + divisor - 1) / divisor
                                           : dividend / divisor + cast(dividend % divisor != 0, type);
}

Expr min(const Expr& a, const Expr& b) { return arithmetic(Op::Min, a, b); }
Expr max(const Expr& a, const Expr& b) { return arithmetic(Op::Max, a, b); }

Expr abs(const Expr& a) {
  const DType type = arithmetic_type(a.dtype());
  if (is_float(type)) return make(Op::Abs, type, {cast(a, type)});
  return is_signed(type) ? max(a, -a) : a;
}

Expr fma(const Expr& a, const Expr& b, const Expr& c) {
  DType type = wider(common_type(a, b), c.dtype());
  if (!is_float(type)) return a * b + c;
  // Rounding to float32 and then to a narrow type would round twice, so the result stays float32.
  if (is_narrow_float(type)) type = DType::Float32;
  return make(Op::Fma, type, {cast(a, type), cast(b, type), cast(c, type)});
}

Expr infinity(DType type) {
  if (!is_float(type) || info_of(type).specials != Specials::Ieee) {
    fail<CompileError>("{} has no infinity; use a float type such as float32", name_of(type));
  }
  const DTypeInfo& info = info_of(type);
  const uint64_t exponent = (uint64_t{1} << info.exponent_bits) - 1;
  return ir::constant_bits(exponent << (info.bits - 1 - info.exponent_bits), type);
}

Expr math(std::string_view name, const std::vector<Expr>& operands) { return ir::math(name, operands); }

Expr exp(const Expr& x) { return ir::math("exp", {x}); }
Expr exp2(const Expr& x) { return ir::math("exp2", {x}); }
Expr log(const Expr& x) { return ir::math("log", {x}); }
Expr log2(const Expr& x) { return ir::math("log2", {x}); }
Expr sqrt(const Expr& x) { return ir::math("sqrt", {x}); }
Expr rsqrt(const Expr& x) { return ir::math("rsqrt", {x}); }
Expr sin(const Expr& x) { return ir::math("sin", {x}); }
Expr cos(const Expr& x) { return ir::math("cos", {x}); }
Expr tanh(const Expr& x) { return ir::math("tanh", {x}); }
Expr erf(const Expr& x) { return ir::math("erf", {x}); }
Expr floor(const Expr& x) { return ir::math("floor", {x}); }
Expr ceil(const Expr& x) { return ir::math("ceil", {x}); }
Expr pow(const Expr& x, const Expr& y) { return ir::math("pow", {x, y}); }

Expr sigmoid(const Expr& x) {
  const Expr result = 1.0 / (1.0 + exp(-(x * 1.0)));
  return is_float(x.dtype()) ? cast(result, arithmetic_type(x.dtype())) : result;
}

}  // namespace tilewright
