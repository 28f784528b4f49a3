#pragma once

#include <utility>

#include "tilewright/program.h"

namespace tilewright::lang {

/// How many warps go along M and along N of a result, so that each has whole tiles. Throws ArgumentError if
/// they cannot.
std::pair<int, int> warp_partition(GemmWarpPolicy policy, int m, int n, int warps);

}  // namespace tilewright::lang
