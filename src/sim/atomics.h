#pragma once

#include "sim/machine.h"

namespace tilewright::sim {

/// Runs the warp's current operation in its active lanes, one after another. Other CPU threads may be
/// updating the same elements.
void atomic(Warp& warp);

}  // namespace tilewright::sim
