#pragma once

#include "ir/expr.h"

namespace tilewright::ir {

/// The axis along which a tensor or a shared tile of 4-bit elements keeps two in a byte: its contiguous one.
/// -1 if it has none.
inline int packed_axis(const BufferNode& buffer) {
  int axis = buffer.rank() - 1;
  while (buffer.space == Space::Global && axis >= 0 && !is_constant(buffer.strides[axis], 1)) --axis;
  return axis;
}

}  // namespace tilewright::ir
