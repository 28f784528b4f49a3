#pragma once

#include "layout/layout.h"
#include "tilewright/kernel.h"

namespace tilewright::packing {

/// A copy between plain matrices [batch, rows, columns] and their tiles [batch, tiles, tiles, elements].
/// It passes through a buffer that holds a box of the matrix, so that both sides are walked in their order.
struct Relayout {
  /// Offset in a tile -> (row, column).
  layout::Layout tile;
  /// An unsigned integer as wide as the elements, so that bits pass unchanged.
  DType bits{};
  bool packs = true;
  /// The tiles are numbered by column and then by row, rather than by row and then by column.
  bool columns_first = false;
  /// The elements of a row are adjacent.
  bool dense_rows = true;
};

/// On every processor. Both tensors have their strides spelled out, and neither is empty.
void relayout_on_host(const Relayout& relayout, const TensorView& plain, const TensorView& tiles);

/// Takes the plain matrices and then the tiles.
Program relayout_program(const Relayout& relayout);

}  // namespace tilewright::packing
