#include "passes/tensor_loads.h"

#include "ir/coordinates.h"
#include "ir/stated_layout.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

constexpr int64_t kMaxBoxExtent = 256;
constexpr int64_t kSharedAlignment = 128;

/// A tile as a grid of boxes, each contiguous in shared memory.
struct Boxes {
  int64_t tile_rows = 0;
  int64_t tile_columns = 0;
  /// 0 if there is no way.
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t down() const { return tile_rows / rows; }
  int64_t count() const { return down() * (tile_columns / columns); }
};

/// The fewest boxes whose number `shares` divides.
Boxes boxes_of(const ir::Region& target, int64_t shares, const Context& context) {
  const ir::Buffer& tile = target.buffer;
  const int64_t element = bytes_of(tile->dtype);
  const int swizzle = context.swizzle_of(tile);
  const int64_t width = target.extents.back();
  const int64_t matrix_rows = target.extents.size() < 2 ? 1 : target.extents.end()[-2];
  Boxes boxes{product(target.extents) / width, width, 0, swizzle != 0 ? swizzle / element : width};
  if (boxes.columns > kMaxBoxExtent || boxes.columns * element % 16 != 0) return boxes;
  for (boxes.rows = std::min(matrix_rows, kMaxBoxExtent); boxes.rows > 0; --boxes.rows) {
    const bool aligned =
        swizzle != 0 ? boxes.rows % 8 == 0 : boxes.rows * boxes.columns * element % kSharedAlignment == 0;
    if (aligned && matrix_rows % boxes.rows == 0 && boxes.count() % shares == 0) break;
  }
  return boxes;
}

/// Whether the region's boxes start where the tile's swizzle pattern does, or else on whole, aligned rows.
bool starts_at_a_box(const ir::Region& target, const Context& context) {
  const ir::Buffer& tile = target.buffer;
  const int64_t element = bytes_of(tile->dtype);
  if (const int64_t panel = context.swizzle_of(tile) / element; panel != 0) {
    return target.extents.back() % panel == 0 && ir::is_multiple(target.origin.back(), panel) &&
           ir::is_multiple(target.origin.end()[-2], 8);
  }
  const bool whole_rows =
      target.extents.back() == tile->extents().back() || product(target.extents) == target.extents.back();
  return whole_rows &&
         ir::is_multiple(ir::flat_index(target.origin, tile->shape) * element, kSharedAlignment);
}

/// The indices of an element of the region, whose rows are counted through all its leading axes.
std::vector<Expr> element_of(const ir::Region& region, Expr row, const Expr& column) {
  std::vector<Expr> indices = region.origin;
  indices.back() = indices.back() + column;
  for (size_t axis = indices.size() - 1; axis-- > 0; row = row / region.extents[axis])
    indices[axis] = indices[axis] + row % region.extents[axis];
  return indices;
}

}  // namespace

int row_axis(const ir::Region& source) {
  for (int axis = source.buffer->rank() - 2; axis >= 0; --axis) {
    if (source.extents[axis] != 1) return axis;
  }
  return -1;
}

std::string tensor_load_obstacle(const ir::Copy& copy, const Context& context) {
  const auto& [source, target] = copy;
  const std::vector<int64_t>& shape = target.extents;
  if (ir::has_free_layout(target.buffer)) return "its layout is none of TMA's swizzles";
  if (!context.is_mappable(source.buffer)) {
    return fmt::format("'{}' needs contiguous rows aligned to 16 bytes, and at most 5 axes",
                       source.buffer->name);
  }
  const int64_t matrix = shape.size() < 2 ? product(shape) : shape.back() * shape.end()[-2];
  // Each of several matrices must start where a box may.
  const bool whole_matrices = matrix == product(shape) || (shape.end()[-2] % 8 == 0 && is_whole(target));
  if (source.extents.back() != shape.back() || !whole_matrices || boxes_of(target, 1, context).rows == 0) {
    return "the tile is not a matrix with rows of whole 16-byte chunks";
  }
  if (!starts_at_a_box(target, context))
    return "its part of the tile must start at a multiple of 8 rows and 32 bytes";
  if (!ir::is_multiple(source.origin.back(), 16 / bytes_of(source.buffer->dtype))) {
    return "its first column may not be aligned to 16 bytes";
  }
  return "";
}

bool reads_into_registers(const ir::Stmt& stmt, const ir::Buffer& tile) {
  const auto* gemm = stmt.as<ir::Gemm>();
  return (gemm == nullptr || !gemm->plan.instruction->asynchronous) && ir::reads(ir::direct_uses(stmt), tile);
}

bool splits_evenly(const ir::Copy& copy, int blocks, const Context& context) {
  return boxes_of(copy.target, blocks, context).rows != 0;
}

ir::Block tensor_loads(const ir::Copy& copy, const ir::Access& barrier, const LoadManner& manner,
                       Context& context) {
  const ir::Sharers sharers = manner.sharers;
  const LoadedPart& part = manner.part;
  const ir::Region& source = copy.source;
  const int shares = splits_evenly(copy, sharers.blocks, context) ? sharers.blocks : 1;
  const Boxes boxes = boxes_of(copy.target, shares, context);
  const int rows = row_axis(source);
  std::vector<int64_t> box(source.extents.size(), 1);
  box.back() = boxes.columns;
  if (rows >= 0) box[rows] = boxes.rows;
  const int swizzle = context.swizzle_of(copy.target.buffer);

  const int64_t own = boxes.count() / shares;
  const Expr rank = ir::hardware_index(ir::Op::ClusterRank, context.kernel.cluster);
  const Expr sharer = rank / sharers.stride % sharers.blocks;
  const Expr first = sharer % shares * own;
  ir::Block all = repeated("box", own, [&](const Expr& index) -> ir::Block {
    const Expr row = (first + index) % boxes.down() * boxes.rows;
    const Expr column = (first + index) / boxes.down() * boxes.columns;
    std::vector<Expr> origin = element_of(source, row, column);
    // A coordinate beyond int32 is outside the tensor, and must stay so.
    for (Expr& e : origin) {
      if (e->type != DType::Int32) e = cast(min(max(e, INT32_MIN / 2), INT32_MAX / 16 * 16), DType::Int32);
    }
    const std::vector<Expr> place = element_of(copy.target, row, column);
    const auto load = [&](int short_axis) -> ir::Block {
      return {{ir::TensorCopy{context.tensor_map(source.buffer, box, swizzle, short_axis),
                              {origin.rbegin(), origin.rend()},
                              {copy.target.buffer, place},
                              false,
                              barrier,
                              sharers,
                              manner.streamed}}};
    };
    ir::Block loads = load(0);
    if (part.rows.defined()) {
      ir::If whole{row + boxes.rows <= part.rows, std::move(loads)};
      append_if(whole.else_body, row < part.rows, load(source.buffer->rank() - 1 - rows));
      loads = {{std::move(whole)}};
    }
    ir::Block out;
    append_if(out, part.columns.defined() ? column < part.columns : Expr(true), std::move(loads));
    return out;
  });
  if (shares == sharers.blocks) return all;
  return {{ir::If{manner.iteration % sharers.blocks == sharer, std::move(all)}}};
}

}  // namespace tilewright::passes
