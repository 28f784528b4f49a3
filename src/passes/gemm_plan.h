#pragma once

#include "passes/context.h"

namespace tilewright::passes {

struct GemmShape {
  int64_t m;
  int64_t n;
  int64_t k;
};
GemmShape shape_of(const ir::Gemm& gemm);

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
