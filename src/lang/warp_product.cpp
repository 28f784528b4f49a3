#include "lang/warp_product.h"

#include <algorithm>

#include "ir/gemm_layouts.h"
#include "ir/printer.h"
#include "ir/stated_layout.h"
#include "lang/regions.h"
#include "support/diagnostics.h"

namespace tilewright::lang {
namespace {

using layout::Input;
using layout::Layout;

constexpr int kSmallTile = 16;
constexpr int kMaxWarpTile = 256;
constexpr int kMaxPack = 8;
constexpr int kStepBits = 256;

void check_options(const MatrixEmitterOptions& options, const arch::Target& target, SourceLocation where) {
  const int64_t warps = int64_t{options.warps_m} * options.warps_n;
  if (options.warps_m < 1 || options.warps_n < 1 || warps > target.max_threads / target.lanes) {
    fail_at<CompileError>(where, "a block of {} has 1 to {} warps, not {} x {}", target.name,
                          target.max_threads / target.lanes, options.warps_m, options.warps_n);
  }
  if (options.tile != kSmallTile && options.tile != 2 * kSmallTile)
    fail_at<CompileError>(where, "an emitter's tiles are 16 or 32 wide, not {}", options.tile);
  for (const int extent : {options.warp_tile_m, options.warp_tile_n}) {
    if (extent >= options.tile && extent <= kMaxWarpTile && extent % options.tile == 0) continue;
    fail_at<CompileError>(where,
                          "a warp's tile is {} x {} elements, but each must be a multiple of {} up to {}",
                          options.warp_tile_m, options.warp_tile_n, options.tile, kMaxWarpTile);
  }
  if (!is_power_of_two(options.k_pack) || options.k_pack > kMaxPack)
    fail_at<CompileError>(where, "k_pack must be 1, 2, 4 or 8, not {}", options.k_pack);
}

/// The deepest instruction of these types that makes up a square tile and whose K divides `depth`.
const arch::Instruction* deepest(const MatrixEmitterOptions& options, std::pair<DType, DType> inputs,
                                 const arch::Target& target, int depth) {
  const arch::Instruction* best = nullptr;
  for (const arch::Instruction* record : arch::instructions_for(target)) {
    const bool fits =
        record->tiles_on(target) && !record->asynchronous && !record->scales && record->m == options.tile &&
        options.tile % record->n == 0 &&
        (options.instruction_k == 0 ? depth % record->k == 0 : record->k == options.instruction_k) &&
        ir::operand_types(*record) == inputs && record->d_type == options.accumulator_type;
    if (fits && (best == nullptr || record->k > best->k)) best = record;
  }
  return best;
}

const arch::Instruction& choose(const MatrixEmitterOptions& options, const arch::Target& target, int depth,
                                SourceLocation where) {
  const auto as_tf32 = [](DType type) { return type == DType::Float32 ? DType::TFloat32 : type; };
  const arch::Instruction* found = deepest(options, {options.a_type, options.b_type}, target, depth);
  if (found == nullptr)
    found = deepest(options, {as_tf32(options.a_type), as_tf32(options.b_type)}, target, depth);
  if (found != nullptr) return *found;
  const std::string shape =
      options.instruction_k == 0 ? "" : fmt::format("{0} x {0} x {1} ", options.tile, options.instruction_k);
  fail_at<CompileError>(
      where,
      "{0} has no {4}instruction that multiplies {1} by {2} into {3}; `tilewright instructions "
      "--target {0}` lists those it has",
      target.name, name_of(options.a_type), name_of(options.b_type), name_of(options.accumulator_type),
      shape);
}

Layout as_stored(const Layout& layout, bool transposed) {
  return transposed ? layout.project(std::array{1, 0}, 2) : layout;
}

Expr as_index(Builder& builder, const Expr& value, std::string_view what) {
  if (!is_integer(value.dtype())) {
    fail_at<CompileError>(builder.where(), "{} must be an integer, but {} is {}", what, ir::to_text(value),
                          name_of(value.dtype()));
  }
  return builder.bind("origin", ir::settle(value));
}

/// The origin of the part of `box` that starts at `start` of its last two axes, and that `layout` covers.
std::vector<Expr> window(Box box, const std::array<Expr, 2>& start, const Layout& layout,
                         SourceLocation where) {
  const ir::Buffer& buffer = box.buffer;
  const auto refuse = [&] {
    fail_at<CompileError>(
        where,
        "the emitter takes {} x {} elements at [{}, {}] of a matrix, but '{}' gives {}; check "
        "the shape and the transposes, and give any leading axis one index",
        layout.extent(0), layout.extent(1), ir::to_text(start[0]), ir::to_text(start[1]), buffer->name,
        ir::to_text(box.extents));
  };
  const auto is_one = [](const Expr& extent) { return ir::is_constant(extent, 1); };
  if (buffer->rank() < 2 || !std::all_of(box.extents.begin(), box.extents.end() - 2, is_one)) refuse();
  for (int side = 0; side < 2; ++side) {
    const int axis = buffer->rank() - 2 + side;
    Expr offset = start.at(side);
    // Beyond a tensor's edge accesses are masked. Nothing masks the edge of a slice.
    if (buffer->space != ir::Space::Global || !ir::same(box.extents[axis], buffer->shape[axis])) {
      const int64_t starts = ir::as_integer(box.extents[axis]).value_or(0) - layout.extent(side) + 1;
      if (starts <= std::max<int64_t>(offset->bounds.min, 0)) refuse();
      offset = ir::checked(offset, starts, buffer);
    }
    box.origin[axis] = box.origin[axis] + offset;
  }
  Box part = box;
  part.extents.end()[-2] = ir::constant(layout.extent(0));
  part.extents.back() = ir::constant(layout.extent(1));
  return part.region(where).origin;
}

std::vector<Expr> shifted(std::vector<Expr> origin, const std::vector<Expr>& element) {
  origin.end()[-2] = origin.end()[-2] + element[0];
  origin.back() = origin.back() + element[1];
  return origin;
}

/// Where `element` is in a matrix that `box` holds as [tiles down, tiles across, rows, columns].
std::vector<Expr> in_tiles(const Box& box, const std::array<int, 2>& tile, const std::array<Expr, 2>& element,
                           SourceLocation where) {
  const ir::Buffer& buffer = box.buffer;
  const auto is_one = [](const Expr& extent) { return ir::is_constant(extent, 1); };
  const bool fits = buffer->rank() >= 4 && std::all_of(box.extents.begin(), box.extents.end() - 4, is_one) &&
                    std::equal(box.extents.end() - 4, box.extents.end(), buffer->shape.end() - 4, ir::same) &&
                    std::equal(box.extents.end() - 2, box.extents.end(), tile.begin(), ir::is_constant);
  if (!fits) {
    fail_at<CompileError>(where,
                          "a preshuffled operand is whole axes of [tiles, tiles, {}, {}], but '{}' gives {}; "
                          "check k_pack and the transposes, and give any leading axis one index",
                          tile[0], tile[1], buffer->name, ir::to_text(box.extents));
  }
  std::vector<Expr> indices(box.origin.begin(), box.origin.end() - 4);
  indices.insert(indices.end(),
                 {element[0] / tile[0], element[1] / tile[1], element[0] % tile[0], element[1] % tile[1]});
  return indices;
}

Box memory_box(const Operand& operand, SourceLocation where) {
  if (operand.buffer->space != ir::Space::Shared && operand.buffer->space != ir::Space::Global) {
    fail_at<CompileError>(where, "the emitter loads and stores tensors and shared tiles, and '{}' is neither",
                          operand.buffer->name);
  }
  return resolve_box(operand, where);
}

void unrolled(Builder& builder, std::string name, int64_t extent,
              const std::function<void(const Expr&)>& body) {
  if (extent == 1) return body(ir::constant(0));
  body(builder.begin_loop(0, extent, 1, 0, true, std::move(name)));
  builder.end();
}

}  // namespace

WarpProduct::WarpProduct(const MatrixEmitterOptions& options, SourceLocation where) : options_(options) {
  const arch::Target& target = arch::find_target(options.target);
  check_options(options, target, where);
  // A step is 32 bytes deep, or one instruction for types of 32 bits and more.
  const int bits = bits_of(options.a_type);
  const int usual = choose(options, target, kStepBits / bits, where).k;
  step_k_ = (bits < 32 && options.instruction_k == 0 ? kStepBits / bits : usual) * options.k_pack;
  plan_ = {&choose(options, target, step_k_, where), options.warps_m, options.warps_n};

  const ir::GemmShape shape{int64_t{options.warps_m} * options.warp_tile_m,
                            int64_t{options.warps_n} * options.warp_tile_n, step_k_};
  Layout a = ir::a_layout(plan_, shape, threads());
  Layout b = ir::b_layout(plan_, shape, threads());
  if (!target.has(arch::Feature::MatrixLoad)) {
    a = ir::with_k_in_runs(a, 1);
    b = ir::with_k_in_runs(b, 0);
  }
  layouts_ = {as_stored(a, options.transpose_a), as_stored(b, options.transpose_b),
              ir::accumulator_layout(plan_, shape, threads())};
}

int WarpProduct::slots(Matrix matrix) const {
  return static_cast<int>(layout_of(matrix).size(Input::Register));
}

void WarpProduct::check_use(Builder& builder, Matrix matrix, const ir::Buffer& registers) const {
  if (const int given = builder.block_threads("an emitter"); given != threads()) {
    fail_at<CompileError>(builder.where(),
                          "the emitter has {} x {} warps of {} lanes, so the block needs {} threads, not {}",
                          options_.warps_m, options_.warps_n, instruction().lanes, threads(), given);
  }
  const auto index = static_cast<size_t>(matrix);
  const DType type = std::array{options_.a_type, options_.b_type, options_.accumulator_type}.at(index);
  if (registers->space != ir::Space::Local || registers->rank() != 1 || registers->dtype != type ||
      registers->elements() < slots(matrix)) {
    fail_at<CompileError>(
        builder.where(),
        "the emitter keeps {} in an alloc_local array of [{}] {}, which '{}' of {} {} is not", "ABC"[index],
        slots(matrix), name_of(type), registers -> name, ir::to_text(registers->shape),
        name_of(registers->dtype));
  }
}

void WarpProduct::load(Builder& builder, Matrix matrix, const ir::Buffer& registers, const Operand& source,
                       const Expr& k, const Expr& outer) const {
  check_use(builder, matrix, registers);
  const Layout& layout = layout_of(matrix);
  const bool preshuffled = matrix == Matrix::A ? options_.preshuffled_a : options_.preshuffled_b;
  std::array start{as_index(builder, outer, "the first row or column"),
                   as_index(builder, k, "the step of K")};
  std::array tile{options_.tile, step_k_};
  if (matrix == Matrix::A ? options_.transpose_a : !options_.transpose_b) {
    std::swap(start[0], start[1]);
    std::swap(tile[0], tile[1]);
  }
  const Box box = memory_box(source, builder.where());
  const std::vector<Expr> origin =
      preshuffled ? std::vector<Expr>{} : window(box, start, layout, builder.where());
  const Expr slot = builder.begin_vectorized(0, slots(matrix), "slot");
  const std::vector<Expr> element = layout.element_at(layout::Position<Expr>{slot, builder.thread_index()});
  std::vector<Expr> indices =
      preshuffled ? in_tiles(box, tile, {start[0] + element[0], start[1] + element[1]}, builder.where())
                  : shifted(origin, element);
  builder.store(registers, {slot}, builder.load(source.buffer, std::move(indices)));
  builder.end();
}

std::vector<Expr> WarpProduct::holder(const std::vector<Expr>& element) const {
  const layout::Position<Expr> position = layout_of(Matrix::C).position_of(element);
  return {position.thread, position.slot};
}

// The loops take the fragment's layout, so each thread only renames its own registers.
void WarpProduct::with_array(Builder& builder, const ir::Buffer& result, bool written,
                             const std::function<void(const ir::Buffer&)>& work) const {
  const Layout& layout = layout_of(Matrix::C);
  const bool fits = result->extents() == std::vector{layout.extent(0), layout.extent(1)} &&
                    result->dtype == options_.accumulator_type;
  if (!fits || (result->stated && result->stated->known != layout)) {
    fail_at<CompileError>(
        builder.where(),
        "the emitter's result is a fragment of [{}, {}] {} with the emitter's own layout or none, "
        "which '{}' is not",
        layout.extent(0), layout.extent(1), name_of(options_.accumulator_type), result->name);
  }
  const ir::Buffer array =
      builder.allocate(result->name + "_slots", ir::Space::Local, {slots(Matrix::C)}, result->dtype);
  check_use(builder, Matrix::C, array);
  if (!result->stated)
    builder.annotate_fragment(
        result, [&](const std::vector<Expr>& at) { return holder(at); }, 1);
  std::const_pointer_cast<ir::BufferNode>(array)->stated = result->stated;
  std::vector<Expr> at = builder.begin_parallel(result->shape);
  builder.store(array, {holder(at)[1]}, builder.load(result, at));
  builder.end();
  work(array);
  if (!written) return;
  at = builder.begin_parallel(result->shape);
  builder.store(result, at, builder.load(array, {holder(at)[1]}));
  builder.end();
}

void WarpProduct::issue(Builder& builder, const Arrays& arrays, const Expr& i, const Expr& j,
                        const Expr& depth) const {
  const arch::Instruction& record = instruction();
  const bool exchanged = ir::runs_exchanged(record);
  const int64_t a_slots = (exchanged ? record.b.value() : record.a).size(Input::Register);
  const int64_t b_slots = (exchanged ? record.a : record.b.value()).size(Input::Register);
  const int along_k = step_k_ / record.k;
  const int along_n = options_.warp_tile_n / record.n;
  unrolled(builder, "half", options_.tile / record.n, [&](const Expr& half) {
    const Expr n = j * (options_.tile / record.n) + half;
    ir::Mma mma{&record,
                {{arrays[0], {(i * along_k + depth) * a_slots}}},
                {{arrays[1], {(n * along_k + depth) * b_slots}}},
                {arrays[2], {(i * along_n + n) * record.d.size(Input::Register)}}};
    if (exchanged) std::swap(mma.a, mma.b);
    builder.mma(std::move(mma));
  });
}

void WarpProduct::multiply(Builder& builder, const Arrays& arrays) const {
  if (arrays[2]->space == ir::Space::Fragment)
    return with_array(builder, arrays[2], true, [&](const ir::Buffer& c) {
      multiply(builder, {arrays[0], arrays[1], c});
    });
  for (size_t i = 0; i < arrays.size(); ++i) check_use(builder, static_cast<Matrix>(i), arrays.at(i));
  unrolled(builder, "kk", step_k_ / instruction().k, [&](const Expr& depth) {
    unrolled(builder, "mi", options_.warp_tile_m / options_.tile, [&](const Expr& i) {
      unrolled(builder, "ni", options_.warp_tile_n / options_.tile,
               [&](const Expr& j) { issue(builder, arrays, i, j, depth); });
    });
  });
}

void WarpProduct::multiply_tile(Builder& builder, const Arrays& arrays, const Expr& i, const Expr& j) const {
  if (arrays[2]->space == ir::Space::Fragment)
    return with_array(builder, arrays[2], true, [&](const ir::Buffer& c) {
      multiply_tile(builder, {arrays[0], arrays[1], c}, i, j);
    });
  for (size_t n = 0; n < arrays.size(); ++n) check_use(builder, static_cast<Matrix>(n), arrays.at(n));
  const auto inside = [&](const Expr& index, int extent) {
    return cast(ir::checked(as_index(builder, index, "a tile's index"), extent / options_.tile, arrays[2]),
                DType::Int32);
  };
  const Expr row = inside(i, options_.warp_tile_m);
  const Expr column = inside(j, options_.warp_tile_n);
  unrolled(builder, "kk", step_k_ / instruction().k,
           [&](const Expr& depth) { issue(builder, arrays, row, column, depth); });
}

void WarpProduct::store(Builder& builder, const ir::Buffer& registers, const Operand& target, const Expr& row,
                        const Expr& column) const {
  if (registers->space == ir::Space::Fragment)
    return with_array(builder, registers, false,
                      [&](const ir::Buffer& c) { store(builder, c, target, row, column); });
  check_use(builder, Matrix::C, registers);
  const Layout& layout = layout_of(Matrix::C);
  const Box box = memory_box(target, builder.where());
  const std::array start{as_index(builder, row, "the first row"),
                         as_index(builder, column, "the first column")};
  const std::array<int64_t, 4> tiled_shape{layout.extent(0) / options_.tile, layout.extent(1) / options_.tile,
                                           options_.tile, options_.tile};
  const bool is_tiled = std::ranges::equal(box.extents, tiled_shape, ir::is_constant) &&
                        ir::is_constant(start[0], 0) && ir::is_constant(start[1], 0);
  const std::vector<Expr> origin = is_tiled ? box.origin : window(box, start, layout, builder.where());
  // No two threads hold the same element, so their stores need no barrier between them.
  builder.begin_step("store of matrix results");
  const Expr slot = builder.begin_vectorized(0, slots(Matrix::C), "slot");
  const std::vector<Expr> at = layout.element_at(layout::Position<Expr>{slot, builder.thread_index()});
  builder.store(target.buffer,
                is_tiled ? shifted({origin[0] + at[0] / options_.tile, origin[1] + at[1] / options_.tile,
                                    origin[2], origin[3]},
                                   {at[0] % options_.tile, at[1] % options_.tile})
                         : shifted(origin, at),
                builder.load(registers, {slot}));
  builder.end();
  builder.end();
}

}  // namespace tilewright::lang
