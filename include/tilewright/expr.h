#pragma once

#include <concepts>
#include <cstdint>
#include <memory>

#include "tilewright/dtype.h"

namespace tilewright {

namespace ir {
struct ExprNode;
}

/// An immutable scalar value that the device computes.
///
/// A C++ number converts to an int32 or a float32, and keeps its digits beside a wider type. A float wins
/// over an integer, and the wider type over the narrower. Integer `/` and `%` round toward minus infinity.
class Expr {
 public:
  Expr() = default;
  explicit Expr(std::shared_ptr<const ir::ExprNode> node) : node_(std::move(node)) {}
  template <std::integral T>
  Expr(T value) : Expr(std::same_as<T, bool> ? boolean(value != 0) : integer(value, value > 0)) {}
  Expr(double value);

  DType dtype() const;
  bool defined() const { return node_ != nullptr; }
  const ir::ExprNode* operator->() const { return node_.get(); }

 private:
  static Expr boolean(bool value);
  static Expr integer(std::uint64_t bits, bool positive);

  std::shared_ptr<const ir::ExprNode> node_;
};

Expr operator+(const Expr& a, const Expr& b);
Expr operator-(const Expr& a, const Expr& b);
Expr operator*(const Expr& a, const Expr& b);
Expr operator/(const Expr& a, const Expr& b);
Expr operator%(const Expr& a, const Expr& b);
Expr operator&(const Expr& a, const Expr& b);
Expr operator|(const Expr& a, const Expr& b);
Expr operator^(const Expr& a, const Expr& b);
Expr operator<<(const Expr& a, const Expr& b);
Expr operator>>(const Expr& a, const Expr& b);
Expr operator<(const Expr& a, const Expr& b);
Expr operator<=(const Expr& a, const Expr& b);
Expr operator>(const Expr& a, const Expr& b);
Expr operator>=(const Expr& a, const Expr& b);
Expr operator==(const Expr& a, const Expr& b);
Expr operator!=(const Expr& a, const Expr& b);
/// The device evaluates `b` only where `a` does not decide.
Expr operator&&(const Expr& a, const Expr& b);
Expr operator||(const Expr& a, const Expr& b);
Expr operator-(const Expr& a);
Expr operator~(const Expr& a);
Expr operator!(const Expr& a);

/// Rounds to nearest even. Casts to fp8, and from a float to an integer, saturate.
Expr cast(const Expr& value, DType type);
/// The same bits as another type of the same width.
Expr reinterpret(const Expr& value, DType type);
/// Evaluates only the chosen side, so it can guard a load.
Expr if_then_else(const Expr& condition, const Expr& if_true, const Expr& if_false);
Expr ceildiv(const Expr& a, const Expr& b);
/// `min` and `max` ignore a NaN operand.
Expr min(const Expr& a, const Expr& b);
Expr max(const Expr& a, const Expr& b);
Expr abs(const Expr& a);
/// a * b + c with one rounding. Nothing else is ever fused.
Expr fma(const Expr& a, const Expr& b, const Expr& c);
Expr infinity(DType type);

Expr exp(const Expr& x);
Expr exp2(const Expr& x);
Expr log(const Expr& x);
Expr log2(const Expr& x);
Expr sqrt(const Expr& x);
Expr rsqrt(const Expr& x);
Expr sin(const Expr& x);
Expr cos(const Expr& x);
Expr tanh(const Expr& x);
Expr erf(const Expr& x);
Expr sigmoid(const Expr& x);
Expr floor(const Expr& x);
Expr ceil(const Expr& x);
Expr pow(const Expr& x, const Expr& y);

}  // namespace tilewright
