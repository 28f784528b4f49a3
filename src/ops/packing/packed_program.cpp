// Packed operands are read through their layouts. These are the inverses of the layouts that the gemm gives
// the fragments, so the compiler finds each lane's slots side by side and loads them 16 bytes at a time.
#include "ops/packing/matmul_programs.h"

#include <utility>

#include "ir/gemm_layouts.h"
#include "ops/matmul_operands.h"
#include "ops/packing/tiling.h"

namespace tilewright::packing {
namespace {

namespace T = lang;

class PackedTensor {
 public:
  PackedTensor(const Plan& plan, Role role, const Expr& batch, const Expr& down, const Expr& across)
      : tiling_(&tiling_of(plan, role)),
        tiles_(T::tensor(std::string(name_of(role)), {batch, down, across, tiling_->elements()},
                         plan.dtype(role))) {}

  const Tiling& tiling() const { return *tiling_; }
  const Expr& batch() const { return tiles_.shape()[0]; }

  /// Element (`row`, `column`) of a tile.
  T::Reference at(const Expr& batch, const Expr& down, const Expr& across, const Expr& row,
                  const Expr& column) const {
    return tiles_.at({batch, down, across, tiling_->layout.position_of(std::vector{row, column}).offset});
  }

  /// A fragment of `rows` by one tile's depth.
  T::Buffer fragment(const std::string& name, int64_t rows) const {
    return T::alloc_fragment(name, {rows, tiling_->columns()}, tiles_.dtype());
  }

  void load_tile(const T::Buffer& fragment, const Expr& batch, const Expr& down, const Expr& across) const {
    T::parallel(fragment.shape(),
                [&](const Expr& i, const Expr& k) { fragment(i, k) = at(batch, down, across, i, k); });
  }

 private:
  const Tiling* tiling_;
  T::Buffer tiles_;
};

/// Sums products whose right factors are [N, K], on the plan's instruction.
class Sum {
 public:
  Sum(const Plan& plan, const ops::MatmulProblem& problem, const std::vector<Expr>& shape,
      GemmWarpPolicy policy)
      : options_{.transpose_b = true,
                 .policy = policy,
                 .clear_accum = problem.promote,
                 .exact = problem.exact},
        promote_(problem.promote),
        total_(T::alloc_fragment("sum", shape, plan.dtype(Role::Acc))),
        part_(promote_ ? T::alloc_fragment("part", shape, total_.dtype()) : total_) {
    const bool needs_fmas = problem.exact && plan.state().instruction->a_type == DType::TFloat32;
    if (!needs_fmas) options_.instruction = plan.instruction();
    T::clear(total_);
  }

  void add(const T::Reference& left, const T::Buffer& right, bool left_is_transposed = false) const {
    T::GemmOptions options = options_;
    options.transpose_a = left_is_transposed;
    T::gemm(left, right, part_, options);
    if (promote_)
      T::parallel(total_.shape(), [&](const Expr& i, const Expr& j) { total_(i, j) += part_(i, j); });
  }

  /// `place` gives where each element goes.
  void store(bool accumulate, const std::function<T::Reference(const Expr&, const Expr&)>& place) const {
    T::parallel(total_.shape(), [&](const Expr& i, const Expr& j) {
      place(i, j) = accumulate ? place(i, j) + total_(i, j) : Expr(total_(i, j));
    });
  }

