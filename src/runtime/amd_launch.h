#pragma once

#include <cstddef>
#include <vector>

#include "runtime/call.h"

// What a launch of AMD code takes, on a GPU or on the CPU.
namespace tilewright::runtime {

/// Every parameter and then every symbol, laid out as the members of a C struct.
std::vector<std::byte> pack_arguments(const Call& call);

/// Throws ArgumentError for a grid with more threads than a dispatch can count.
void check_amd_grids(const Plan& plan, const Call& call);

}  // namespace tilewright::runtime
