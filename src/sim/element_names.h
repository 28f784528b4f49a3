#pragma once

#include <string>

#include "sim/code.h"

namespace tilewright::sim {

struct Job;

/// "tile[2, 5]", by the program's own indices, for the element at that byte of shared memory, of the thread's
/// frame, or of the host's memory. A place that holds no element goes by its distance from the buffer's
/// start.
std::string describe(const Job& job, const Array& array, int64_t address, int thread = 0);

}  // namespace tilewright::sim
