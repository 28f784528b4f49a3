#pragma once

#include <span>

#include "arch/target.h"
#include "layout/banks.h"

namespace tilewright::arch {

/// For an access of `bytes` a lane.
layout::BankModel bank_model(const Target& target, SharedAccess access, int bytes);

/// The passes beyond the fewest that shared memory needs when each lane in the mask `lanes` accesses `bytes`
/// (at most 16) at its address.
int64_t bank_conflict_cycles(const Target& target, SharedAccess access, std::span<const int64_t> addresses,
                             uint64_t lanes, int bytes);

}  // namespace tilewright::arch
