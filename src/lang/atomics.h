#pragma once

#include "lang/builder.h"

namespace tilewright::lang {

struct AtomicUpdate {
  ir::AtomicKind kind{};
  /// Undefined for a Load.
  Expr value;
  ir::MemoryOrder order = ir::MemoryOrder::Relaxed;
  /// For a CompareSwap.
  Expr expected;
};

/// Returns the element's old value, or 0 if it lies outside its tensor. That costs nothing if it goes unused.
Expr atomic(Builder& builder, const ir::Access& element, const AtomicUpdate& update);

/// Adds each of `values` to one of the elements that start at `first`, at once where they are aligned.
void atomic_add_run(Builder& builder, const ir::Access& first, const std::vector<Expr>& values);

}  // namespace tilewright::lang
