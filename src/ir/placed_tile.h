#pragma once

#include "ir/function.h"

// Where a tile's elements are after lowering, and back.
namespace tilewright::ir {

/// Null for a buffer that holds no shared tile or fragment.
const PlacedTile* tile_in(const Kernel& kernel, const BufferNode* storage);

/// Of a shared tile's element, in its storage.
int64_t offset_of(const PlacedTile& placed, const std::vector<int64_t>& element);

/// The element at `index` of a shared tile's storage, or in that slot of `thread`. Absent for padding.
std::optional<std::vector<int64_t>> element_at(const PlacedTile& placed, int64_t index, int64_t thread = 0);

/// Of the shared tile through which threads reach the elements of a fragment that they do not hold.
inline std::string exchange_name(const Buffer& fragment) { return fragment->name + "_exchange"; }

/// The indices of the element that comes at `number` in row-major order.
std::vector<int64_t> unravel(int64_t number, std::span<const int64_t> shape);

}  // namespace tilewright::ir
