#pragma once

#include "layout/banks.h"
#include "layout/layout.h"

// The swizzle solver. It writes a tile's offsets in binary, as far as the extents have factors of two, and
// XORs the bits that choose a bank with bits above them. That permutes runs within one line of banks, so a
// tile grows no larger, and a warp that fills whole lines stays coalesced.
namespace tilewright::layout {

/// One instruction of a warp on a shared tile.
struct TileAccess {
  BankModel banks;
  /// Of each lane, a power of two. They are consecutive and aligned in a row of the tile.
  int bytes = 0;
  uint64_t lanes = 0;
  /// For each lane, the row-major number of its first element.
  std::vector<int64_t> elements;
  /// How often it runs, compared with the others.
  int64_t weight = 1;
};

struct SwizzleProblem {
  std::vector<int64_t> shape;
  int element_bytes = 0;
  /// Aligned runs of this many bytes of a row must stay together. No access is wider.
  int run_bytes = 0;
  /// Otherwise the last two axes may be stored as panels, a power of two of columns wide.
  bool whole_rows = false;
  std::vector<TileAccess> accesses;
};

Conflicts count_conflicts(const SwizzleProblem& problem, const Layout& layout, const TileAccess& access);

/// Of all the accesses, each times its weight.
int64_t weighted_cycles(const SwizzleProblem& problem, const Layout& layout);

struct Solution {
  Layout layout;
  /// Weighted.
  int64_t cycles = 0;
};

/// The layout with the fewest conflict cycles that a bounded search finds, or `incumbent` if that is
/// no worse. Of equal layouts it prefers longer runs, then whole rows, then fewer XORs.
Solution solve_swizzle(const SwizzleProblem& problem, const Layout& incumbent);

}  // namespace tilewright::layout
