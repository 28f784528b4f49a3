#pragma once

#include "tuning/protocol.h"

// What a worker does with a candidate. Each function throws Error if the candidate fails.
namespace tilewright::tuning {

Kernel compile_entry(const Entry& entry);

/// Times by events, from a cold L2 cache.
Outcome measure_on_gpu(const Run& run, const Snapshot& arguments, Device device);

/// Counts the cycles that the busiest multiprocessor spends issuing matrix and memory instructions, as
/// milliseconds at 1 GHz. It knows nothing of latency, of bandwidth or of scalar arithmetic.
Outcome measure_in_simulator(const Run& run, const Snapshot& arguments);

}  // namespace tilewright::tuning
