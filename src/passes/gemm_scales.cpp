#include "passes/gemm_scales.h"

#include "passes/statements.h"

namespace tilewright::passes {

Expr GemmScales::at(const Expr& outer, const Expr& depth) const {
  std::vector<Expr> indices = scales_.origin;
  indices.end()[-2] = indices.end()[-2] + outer;
  indices.back() = indices.back() + depth / (k_ / scales_.extents.back());
  return reinterpret(ir::load(scales_.buffer, std::move(indices)), DType::Float8E8M0);
}

Expr GemmScales::applied(const Expr& value, const Expr& outer, const Expr& depth) const {
  return scales_.buffer ? value * at(outer, depth) : value;
}

ir::Parallel GemmScales::applied_to(const ir::Buffer& fragment, bool k_innermost, const Expr& start) const {
  return parallel_loop(fragment->extents(), [&](const std::vector<Expr>& i) -> ir::Block {
    const Expr value = applied(ir::load(fragment, i), i[k_innermost ? 0 : 1], start + i[k_innermost ? 1 : 0]);
    return {{ir::Store{{fragment, i}, cast(value, fragment->dtype)}}};
  });
}

ir::Parallel GemmScales::loaded_into(const ir::Buffer& fragment, int block, const Expr& start) const {
  return parallel_loop(fragment->extents(), [&](const std::vector<Expr>& i) -> ir::Block {
    return {{ir::Store{{fragment, i}, at(i[0], start + i[1] * block)}}};
  });
}

}  // namespace tilewright::passes
