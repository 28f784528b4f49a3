#include <algorithm>
#include <array>

#include "ir/math_functions.h"
#include "passes/passes.h"

namespace tilewright::passes {
namespace {

using ir::Op;

constexpr auto kApproximated = std::to_array<std::string_view>(
    {"exp", "exp2", "exp10", "log", "log2", "log10", "sin", "cos", "tan", "sqrt", "rsqrt"});

Expr fuse(const Expr& sum) {
  const Expr& a = sum->args[0];
  const Expr& b = sum->args[1];
  const bool subtracts = sum->op == Op::Sub;
  if (a->op == Op::Mul) return fma(a->args[0], a->args[1], subtracts ? -b : b);
  return b->op == Op::Mul ? fma(subtracts ? -b->args[0] : b->args[0], b->args[1], a) : sum;
}

Expr approximate(const Expr& e) {
  if (e->type != DType::Float32) return e;
  switch (e->op) {
    case Op::Add:
    case Op::Sub: return fuse(e);
    case Op::Div: return e->args[0] * ir::math("fast_rcp", {e->args[1]});
    case Op::Math: {
      const std::string_view name = ir::math_function(e).name;
      return std::ranges::count(kApproximated, name) != 0 ? ir::math(fmt::format("fast_{}", name), e->args)
                                                          : e;
    }
    default: return e;
  }
}

}  // namespace

void approximate_math(Context& context) {
  if (context.function.fast_math) ir::rewrite(context.kernel.body, approximate);
}

}  // namespace tilewright::passes
