#pragma once

#include "passes/context.h"

// Copies from global memory straight into a stage of a shared tile, where a warp's lanes land side by side.
// Each move is a group of its own, as the hardware counts them.
namespace tilewright::passes {

constexpr int kDirectCopyBytes = 16;

/// A tile with a leading axis of `count` stages, for `direct_copy` to fill.
ir::Buffer add_direct_stages(const ir::Buffer& tile, int64_t count, Context& context);

/// The fewest moves that any thread starts in order to fill one stage.
int64_t least_direct_moves(const ir::Buffer& staged, const Context& context);

/// `fold_swizzles` completes the moves' sources, once the layout is known.
ir::Stmt direct_copy(const ir::Region& source, const ir::Buffer& staged, const Expr& stage,
                     SourceLocation where, const Context& context);

/// Copies that are in no pipeline also spare the registers, but are waited for at once.
void copy_the_rest_directly(Context& context);

}  // namespace tilewright::passes
