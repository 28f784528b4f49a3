#pragma once

#include "sim/machine.h"

// Each function runs the warp's current operation in its active lanes.
namespace tilewright::sim {

/// Faults unless the lanes that `mask` names are just those that are active, in each group of 32 that has
/// any.
void require_named_lanes(const Warp& warp, Register mask, std::string_view what);

void warp_operation(Warp& warp);
void print_line(const Warp& warp);
void check_assertion(const Warp& warp);

}  // namespace tilewright::sim
