#pragma once

#include "emit/thread_dialect.h"

namespace tilewright::emit {

/// Defines a function of a pointer, the values and what a CompareSwap expects, and returns its name.
/// What the vendor has no instruction for is made of narrower atomics, or of a compare-and-swap loop.
std::string atomic_function(AtomicForm form, ThreadDialect& threads, Dialect& dialect, Prelude& prelude);

}  // namespace tilewright::emit
