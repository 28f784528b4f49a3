#pragma once

#include "passes/context.h"

namespace tilewright::passes {

struct GemmShape {
  int64_t m;
  int64_t n;
  int64_t k;
};
GemmShape shape_of(const ir::Gemm& gemm);

/// Whether the instruction is issued with its operands exchanged, computing the transposed product. Where a
/// lane's results run down a column, that makes them run along a row, as memory and the next gemm want them.
bool runs_exchanged(const arch::Instruction& instruction);

/// The types that the instruction takes for the gemm's A and B.
std::pair<DType, DType> operand_types(const arch::Instruction& instruction);

/// The layout with K, which is `axis`, renumbered so that each thread's registers hold one run of it. A
/// product is the same as long as both operands are renumbered alike.
Layout with_k_in_runs(const Layout& operand, int axis);

/// The layouts that a plan gives whole operands: each group of lanes holds one rectangle of the accumulator,
/// and groups beyond the plan's replicate.
Layout accumulator_layout(const ir::GemmPlan& plan, GemmShape shape, int threads);
Layout a_layout(const ir::GemmPlan& plan, GemmShape shape, int threads);
Layout b_layout(const ir::GemmPlan& plan, GemmShape shape, int threads);

/// The widest panel through which an asynchronous instruction can read the region in place, or 0.
/// Each instruction starts at a multiple of `step` along M or N.
int readable_panel(const ir::Region& region, bool k_innermost, int64_t step,
                   const arch::Instruction& instruction);

/// The best way to run the gemm on matrix cores, if there is one.
std::optional<ir::GemmPlan> plan_gemm(const ir::Gemm& gemm, const Context& context);

}  // namespace tilewright::passes
