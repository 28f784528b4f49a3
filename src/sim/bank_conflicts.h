#pragma once

#include <span>

#include "arch/target.h"

namespace tilewright::sim {

/// The passes beyond the fewest that shared memory needs when each lane in `lanes` accesses `bytes` at its
/// aligned address. Consecutive lanes are served together, as many as would fill the banks once.
int64_t bank_conflict_cycles(const arch::Target& target, std::span<const int64_t> addresses, uint64_t lanes,
                             int bytes);

}  // namespace tilewright::sim
