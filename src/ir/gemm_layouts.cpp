#include "ir/gemm_layouts.h"

#include <algorithm>

namespace tilewright::ir {
namespace {

using layout::Input;
using layout::kReplicated;
using layout::Layout;

int64_t spare_groups(const GemmPlan& plan, int threads) {
  return threads / (plan.instruction->lanes * plan.groups_m * plan.groups_n);
}

Layout transposed(const Layout& layout) { return layout.project(std::array{1, 0}, 2); }

/// `one` is what a single instruction takes of the gemm's A.
Layout tiled_as_a(const Layout& one, const GemmPlan& plan, GemmShape shape, int threads) {
  const arch::Instruction& instruction = *plan.instruction;
  return one.repeat(Input::Register, shape.k / instruction.k, 1)
      .repeat(Input::Register, shape.m / plan.groups_m / instruction.m, 0)
      .repeat(Input::Thread, plan.groups_m, 0)
      .repeat(Input::Thread, plan.groups_n * spare_groups(plan, threads), kReplicated)
      .canonical();
}

Layout tiled_as_b(const Layout& one, const GemmPlan& plan, GemmShape shape, int threads) {
  const arch::Instruction& instruction = *plan.instruction;
  return one.repeat(Input::Register, shape.k / instruction.k, 0)
      .repeat(Input::Register, shape.n / plan.groups_n / instruction.n, 1)
      .repeat(Input::Thread, plan.groups_m, kReplicated)
      .repeat(Input::Thread, plan.groups_n, 1)
      .repeat(Input::Thread, spare_groups(plan, threads), kReplicated)
      .canonical();
}

}  // namespace

GemmShape shape_of(const Gemm& gemm) {
  const int64_t k = gemm.a.extents.end()[gemm.transpose_a ? -2 : -1];
  return {gemm.c.extents.end()[-2], gemm.c.extents.back(), gemm.a_packed ? 2 * k : k};
}

bool runs_exchanged(const arch::Instruction& instruction) {
  const bool down_columns = std::ranges::none_of(instruction.d.digits(), [](const layout::Digit& digit) {
    return digit.input == Input::Register && digit.axis == 1 && digit.extent > 1;
  });
  return down_columns && instruction.m == instruction.n && instruction.b.has_value();
}

std::pair<DType, DType> operand_types(const arch::Instruction& instruction) {
  if (runs_exchanged(instruction)) return {instruction.b_type, instruction.a_type};
  return {instruction.a_type, instruction.b_type};
}

Layout with_k_in_runs(const Layout& operand, int axis) {
  std::vector<layout::Digit> digits = operand.digits();
  int64_t stride = 1;
  for (const Input input : {Input::Register, Input::Thread}) {
    for (layout::Digit& digit : digits) {
      if (digit.input == input && digit.axis == axis)
        digit.stride = std::exchange(stride, stride * digit.extent);
    }
  }
  return Layout(operand.rank(), std::move(digits)).canonical();
}

Layout accumulator_layout(const GemmPlan& plan, GemmShape shape, int threads) {
  const arch::Instruction& instruction = *plan.instruction;
  return (runs_exchanged(instruction) ? transposed(instruction.d) : instruction.d)
      .repeat(Input::Register, shape.n / plan.groups_n / instruction.n, 1)
      .repeat(Input::Register, shape.m / plan.groups_m / instruction.m, 0)
      .repeat(Input::Thread, plan.groups_m, 0)
      .repeat(Input::Thread, plan.groups_n, 1)
      .repeat(Input::Thread, spare_groups(plan, threads), kReplicated)
      .canonical();
}

Layout a_layout(const GemmPlan& plan, GemmShape shape, int threads) {
  const arch::Instruction& one = *plan.instruction;
  return tiled_as_a(runs_exchanged(one) ? transposed(one.b.value()) : one.a, plan, shape, threads);
}

Layout b_layout(const GemmPlan& plan, GemmShape shape, int threads) {
  const arch::Instruction& one = *plan.instruction;
  return tiled_as_b(runs_exchanged(one) ? transposed(one.a) : one.b.value(), plan, shape, threads);
}

Layout a_scale_layout(const GemmPlan& plan, GemmShape shape, int threads) {
  const arch::BlockScales& one = plan.instruction->scales.value();
  return tiled_as_a(runs_exchanged(*plan.instruction) ? transposed(one.b) : one.a, plan, shape, threads);
}

Layout b_scale_layout(const GemmPlan& plan, GemmShape shape, int threads) {
  const arch::BlockScales& one = plan.instruction->scales.value();
  return transposed(
      tiled_as_b(runs_exchanged(*plan.instruction) ? transposed(one.a) : one.b, plan, shape, threads));
}

}  // namespace tilewright::ir
