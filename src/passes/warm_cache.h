#pragma once

#include "passes/context.h"

namespace tilewright::passes {

/// What a block's consumers run, before anything else, to bring the first iterations of a loop's `copies`
/// into the L2 cache. That cache is coherent, so this need not wait for the stream's previous kernel.
ir::Block warm_cache(const std::vector<ir::Copy>& copies, const Expr& iteration, const Expr& iterations,
                     const Context& context);

}  // namespace tilewright::passes
