#include "ops/matmul_program.h"

#include "numeric/dot.h"
#include "ops/matmul_operands.h"
#include "tilewright/language.h"

namespace tilewright::ops {

namespace T = lang;

T::Buffer declare(const std::string& name, Matrix matrix, const Expr& rows, const Expr& columns) {
  if (matrix.order == Order::Packed) return T::tensor(name, {rows, columns}, matrix.type);
  const Expr down = matrix.order == Order::ColumnMajor ? Expr(1) : T::dynamic_stride(name + "_row_stride");
  const Expr across = matrix.order == Order::RowMajor ? Expr(1) : T::dynamic_stride(name + "_column_stride");
  return T::tensor(name, {rows, columns}, matrix.type, {down, across});
}

namespace {

/// An operand seen with its contiguous axis last, which is how its tiles are kept.
struct Factor {
  /// `k_last` describes `tensor` as it is declared.
  Factor(const T::Buffer& tensor, Order order, bool k_last)
      : flipped(order == Order::Strided ? !k_last : order == Order::ColumnMajor),
        view(flipped ? T::transposed(tensor) : tensor),
        k_innermost(k_last != flipped) {}

  T::Buffer tile(const std::string& name, int outer, int depth) const {
    return T::alloc_shared(name, {k_innermost ? outer : depth, k_innermost ? depth : outer}, view.dtype());
  }
  T::Reference at(const Expr& outer, const Expr& depth) const {
    return k_innermost ? view(outer, depth) : view(depth, outer);
  }
  /// A tile that holds the scales of `tile(name, outer, depth)`, if there are any.
  std::optional<T::Buffer> scale_tile(const std::string& name, int outer, int depth) const {
    if (!scales) return std::nullopt;
    return T::alloc_shared(name, {outer, depth / numeric::kScaleBlock}, scales->dtype());
  }

  bool flipped;
  T::Buffer view;
  bool k_innermost;
  std::optional<T::Buffer> scales;
};

}  // namespace

DType MatmulProblem::accumulator() const {
  if (!is_float(a.type)) return DType::Int32;
  return a.type == DType::Float64 ? DType::Float64 : DType::Float32;
}

Program matmul_program(const MatmulProblem& problem, const MatmulConfig& config) {
  return T::program("matmul", [&] {
    const Expr m = T::dynamic("M");
    const Expr n = T::dynamic("N");
    const Expr k = T::dynamic("K");
    Factor left(declare("a", problem.a, m, k), problem.a.order, true);
    Factor right(declare("b", problem.b, k, n), problem.b.order, false);
    if (problem.scales) {
      const Expr blocks = ceildiv(k, numeric::kScaleBlock);
      left.scales = declare("a_scale", {DType::Float8E8M0, problem.scales->first}, m, blocks);
      right.scales = declare("b_scale", {DType::Float8E8M0, problem.scales->second}, n, blocks);
    }
    T::Buffer out = declare("out", problem.out, m, n);
    if (problem.swapped() != config.turned) {
      std::swap(left, right);
      out = T::transposed(out);
    }

    const std::vector<Expr> tile{config.block_m, config.block_n};
    T::kernel({ceildiv(out.shape()[1], tile[1]), ceildiv(out.shape()[0], tile[0])}, config.threads,
              [&](const Expr& bx, const Expr& by) {
                const Expr row = by * config.block_m;
                const Expr column = bx * config.block_n;
                const T::Buffer left_tile = left.tile("left", config.block_m, config.block_k);
                const T::Buffer right_tile = right.tile("right", config.block_n, config.block_k);
                const auto left_scales = left.scale_tile("left_scales", config.block_m, config.block_k);
                const auto right_scales = right.scale_tile("right_scales", config.block_n, config.block_k);
                const T::Buffer sum = T::alloc_fragment("sum", tile, problem.accumulator());
                const T::Buffer part =
                    problem.promote ? T::alloc_fragment("part", tile, problem.accumulator()) : sum;

                T::clear(sum);
                T::pipelined(ceildiv(k, config.block_k), config.stages, [&](const Expr& step) {
                  T::copy(left.at(row, step * config.block_k), left_tile);
                  T::copy(right.at(column, step * config.block_k), right_tile);
                  const T::GemmOptions options{.transpose_a = !left.k_innermost,
                                               .transpose_b = right.k_innermost,
                                               .clear_accum = problem.promote,
                                               .exact = problem.exact};
                  if (left_scales && right_scales) {
                    const Expr block = step * (config.block_k / numeric::kScaleBlock);
                    T::copy(left.scales.value()(row, block), *left_scales);
                    T::copy(right.scales.value()(column, block), *right_scales);
                    T::gemm_blockscaled(left_tile, right_tile, part, *left_scales, *right_scales, options);
                  } else {
                    T::gemm(left_tile, right_tile, part, options);
                  }
                  if (problem.promote)
                    T::parallel(tile, [&](const Expr& i, const Expr& j) { sum(i, j) += part(i, j); });
                });

                if (problem.accumulate) {
                  T::parallel(tile,
                              [&](const Expr& i, const Expr& j) { out(row + i, column + j) += sum(i, j); });
                } else {
                  T::copy(sum, out(row, column));
                }
              });
  });
}

}  // namespace tilewright::ops
