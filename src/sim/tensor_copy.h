#pragma once

#include "sim/machine.h"

// TMA: boxes of a tensor, copied to and from shared memory in the background.
namespace tilewright::sim {

/// Starts the warp's current operation in each active lane.
void start_tensor_copy(Warp& warp);

/// Copies the box into `block`, and returns its bytes.
int64_t land_box(const PendingBox& box, Block& block);

void wait_for_stores(Warp& warp, int64_t spared);

}  // namespace tilewright::sim
