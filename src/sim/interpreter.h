#pragma once

#include "sim/machine.h"

namespace tilewright::sim {

/// Once the warp's position registers are set.
void run_prologue(Warp& warp);

/// Runs the warp until it blocks or exits. Returns whether it got anywhere.
bool resume(Warp& warp);

}  // namespace tilewright::sim
