#include <algorithm>
#include <utility>

#include "ir/stated_layout.h"
#include "layout/tiles.h"
#include "passes/passes.h"

namespace tilewright::passes {
namespace {

void explain_limits(const ir::Buffer& tile, Context& context) {
  if (!ir::has_free_layout(tile)) return;
  const ir::StatedLayout& stated = *tile->stated;
  if (context.target.has(arch::Feature::TensorCopy)) {
    context.remark(
        stated.where,
        fmt::format("TMA and wgmma cannot use '{}': its layout is none of their swizzles", tile->name));
  }
  if (const int64_t bytes = stated.run * bytes_of(tile->dtype); bytes < 16) {
    context.remark(stated.where, fmt::format("the layout of '{}' limits accesses to {} bytes at a time",
                                             tile->name, bytes));
  }
}

/// The plain array that holds a tile with a free layout.
ir::Buffer storage_for(const ir::Buffer& tile, Context& context) {
  const std::vector<int64_t> shape = tile->extents();
  const int64_t copies = product(std::span(shape).first(shape.size() - tile->stated->indices.size()));
  const std::array extent{copies * tile->stated->elements};
  ir::Buffer storage = ir::make_buffer(tile->name, tile->dtype, ir::Space::Shared, extent, tile->where);
  context.layouts.emplace(storage, layout::row_major(extent));
  if (context.lifetimes.contains(tile)) context.lifetimes[storage] = context.lifetimes.at(tile);
  if (context.self_ordered.contains(tile)) context.self_ordered.insert(storage);
  context.kernel.tiles.push_back({tile, storage, std::nullopt});
  return storage;
}

Expr offset_in(const ir::Buffer& tile, const std::vector<Expr>& indices) {
  const ir::StatedLayout& stated = *tile->stated;
  const size_t leading = indices.size() - stated.indices.size();
  Expr copy = ir::constant(0);
  for (size_t axis = 0; axis < leading; ++axis) copy = copy * tile->shape[axis] + indices[axis];
  ir::Substitution element;
  for (size_t axis = leading; axis < indices.size(); ++axis)
    element.emplace_back(stated.indices[axis - leading], indices[axis]);
  return copy * stated.elements + ir::substitute(stated.offset, element);
}

}  // namespace

void adopt_stated_layouts(Context& context) {
  for (const ir::Use& use : ir::uses_in(context.kernel.body)) {
    const ir::Buffer& tile = use.buffer;
    if (!tile->stated || context.layouts.contains(tile)) continue;
    context.layouts.emplace(tile, tile->stated->known.value_or(layout::row_major(tile->extents())));
    if (tile->space == ir::Space::Shared) context.panel_bytes[tile] = tile->stated->panel_bytes;
    explain_limits(tile, context);
  }
}

void apply_free_layouts(Context& context) {
  if (std::ranges::none_of(ir::uses_in(context.kernel.body), ir::has_free_layout, &ir::Use::buffer)) return;
  std::map<ir::Buffer, ir::Buffer> storage;
  ir::redirect(context.kernel.body, [&](ir::Buffer& buffer, std::vector<Expr>& indices) {
    if (!ir::has_free_layout(buffer)) return;
    ir::Buffer& array = storage[buffer];
    if (!array) array = storage_for(buffer, context);
    // A direct copy's target is an offset already.
    if (std::ssize(indices) == buffer->rank()) indices = {offset_in(buffer, indices)};
    buffer = array;
  });
}

}  // namespace tilewright::passes
