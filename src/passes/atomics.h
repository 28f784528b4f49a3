#pragma once

#include "passes/context.h"

namespace tilewright::passes {

/// Whether the order of this and others of its kind changes nothing but rounding.
bool commutes(const ir::Atomic& atomic);

/// Whether it may join its neighbours in one instruction.
bool is_mergeable(const ir::Atomic& atomic);
/// The addition of a Move's registers to its target.
ir::Atomic add_registers(const ir::Move& move);
/// The loop with its additions merged, if it is nothing but one, to consecutive and aligned elements.
std::optional<ir::Block> merge_additions(const ir::For& loop, SourceLocation where, const Context& context);

/// Whether an atomic in the block acquires or releases, so that no access may move across it.
bool orders_memory(const ir::Block& block);

/// Whether blocks may hear from one another through atomics. Each must then be real, and have finished its
/// stores when it says so.
bool signals_other_blocks(const ir::Kernel& kernel);

/// One thread does the atomic for the whole block, and tells the others its result.
ir::Block once_for_the_block(ir::Atomic atomic, SourceLocation where, Context& context);

}  // namespace tilewright::passes
