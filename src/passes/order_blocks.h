#pragma once

#include <cstdint>

#include "arch/target.h"

namespace tilewright::passes {

/// Rows of blocks to a panel, so that one wave of blocks loads the fewest distinct bytes. A block loads
/// `along_x` that depend on its place along the grid's first axis, and `along_y` on the second.
int64_t ideal_panel(int64_t along_x, int64_t along_y, const arch::Target& target);

}  // namespace tilewright::passes
