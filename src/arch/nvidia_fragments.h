#pragma once

#include <string_view>

#include "layout/layout.h"
#include "numeric/dtype.h"

// What mma.sync and wgmma have in common. Every operand is tiled from one pattern: each four consecutive
// lanes share a row (of B, a column), and each of the four holds a short run of it.
namespace tilewright::arch::nvidia {

/// `rows` is 8 or 16 for a warp and 64 for a warpgroup.
layout::Layout a_fragment(int rows, int k, DType type);
layout::Layout b_fragment(int k, DType type);
layout::Layout d_fragment(int rows, int n);

/// As in an instruction's name, such as "s8".
std::string_view ptx_name(DType type);

}  // namespace tilewright::arch::nvidia
