#include <utility>

#include "ir/gemm_layouts.h"
#include "ops/packing/matmul_programs.h"
#include "ops/packing/program_parts.h"

namespace tilewright::packing {
namespace {

namespace T = lang;

T::Buffer load_tile(const PackedTensor& operand, const Expr& batch, const Expr& down, const Expr& across) {
  T::Buffer fragment = T::alloc_fragment("fragment", {operand.tiling().rows(), operand.tiling().columns()},
                                         operand.buffer().dtype());
  const Expr own_batch = min(batch, operand.batch() - 1);
  T::parallel(fragment.shape(), [&](const Expr& i, const Expr& k) {
    fragment(i, k) = operand.at(own_batch, down, across, i, k);
  });
  return fragment;
}

}  // namespace

Program packed_matmul_program(const Plan& plan, const ops::MatmulProblem& problem) {
  const arch::Instruction& instruction = *plan.state().instruction;
  const Factors& factors = plan.factors();
  // Where a gemm exchanges its operands, asking for the transposed product undoes that, and acc is stored in
  // the instruction's own order.
  const bool swapped = ir::runs_exchanged(instruction);
  const bool splits_columns = (factors.subgroups_n > 1) != swapped;
  const T::GemmOptions options{.policy = splits_columns ? GemmWarpPolicy::FullCol : GemmWarpPolicy::FullRow,
                               .instruction = instruction_for(plan, problem)};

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
      const Sum sum(plan, problem, {left.tiling().rows(), right.tiling().rows()});
      T::serial(k, [&](const Expr& step) {
        const T::Buffer left_tile = load_tile(left, batch, swapped ? bx : by, step);
        const T::Buffer right_tile = load_tile(right, batch, swapped ? by : bx, step);
        sum.add(left_tile, right_tile, options);
      });
      sum.store([&](const Expr& i, const Expr& j) {
        return acc.at(batch, by, bx, swapped ? j : i, swapped ? i : j);
      });
    });
  });
}

}  // namespace tilewright::packing
