#pragma once

#include "sim/memory.h"

// Matrix instructions, and the rules that keep asynchronous ones apart from other uses of their registers.
namespace tilewright::sim {

/// Runs the warp's current operation, or issues it if it is asynchronous.
void mma(Warp& warp);
void fence_mmas(Warp& warp);
void commit_mmas(Warp& warp);
/// False until the rest of the warpgroup has issued the Mmas that this waits for.
bool wait_for_mmas(Warp& warp, int64_t spared);

/// Notes an ordinary access to watched registers. Faults if an Mma in flight owns them.
void touch_registers(Warp& warp, const Array& array, int64_t address, int64_t bytes, Use use);

/// Once the block's warps have all exited, faults if those of one warpgroup did not act together.
void check_warpgroups(const Block& block);

}  // namespace tilewright::sim
