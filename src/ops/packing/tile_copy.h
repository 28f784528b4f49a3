#pragma once

#include <cstddef>
#include <vector>

#include "layout/layout.h"

namespace tilewright::packing {

/// Copies one tile on the CPU, between its packed form and a row-major box.
///
/// 16 bytes of a packed tile are usually runs from several vectors of the box, whose other runs go to the
/// same places in other vectors. Such a square is transposed in registers. Otherwise runs are copied one by
/// one.
class TileCopy {
 public:
  /// `tile` maps an offset to (row, column). `pitch` is the bytes from one row of the box to the next.
  TileCopy(const layout::Layout& tile, int64_t element_bytes, int64_t pitch);

  void pack(const std::byte* box, std::byte* tile) const { copy_(box, in_box_, tile, in_tile_); }
  void unpack(const std::byte* tile, std::byte* box) const { copy_(tile, in_tile_, box, in_box_); }

  /// In bytes.
  struct Places {
    std::vector<int64_t> squares;
    /// From the start of their square.
    std::vector<int64_t> vectors;
  };
  using Copy = void (*)(const std::byte* source, const Places& from, std::byte* target, const Places& to);

 private:
  Copy copy_ = nullptr;
  Places in_box_;
  Places in_tile_;
};

}  // namespace tilewright::packing
