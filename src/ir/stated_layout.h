#pragma once

#include <optional>
#include <vector>

#include "ir/expr.h"
#include "layout/layout.h"

namespace tilewright::ir {

/// The layout that a program gave a shared tile or a fragment. The builder has checked it at every element.
struct StatedLayout {
  SourceLocation where;
  /// Set for every fragment, and for a shared tile that is row-major or has one of the compiler's swizzles.
  std::optional<layout::Layout> known;
  /// The width of that swizzle's panels, or 0.
  int panel_bytes = 0;

  // For any other shared tile.
  /// `offset` is in terms of these, which index the tile's last axes. Axes before them count whole tiles.
  std::vector<Expr> indices;
  Expr offset;
  /// Of one tile, padding included.
  int64_t elements = 0;
  /// Aligned runs of this many elements of a row stay consecutive and aligned.
  int64_t run = 1;
};

/// Whether only an index expression describes where the tile's elements are.
inline bool has_free_layout(const Buffer& tile) { return tile->stated && !tile->stated->known; }

}  // namespace tilewright::ir
