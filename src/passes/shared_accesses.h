#pragma once

#include "layout/swizzle.h"
#include "passes/context.h"

namespace tilewright::passes {

/// How thread code uses a shared tile.
struct TileTraffic {
  /// Each access is tried in a few warps and iterations, unless its indices depend on data.
  layout::SwizzleProblem problem;
  /// Of each of the problem's accesses.
  std::vector<SourceLocation> places;
};

/// In order of first use, the shared tiles that may take any layout. That leaves out those with a stated one,
/// and those that anything reaches other than by elements and runs, such as TMA and wgmma.
std::vector<std::pair<ir::Buffer, TileTraffic>> sample_shared_accesses(const ir::Block& code,
                                                                       const Context& context);

/// Before lowering: how gemms will load their operands from the tile into registers. There are no accesses if
/// its layout is stated, or if a gemm also reads it in place.
layout::SwizzleProblem operand_reads(const ir::Buffer& tile, Context& context);

/// Whether the solver's layout gives those reads fewer conflicts than the tile's present one.
bool operands_need_solver(const ir::Buffer& tile, Context& context);

}  // namespace tilewright::passes
