#pragma once

#include "ir/gemm_layouts.h"
#include "passes/context.h"

namespace tilewright::passes {

using ir::GemmShape;
using ir::operand_types;
using ir::runs_exchanged;
using ir::with_k_in_runs;

/// The widest panel through which an asynchronous instruction can read the region in place, or 0.
/// Each instruction starts at a multiple of `step` along M or N.
int readable_panel(const ir::Region& region, bool k_innermost, int64_t step,
                   const arch::Instruction& instruction);

/// The best way to run the gemm on matrix cores, if there is one.
std::optional<ir::GemmPlan> plan_gemm(const ir::Gemm& gemm, const Context& context);

}  // namespace tilewright::passes
