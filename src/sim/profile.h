#pragma once

#include "sim/machine.h"

namespace tilewright::sim {

/// Adds what one worker counted to `profile`.
void add_counts(const Job& job, const Counters& counters, Profile& profile);

}  // namespace tilewright::sim
