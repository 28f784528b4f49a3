#pragma once

#include "sim/machine.h"

namespace tilewright::sim {

/// Runs the warp until it blocks or exits. Returns whether it got anywhere.
bool resume(Warp& warp);

}  // namespace tilewright::sim
