#pragma once

#include "arch/target.h"
#include "runtime/call.h"
#include "sim/simulator.h"

namespace tilewright::runtime {

/// Runs a call on host tensors. `settings` gives the chip and what to count or check; the plan gives the
/// rest.
void simulate(const Plan& plan, const ir::Function& lowered, const arch::Target& target, const Call& call,
              sim::Launch settings);

}  // namespace tilewright::runtime
