#include "passes/clusters.h"

#include <algorithm>

#include "ir/linear.h"
#include "passes/atomics.h"
#include "passes/shared_loop.h"
#include "passes/tensor_loads.h"

namespace tilewright::passes {
namespace {

using Shape = std::array<int, 3>;

bool uses_axis(const std::vector<Expr>& values, size_t axis, const Context& context) {
  const std::vector<Expr>& indices = context.kernel.block_indices;
  return axis < indices.size() &&
         std::ranges::any_of(values, [&](const Expr& e) { return ir::uses(e, indices[axis]); });
}

/// Whether each value of `index` provably has elements of its own.
bool tells_apart(const Expr& index, const ir::Region& region) {
  for (size_t axis = 0; axis < region.origin.size(); ++axis) {
    const ir::Linear sum(region.origin[axis]);
    if (sum.terms().size() != 1) continue;
    const auto& [atom, stride] = sum.terms().front();
    const Expr& bare = atom->op == ir::Op::Cast ? atom->args[0] : atom;
    if (bare->op == ir::Op::Variable && ir::uses(bare, index) && std::abs(stride) >= region.extents[axis])
      return true;
  }
  return false;
}

int64_t bytes_in(const ir::Copy& copy) {
  return copy.target.buffer->elements() * bytes_of(copy.target.buffer->dtype);
}

/// The longest run of the cluster's axes along which the copy stays the same, and can be shared.
ir::Sharers sharers_in(const Shape& shape, const ir::Copy& copy, const Context& context) {
  const bool is_large = bytes_in(copy) >= kLeastBytesLoadedInTurn;
  ir::Sharers best;
  ir::Sharers run;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape.at(axis) == 1) continue;
    run.blocks *= shape.at(axis);
    if (uses_axis(copy.source.origin, axis, context)) run = {1, run.stride * run.blocks};
    if (run.blocks > best.blocks && (is_large || splits_evenly(copy, run.blocks, context))) best = run;
  }
  return best;
}

bool suits_grid(const Shape& shape, const std::vector<Expr>& control, const Context& context) {
  // Unasked, a padding block must be a small share of its row.
  constexpr int64_t kLeastPaddedRow = 24;
  const Schedule& asked = context.options.schedule;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape.at(axis) == 1) continue;
    if (axis >= context.kernel.grid.size() || uses_axis(control, axis, context)) return false;
    const Expr& size = context.kernel.grid[axis];
    const bool pads_little = ir::is_multiple(size, shape.at(axis)) || size->bounds.min >= kLeastPaddedRow;
    if (size->bounds.max < 2 || (!asked.cluster && !pads_little)) return false;
  }
  return asked.cluster_width.value_or(shape[0]) == shape[0];
}

}  // namespace

bool has_many_waves(const Context& context) {
  double tiles = 1;
  for (const Expr& size : context.kernel.grid) tiles *= static_cast<double>(size->bounds.max);
  return tiles > context.target.multiprocessors;
}

void choose_cluster(const std::vector<ir::Copy>& copies, const std::vector<Expr>& control, Context& context) {
  for (const ir::Copy& copy : copies) {
    for (size_t axis = 0; axis < context.bytes_by_axis.size(); ++axis) {
      if (uses_axis(copy.source.origin, axis, context)) context.bytes_by_axis.at(axis) += bytes_in(copy);
    }
  }
  if (!context.target.has(arch::Feature::Clusters) || signals_other_blocks(context.kernel)) return;
  const int shares = blocks_to_a_tile(context);
  const int blocks =
      context.options.schedule.cluster.value_or(shares == 1 && has_many_waves(context) ? 2 : 1);
  if (blocks * shares > kLargestCluster) return;
  int64_t most_saved = 0;
  for (int x = blocks; x > 0; x /= 2) {
    for (int y = blocks / x; y > 0; y /= 2) {
      const Shape shape{x, y, blocks / x / y};
      if (!suits_grid(shape, control, context)) continue;
      int64_t saved = 0;
      for (const ir::Copy& copy : copies)
        saved += bytes_in(copy) - bytes_in(copy) / sharers_in(shape, copy, context).blocks;
      if (saved <= most_saved) continue;
      most_saved = saved;
      context.cluster_shape = shape;
      context.kernel.cluster = blocks * shares;
    }
  }
}

ir::Sharers sharers_of(const ir::Copy& copy, const Context& context) {
  return sharers_in(context.cluster_shape, copy, context);
}

Expr is_streamed(const ir::Copy& copy, const Expr& iteration, const Context& context) {
  const std::vector<Expr>& origin = copy.source.origin;
  if (std::ranges::none_of(origin, [&](const Expr& e) { return ir::uses(e, iteration); })) return {};
  Expr readers = 1;
  for (size_t axis = 0; axis < context.kernel.grid.size(); ++axis) {
    if (tells_apart(context.kernel.block_indices[axis], copy.source)) continue;
    readers = readers *
              min(ceildiv(context.kernel.grid[axis], context.cluster_shape.at(axis)), kMostStreamReaders + 1);
  }
  const Expr streamed = readers <= kMostStreamReaders;
  return ir::is_constant(streamed, 0) ? Expr() : streamed;
}

}  // namespace tilewright::passes
