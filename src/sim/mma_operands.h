#pragma once

#include "sim/machine.h"

// Copies between a matrix instruction's operands, wherever they are, and the dense matrices of a MatrixUnit.
namespace tilewright::sim {

/// `registers` is thread 0's first slot, and each further thread's is `frame_bytes` on.
void gather(const FragmentMap& map, const std::byte* registers, int64_t frame_bytes, std::byte* dense);
void scatter(const FragmentMap& map, const std::byte* dense, std::byte* registers, int64_t frame_bytes);

/// An operand in shared memory, as the canonical layouts of the PTX manual place it. Its rows run along M or
/// N.
struct DescribedMatrix {
  ir::SharedMatrix descriptor;
  int64_t start = 0;
  int rows = 0;
  int k = 0;
  int element_bytes = 0;

  /// Calls `visit(address, row, column)` for each 16 bytes of `count` rows, with its first element. Both
  /// `first` and `count` are multiples of 8.
  template <class F>
  void for_chunks(int first, int count, F&& visit) const {
    const int64_t width = descriptor.swizzle_bytes;
    const int step = 16 / element_bytes;
    for (int row = first; row < first + count; row += descriptor.transposed ? step : 1) {
      for (int column = 0; column < k; column += descriptor.transposed ? 1 : step) {
        // Eight lines of `width` bytes make an atom, and each line runs along the innermost axis.
        const int64_t line = descriptor.transposed ? column : row;
        const int64_t along = int64_t{descriptor.transposed ? row : column} * element_bytes;
        const int64_t address = start + line % 8 * width + line / 8 * descriptor.stride_byte_offset +
                                (along & (width - 1)) +
                                (along >> std::countr_zero<uint64_t>(width)) * descriptor.leading_byte_offset;
        visit(swizzled(address, descriptor.swizzle_bytes), row, column);
      }
    }
  }
};

void gather(const DescribedMatrix& matrix, const std::byte* shared, std::byte* dense);

}  // namespace tilewright::sim