 private:
  T::GemmOptions options_;
  bool promote_;
  T::Buffer total_;
  T::Buffer part_;
};

}  // namespace

Program packed_matmul_program(const Plan& plan, const ops::MatmulProblem& problem) {
  const arch::Instruction& instruction = *plan.state().instruction;
  const Factors& factors = plan.factors();
  // Where a gemm exchanges its operands, asking for the transposed product undoes that, and acc is stored in
  // the instruction's own order.
  const bool swapped = ir::runs_exchanged(instruction);
  const bool splits_columns = (factors.subgroups_n > 1) != swapped;

  return T::program("packed_matmul", [&] {
    const Expr m = T::dynamic("tiles_m");
    const Expr n = T::dynamic("tiles_n");
    const Expr k = T::dynamic("tiles_k");
    PackedTensor left(plan, Role::Lhs, T::dynamic("lhs_batch"), m, k);
    PackedTensor right(plan, Role::Rhs, T::dynamic("rhs_batch"), n, k);
    const PackedTensor acc(plan, Role::Acc, T::dynamic("batch"), m, n);
    if (swapped) std::swap(left, right);

    const int threads = factors.subgroups_m * factors.subgroups_n * instruction.lanes;
    T::kernel({n, m, acc.batch()}, threads, [&](const Expr& bx, const Expr& by, const Expr& batch) {
      const T::Buffer left_tile = left.fragment("left", left.tiling().rows());
      const T::Buffer right_tile = right.fragment("right", right.tiling().rows());
      const Sum sum(plan, problem, {left.tiling().rows(), right.tiling().rows()},
                    splits_columns ? GemmWarpPolicy::FullCol : GemmWarpPolicy::FullRow);
      T::serial(k, [&](const Expr& step) {
        left.load_tile(left_tile, min(batch, left.batch() - 1), swapped ? bx : by, step);
        right.load_tile(right_tile, min(batch, right.batch() - 1), swapped ? by : bx, step);
        sum.add(left_tile, right_tile);
      });
      sum.store(problem.accumulate, [&](const Expr& i, const Expr& j) {
        return acc.at(batch, by, bx, swapped ? j : i, swapped ? i : j);
      });
    });
  });
}

Program weight_matmul_program(const Plan& plan, const ops::MatmulProblem& problem,
                              const ops::MatmulConfig& config) {
  const Tiling& tiling = tiling_of(plan, Role::Rhs);
  const int64_t depth = tiling.columns();
  const int64_t tiles_per_step = config.block_k / depth;
  const bool flipped = problem.a.order == ops::Order::ColumnMajor;

  return T::program("weight_matmul", [&] {
    const Expr m = T::dynamic("M");
    const Expr n = T::dynamic("N");
    const Expr k = T::dynamic("K");
    const T::Buffer declared = ops::declare("a", problem.a, m, k);
    const T::Buffer a = flipped ? T::transposed(declared) : declared;
    const PackedTensor weight(plan, Role::Rhs, 1, ceildiv(n, tiling.rows()), ceildiv(k, depth));
    const T::Buffer out = ops::declare("out", problem.out, m, n);

    const std::vector<Expr> grid{ceildiv(n, config.block_n), ceildiv(m, config.block_m)};
    T::kernel(grid, config.threads, [&](const Expr& bx, const Expr& by) {
      const Expr row = by * config.block_m;
      const Expr column = bx * config.block_n;
      const T::Buffer staged = T::alloc_shared(
          "staged", {flipped ? config.block_k : config.block_m, flipped ? config.block_m : config.block_k},
          plan.dtype());
      const Sum sum(plan, problem, {config.block_m, config.block_n}, GemmWarpPolicy::FullCol);
      std::vector<T::Buffer> fragments;
      const auto load = [&](int64_t part, const Expr& step) {
        T::parallel(fragments[part].shape(), [&](const Expr& j, const Expr& at) {
          fragments[part](j, at) = weight.at(0, (column + j) / tiling.rows(), step * tiles_per_step + part,
                                             (column + j) % tiling.rows(), at);
        });
      };
      for (int64_t part = 0; part < tiles_per_step; ++part) {
        fragments.push_back(weight.fragment("weight", config.block_n));
        load(part, 0);
      }

      // A fragment is refilled as soon as it is used, so its load has a whole step to arrive.
      T::pipelined(ceildiv(k, config.block_k), config.stages, [&](const Expr& step) {
        T::copy(flipped ? a(step * config.block_k, row) : a(row, step * config.block_k), staged);
        for (int64_t part = 0; part < tiles_per_step; ++part) {
          const T::Subscript rows = T::slice(0, config.block_m);
          const T::Subscript along_k = T::slice(part * depth, depth);
          sum.add(flipped ? staged(along_k, rows) : staged(rows, along_k), fragments[part], flipped);
          load(part, step + 1);
        }
      });
      sum.store(problem.accumulate, [&](const Expr& i, const Expr& j) { return out(row + i, column + j); });
    });
  });
}

}  // namespace tilewright::packing
