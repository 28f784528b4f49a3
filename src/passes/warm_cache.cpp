#include "passes/warm_cache.h"

#include <algorithm>

#include "passes/clusters.h"
#include "passes/statements.h"
#include "passes/tensor_loads.h"

namespace tilewright::passes {
namespace {

constexpr int64_t kLineBytes = 128;
/// About what memory delivers to a block between one kernel's last load and the next one's first.
constexpr int64_t kWarmedBytes = 128 << 10;
constexpr int64_t kMostSteps = 8;
/// Further readers start in later waves.
constexpr int kMostReaders = 16;

/// Asking twice for a line costs as much as loading it, so a tile's readers divide its rows. Returns this
/// block's place among them, and their count.
std::pair<Expr, Expr> place_among_readers(const ir::Region& source, const ir::Kernel& kernel) {
  for (size_t axis = 0; axis < kernel.grid.size(); ++axis) {
    const Expr& index = kernel.block_indices[axis];
    const bool varies = std::ranges::any_of(source.origin, [&](const Expr& e) { return ir::uses(e, index); });
    if (!varies && kernel.grid[axis]->bounds.max > 1) return {index, cast(kernel.grid[axis], DType::Int32)};
  }
  return {0, 1};
}

ir::Block warm(const ir::Region& source, const Expr& iteration, const Expr& iterations, int64_t steps,
               const Context& context) {
  const int rows = row_axis(source);
  const int64_t per_line = kLineBytes / bytes_of(source.buffer->dtype);
  const int64_t lines = ceil_div(source.extents.back(), per_line);
  const auto [reader, readers] = place_among_readers(source, context.kernel);
  const auto one_line = [&, reader = reader, readers = readers](const Expr& turn) {
    const Expr index = turn * context.threads + ir::hardware_index(ir::Op::ThreadIndex, context.threads);
    const Expr step_index = index / lines % steps;
    const Expr row = index / lines / steps * min(readers, kMostReaders) + reader;
    std::vector<Expr> indices = source.origin;
    for (Expr& e : indices) e = ir::substitute(e, {{iteration, cast(step_index, iteration->type)}});
    indices[rows] = indices[rows] + row;
    indices.back() = indices.back() + index % lines * per_line;
    ir::Block out;
    append_if(out, row < source.extents[rows] && step_index < iterations,
              {sync(ir::SyncKind::PrefetchLine, 0, {source.buffer, std::move(indices)})});
    return out;
  };
  ir::Block out;
  append_if(
      out, reader < kMostReaders,
      repeated("turn", ceil_div(source.extents[rows] * steps * lines, context.threads), one_line, false));
  return out;
}

}  // namespace

ir::Block warm_cache(const std::vector<ir::Copy>& copies, const Expr& iteration, const Expr& iterations,
                     const Context& context) {
  // Whatever is in a tensor may still change.
  const auto is_loaded = [](const Expr& e) { return !ir::uses_in(e).empty(); };
  if (is_loaded(iterations)) return {};
  int64_t bytes = 0;
  for (const ir::Copy& copy : copies)
    bytes += product(copy.source.extents) * bytes_of(copy.source.buffer->dtype);
  const int64_t steps = std::min(ceil_div(kWarmedBytes, bytes), kMostSteps);
  ir::Block out;
  for (const ir::Copy& copy : copies) {
    if (row_axis(copy.source) < 0 || std::ranges::any_of(copy.source.origin, is_loaded)) continue;
    // The rest of a tile that many blocks read is soon in the cache anyway.
    const Expr streamed = is_streamed(copy, iteration, context);
    const Expr wanted = streamed.defined() ? if_then_else(streamed, steps, 1) : Expr(1);
    append(out,
           warm(copy.source, iteration, min(iterations, wanted), streamed.defined() ? steps : 1, context));
  }
  return out;
}

}  // namespace tilewright::passes
