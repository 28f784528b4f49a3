#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/function.h"

namespace tilewright::runtime {

/// An integer expression that the host evaluates for each call, as a postfix program. Its variables are
/// slots: every parameter of the function, then every symbol.
struct Formula {
  struct Step {
    ir::Op op{};
    DType type{};
    /// A constant's value, or a variable's slot.
    int64_t value = 0;
  };
  std::vector<Step> steps;
  /// For messages.
  std::string text;

  /// Nothing if it divides by zero, or an int32 or int64 overflows, which device code assumes away.
  std::optional<int64_t> evaluate(std::span<const int64_t> slots) const;
  std::optional<int64_t> constant() const;
  /// Whether it is a * slot + b, with a and b free of the slot.
  bool is_linear_in(int slot) const;
};

/// Throws CompileError, at `where`, if the host cannot evaluate `e`.
Formula make_formula(const Expr& e, const ir::Function& function, SourceLocation where);
std::vector<Formula> make_formulas(const std::vector<Expr>& list, const ir::Function& function,
                                   SourceLocation where);

}  // namespace tilewright::runtime
