#include "passes/order_blocks.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "passes/atomics.h"
#include "passes/passes.h"
#include "passes/streamed_tiles.h"

namespace tilewright::passes {
namespace {

using ir::Op;

int64_t default_panel(const Context& context) {
  const auto [along_x, along_y] = context.bytes_by_axis;
  // A block may be waiting for one that comes before it in the grid.
  if (along_x == 0 || along_y == 0 || signals_other_blocks(context.kernel)) return 0;
  return ideal_panel(along_x, along_y, context.target);
}

/// Whether the producer's trip counts, as in a triangular problem, vary along the grid's first axis. Counts
/// that are read from a tensor have no known slope, and their program chose the order of its tiles.
bool has_uneven_rows(const Context& context) {
  bool found = false;
  ir::walk(context.producer, [&](const ir::Stmt& stmt) {
    const auto* loop = stmt.as<ir::For>();
    found = found || (loop != nullptr && ir::uses(loop->extent, context.kernel.block_indices[0]) &&
                      ir::uses_in(loop->extent).empty());
  });
  return found;
}

class Orderer {
 public:
  explicit Orderer(Context& context) : context_(context), kernel_(context.kernel) {}

  void run() {
    constexpr int64_t kMaxUpperAxis = 65535;
    const int64_t panel =
        kernel_.grid.size() < 2 ? 0 : (kernel_.panel != 0 ? kernel_.panel : default_panel(context_));
    const bool too_tall = std::any_of(kernel_.grid.begin() + 1, kernel_.grid.end(),
                                      [](const Expr& size) { return size->bounds.max > kMaxUpperAxis; });
    if (panel != 0 || too_tall || kernel_.persistent || kernel_.cluster > 1) {
      flatten(panel);
      return;
    }
    for (int axis = 0; axis < std::ssize(kernel_.grid); ++axis) {
      const Expr& index = kernel_.block_indices[axis];
      bind(index, ir::hardware_index(Op::BlockIndex, index->bounds.max + 1, axis));
    }
  }

 private:
  bool streams() const { return context_.shared_loop && context_.shared_loop->stream; }

  void bind(const Expr& variable, const Expr& value) {
    context_.tile_bindings.push_back({ir::Let{variable, value}});
  }

  /// Nothing runs unless every size is positive, so the device may assume it.
  Expr named(std::string name, const Expr& value, int64_t least) {
    if (value->op == Op::Constant) return cast(max(value, least), DType::Int32);
    Expr variable = ir::variable(std::move(name), DType::Int32, {least, std::max(value->bounds.max, least)});
    bind(variable, cast(value, DType::Int32));
    return variable;
  }

  /// Launches one row of clusters, and finds each one's place in the program's grid.
  void flatten(int64_t panel) {
    const int cluster = kernel_.cluster;
    std::vector<Expr> counts = kernel_.grid;
    for (size_t axis = 0; axis < counts.size(); ++axis)
      counts[axis] = ceildiv(counts[axis], context_.cluster_shape.at(axis));
    Expr total = ir::constant(1, DType::Int64);
    for (const Expr& count : counts) total = total * max(count, 0);

    // A persistent block evens out its work by taking tiles in pairs, one from each end of a row.
    const bool paired = kernel_.persistent && !streams() && panel == 0 && has_uneven_rows(context_) &&
                        !signals_other_blocks(kernel_);
    const Expr tile = named("tile", own_tile(cast(total, DType::Int32), paired), 0);
    for (Expr& count : counts) count = named("count", count, 1);
    std::vector<Expr> place = locate(tile, counts, panel);
    if (paired) {
      const Expr turn = named("turn", place[0], 0);
      place[0] = if_then_else(turn % 2 == 0, counts[0] - 1 - turn / 2, turn / 2);
    }
    spread_clusters(place);
    kernel_.grid = {(streams() ? streaming_clusters(total, context_) : total) * cluster};
  }

  /// Binds the block's indices, given its cluster's.
  void spread_clusters(const std::vector<Expr>& place) {
    Expr rank = ir::hardware_index(Op::ClusterRank, kernel_.cluster);
    Expr inside = true;
    for (size_t axis = 0; axis < place.size(); ++axis) {
      const int blocks = context_.cluster_shape.at(axis);
      Expr index = place[axis] * blocks + rank % blocks;
      rank = rank / blocks;
      if (const Expr size = cast(kernel_.grid[axis], DType::Int32); !ir::is_multiple(size, blocks)) {
        inside = inside && index < size;
        index = min(index, size - 1);
      }
      bind(kernel_.block_indices[axis], index);
    }
    if (blocks_to_a_tile(context_) > 1) bind(context_.shared_loop->share, rank);
    if (inside->op == Op::Constant) return;
    context_.block_is_real = ir::variable("is_real", DType::Bool);
    bind(context_.block_is_real, inside);
  }

  Expr own_tile(const Expr& total, bool paired) {
    Expr own = ir::hardware_index(Op::BlockIndex, INT32_MAX) / kernel_.cluster;
    if (!kernel_.persistent) return own;
    const Expr stride = max(ir::hardware_index(Op::GridSize, INT32_MAX) / kernel_.cluster, 1);
    if (streams()) return stream_tiles(total, own, stride, context_);
    const Expr round = ir::index_variable("round", INT32_MAX);
    if (!paired) {
      context_.tile_loop = ir::For{round, max(total - own - 1, 0) / stride + 1};
      return own + round * stride;
    }
    const Expr alone = total <= stride;
    const Expr pairs = total / 2;
    const Expr has_odd_one = cast(total % 2 == 1 && pairs % stride == own, DType::Int32);
    const Expr rounds = (pairs / stride + cast(own < pairs % stride, DType::Int32)) * 2 + has_odd_one;
    context_.tile_loop = ir::For{round, cast(if_then_else(alone, 1, rounds), DType::Int32)};
    return if_then_else(alone, own, (own + round / 2 * stride) * 2 + round % 2);
  }

  std::vector<Expr> locate(const Expr& tile, const std::vector<Expr>& counts, int64_t panel) {
    if (counts.size() == 1) return {tile};
    const Expr plane = named("plane", counts[0] * counts[1], 1);
    const Expr within = counts.size() == 2 ? tile : tile % plane;
    std::vector<Expr> place{within % counts[0], within / counts[0]};
    if (panel != 0) {
      const int across = kernel_.panel_order == PanelOrder::Row ? 1 : 0;
      panel = ceil_div(panel, context_.cluster_shape.at(across));
      const Expr& length = counts[1 - across];
      const Expr full = named("panel_tiles", min(counts[across], panel) * length, 1);
      const Expr start = named("panel_start", within / full * panel, 0);
      const Expr rest = named("in_panel", within % full, 0);
      const bool all_full = ir::is_multiple(counts[across], panel);
      const Expr width = all_full ? Expr(panel) : named("panel_width", min(counts[across] - start, panel), 1);
      place[across] = start + rest % width;
      place[1 - across] = rest / width;
    }
    if (counts.size() == 3) place.push_back(tile / plane);
    return place;
  }

  Context& context_;
  ir::Kernel& kernel_;
};

}  // namespace

int64_t ideal_panel(int64_t along_x, int64_t along_y, const arch::Target& target) {
  const double ideal =
      std::sqrt(static_cast<double>(target.multiprocessors * along_x) / static_cast<double>(along_y));
  return int64_t{1} << std::lround(std::log2(std::max(ideal, 1.0)));
}

void order_blocks(Context& context) { Orderer(context).run(); }

}  // namespace tilewright::passes
