#pragma once

#include <functional>

#include "support/integers.h"

namespace tilewright {

/// How many processors the calling thread may run on.
int available_processors();

/// Calls `task(index, worker)` for every index below `count`, on up to `workers` threads, the caller's
/// included. Calls with the same `worker` never overlap. If some throw, the exception of the lowest index is
/// rethrown, and higher indices may not have run. No thread outlives the call, so a later fork is safe.
void parallel_for(int64_t count, int workers, const std::function<void(int64_t index, int worker)>& task);

}  // namespace tilewright
