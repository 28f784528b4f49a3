#pragma once

#include "passes/context.h"

namespace tilewright::passes {

/// Each thread's share of a placed loop, with its accesses to memory as wide as they can be.
/// Fragments keep their logical indices. `stageable` is from `stageable_parameters`.
ir::Block lower_parallel(const ir::Parallel& loop, const std::set<int>& stageable, SourceLocation where,
                         Context& context);

}  // namespace tilewright::passes
