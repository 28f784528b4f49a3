#pragma once

#include "passes/context.h"

namespace tilewright::passes {

/// The layout in which every thread that holds part of a row holds the row's result.
Layout reduced_layout(const Layout& source, int axis);

/// Within a thread, then between lanes by shuffles, then between warps through shared memory. The order is
/// fixed, so every replica gets the same bits. Source and target are whole fragments, the target in
/// `reduced_layout`. Fragments are indexed by register slot.
ir::Block lower_reduction(const ir::Reduce& reduce, SourceLocation where, Context& context);

}  // namespace tilewright::passes
