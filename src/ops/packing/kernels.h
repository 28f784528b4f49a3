#pragma once

#include <functional>
#include <string>

#include "arch/target.h"
#include "tilewright/packing.h"

namespace tilewright::packing {

/// The target that a call compiles for: the one that `options` name, else that of the GPU that runs the
/// tensors where they are, else the plan's.
const arch::Target& target_of_call(const Plan& plan, const ops::MatmulOptions& options, Device tensors);

/// Compiles a program once for each `key`, target, executor and chip.
Kernel cached_kernel(const std::string& key, const arch::Target& target, const ops::MatmulOptions& options,
                     const std::function<Program()>& make, int cluster = 1);

}  // namespace tilewright::packing
