#pragma once

#include "arch/target.h"
#include "ir/function.h"

namespace tilewright::passes {

/// The threads to run a kernel on. That is twice what it asks for if its accumulators alone would overflow
/// their registers, they would then fit, and nothing in the program could tell.
int threads_for(const ir::Kernel& kernel, const arch::Target& target);

}  // namespace tilewright::passes
