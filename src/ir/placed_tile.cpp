#include "ir/placed_tile.h"

#include <algorithm>

#include "ir/stated_layout.h"
#include "support/diagnostics.h"

namespace tilewright::ir {

const PlacedTile* tile_in(const Kernel& kernel, const BufferNode* storage) {
  const auto found =
      std::ranges::find(kernel.tiles, storage, [](const PlacedTile& placed) { return placed.storage.get(); });
  return found == kernel.tiles.end() ? nullptr : &*found;
}

int64_t offset_of(const PlacedTile& placed, const std::vector<int64_t>& element) {
  if (placed.layout) return placed.layout->position_of(element).offset;
  const StatedLayout& stated = *placed.tile->stated;
  const std::vector<int64_t> shape = placed.tile->extents();
  const size_t leading = element.size() - stated.indices.size();
  int64_t copy = 0;
  for (size_t axis = 0; axis < leading; ++axis) copy = copy * shape[axis] + element[axis];
  Substitution values;
  for (size_t axis = leading; axis < element.size(); ++axis)
    values.emplace_back(stated.indices[axis - leading], constant(element[axis]));
  const std::optional<int64_t> offset = as_integer(substitute(stated.offset, values));
  ensure(offset.has_value(), "a stated layout depends on more than its indices");
  return copy * stated.elements + *offset;
}

std::optional<std::vector<int64_t>> element_at(const PlacedTile& placed, int64_t index, int64_t thread) {
  const std::vector<int64_t> shape = placed.tile->extents();
  if (placed.layout) {
    std::vector<int64_t> element = placed.layout->element_at<int64_t>({index, thread, index});
    if (std::ranges::equal(element, shape, std::less<>())) return element;
    return std::nullopt;
  }
  for (int64_t number = 0; number < product(shape); ++number) {
    std::vector<int64_t> element = unravel(number, shape);
    if (offset_of(placed, element) == index) return element;
  }
  return std::nullopt;
}

std::vector<int64_t> unravel(int64_t number, std::span<const int64_t> shape) {
  std::vector<int64_t> element(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; number /= shape[axis]) element[axis] = number % shape[axis];
  return element;
}

}  // namespace tilewright::ir
