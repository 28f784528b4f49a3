#pragma once

#include "passes/context.h"

namespace tilewright::passes {

/// The instructions of a planned gemm, whose register operands are whole fragments in the plan's layouts.
/// Those are indexed by register slot.
ir::Block lower_gemm(const ir::Gemm& gemm, const Context& context);

}  // namespace tilewright::passes
