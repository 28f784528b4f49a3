#pragma once

#include <vector>

#include "ir/expr.h"

namespace tilewright::ir {

/// The normal form of int32 and int64 arithmetic: a constant plus multiples of distinct atoms. A digit of a
/// mixed-radix number always comes out as (x / a) % b, and adjacent digits join again, so composing a layout
/// with its inverse cancels.
class Linear {
 public:
  struct Term {
    Expr atom;
    int64_t coefficient;
  };

  explicit Linear(DType type, int64_t constant = 0) : type_(type), constant_(constant) {}
  explicit Linear(const Expr& e);

  const std::vector<Term>& terms() const { return terms_; }
  int64_t constant() const { return constant_; }
  /// Unlike an expression's, these may pass the type's limits by a little.
  Bounds bounds() const;

  Linear& add(const Expr& e, int64_t factor = 1);
  /// False once a coefficient or the constant has wrapped. The sum is then right only modulo the type's
  /// width.
  bool is_exact() const { return exact_; }
  Expr build() const;

  /// By a positive constant, rounding toward minus infinity.
  Expr quotient(int64_t divisor) const;
  Expr remainder(int64_t divisor) const;

 private:
  struct Split;

  int64_t multiply_add(int64_t a, int64_t b, int64_t c);
  bool can_reduce_to(const Linear& rest) const;
  void add_atom(const Expr& atom, int64_t coefficient);
  bool join_digits();
  std::optional<Split> split_below(int64_t divisor) const;
  Expr quotient_of_rest(int64_t divisor) const;
  const Expr* sole_atom() const;

  DType type_;
  int64_t constant_ = 0;
  bool exact_ = true;
  std::vector<Term> terms_;
};

}  // namespace tilewright::ir
