#include "sim/element_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

#include "ir/placed_tile.h"
#include "sim/machine.h"

namespace tilewright::sim {
namespace {

using Indices = std::vector<int64_t>;

std::string named(std::string_view name, const Indices& indices) {
  return indices.empty() ? std::string(name) : fmt::format("{}[{}]", name, fmt::join(indices, ", "));
}

/// Takes the longest strides first, which is exact unless the axes interleave.
std::optional<Indices> indices_in(const Value& tensor, int64_t offset) {
  if (tensor.shape.empty() && tensor.last > 0) return std::nullopt;
  std::vector<size_t> axes(tensor.shape.size());
  std::iota(axes.begin(), axes.end(), 0);
  std::ranges::sort(axes, std::greater<>(), [&](size_t axis) { return std::abs(tensor.strides[axis]); });
  Indices indices(axes.size(), 0);
  int64_t rest = offset - tensor.first;
  for (const size_t axis : axes) {
    const int64_t stride = tensor.strides[axis];
    if (stride == 0) continue;
    const int64_t steps = std::min(rest / std::abs(stride), tensor.shape[axis] - 1);
    rest -= steps * std::abs(stride);
    indices[axis] = stride > 0 ? steps : tensor.shape[axis] - 1 - steps;
  }
  return rest == 0 ? std::optional(indices) : std::nullopt;
}

std::string describe_global(const Job& job, const Array& array, int64_t address) {
  const int64_t distance = address - reinterpret_cast<intptr_t>(array.data);
  if (const int parameter = array.buffer->parameter; parameter >= 0) {
    const ir::Buffer& declared = job.function.parameters[parameter].tensor;
    const int64_t offset = floor_div(distance, std::max(bytes_of(declared->dtype), 1));
    if (const auto indices = indices_in(job.launch.values[parameter], offset))
      return named(declared->name, *indices);
  }
  return named(array.buffer->name, {floor_div(distance, array.element_bytes)});
}

}  // namespace

std::string describe(const Job& job, const Array& array, int64_t address, int thread) {
  if (array.space == ir::Space::Global) return describe_global(job, array, address);
  const ir::BufferNode& buffer = *array.buffer;
  const int64_t index = floor_div((address - array.offset) * 8, bits_of(buffer.dtype));
  if (index < 0 || index >= buffer.elements()) return named(buffer.name, {index});
  const ir::PlacedTile* const placed = ir::tile_in(job.kernel, &buffer);
  if (placed == nullptr) return named(buffer.name, ir::unravel(index, buffer.extents()));
  return named(buffer.name, ir::element_at(*placed, index, thread).value_or(Indices{index}));
}

}  // namespace tilewright::sim
