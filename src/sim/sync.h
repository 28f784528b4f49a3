#pragma once

#include "sim/machine.h"

namespace tilewright::sim {

/// Runs the warp's current operation, an ir::Sync. False if the warp must wait and then run it again.
bool sync(Warp& warp);

/// Throws KernelError, saying where each of the cluster's warps is stuck.
[[noreturn]] void report_deadlock(const Cluster& cluster);

}  // namespace tilewright::sim
