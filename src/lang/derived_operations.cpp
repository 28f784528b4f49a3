#include "lang/derived_operations.h"

#include <algorithm>
#include <cmath>

#include "ir/coordinates.h"
#include "ir/printer.h"
#include "ir/reductions.h"
#include "ir/visit.h"
#include "lang/regions.h"
#include "support/diagnostics.h"

namespace tilewright::lang {
namespace {

using Indices = std::vector<Expr>;

Box static_box(Builder& builder, const Operand& operand) {
  Box box = resolve_box(with_bound_subscripts(builder, operand), builder.where());
  box.region(builder.where());
  return box;
}

Indices moved(Indices origin, const Indices& offsets) {
  for (size_t axis = 0; axis < origin.size(); ++axis) origin[axis] = origin[axis] + offsets[axis];
  return origin;
}

/// Threads scan chunks of each line, one scans the chunks' totals, and each element takes the total before
/// it. The order of the additions depends only on the shape and the thread count.
class Scan {
 public:
  Scan(Builder& builder, ir::Reduction kind, Box from, Box to, int axis, bool reverse)
      : builder_(builder),
        kind_(kind),
        from_(std::move(from)),
        to_(std::move(to)),
        axis_(axis),
        reverse_(reverse),
        type_(ir::working_type(from_.buffer->dtype, to_.buffer->dtype)),
        length_(from_.extents[axis]->bounds.min),
        lines_(product(from_.region(builder.where()).extents) / length_) {
    const int64_t threads_a_line = std::max<int64_t>(builder.block_threads("a scan") / lines_, 1);
    chunk_ = std::max(static_cast<int64_t>(std::sqrt(length_)), ceil_div(length_, threads_a_line));
    chunks_ = ceil_div(length_, chunk_);
    sums_ = builder.allocate(from_.buffer->name + "_scan", ir::Space::Shared, {length_, lines_}, type_);
    totals_ = builder.allocate(from_.buffer->name + "_totals", ir::Space::Shared, {chunks_, lines_}, type_);
  }

  void run() {
    Indices at = builder_.begin_parallel(from_.extents);
    builder_.store(sums_, place_of(at), builder_.load(from_.buffer, moved(from_.origin, at)));
    builder_.end();
    scan_chunks();
    if (chunks_ > 1) scan_totals();

    at = builder_.begin_parallel(from_.extents);
    const Indices place = place_of(at);
    Expr value = builder_.load(sums_, place);
    if (chunks_ > 1) {
      const Expr before = builder_.load(totals_, {max(place[0] / chunk_ - 1, 0), place[1]});
      value = if_then_else(place[0] < chunk_, value, ir::combine(kind_, before, value));
    }
    Indices offsets;
    for (size_t axis = 0; axis < at.size(); ++axis) {
      if (!ir::is_constant(from_.extents[axis], 1)) offsets.push_back(at[axis]);
    }
    builder_.store(to_.buffer, to_.element(offsets), value);
    builder_.end();
  }

 private:
  /// The step along the line, and the line.
  Indices place_of(Indices at) const {
    const Expr step = reverse_ ? length_ - 1 - at[axis_] : at[axis_];
    Indices others = from_.extents;
    others.erase(others.begin() + axis_);
    at.erase(at.begin() + axis_);
    return {step, ir::flat_index(at, others)};
  }

  void scan_chunks() {
    const Indices at = builder_.begin_parallel({chunks_, lines_});
    const Expr step = at[0] * chunk_ + builder_.begin_loop(1, chunk_, 1);
    builder_.begin_if(step < length_);
    builder_.store(
        sums_, {step, at[1]},
        ir::combine(kind_, builder_.load(sums_, {step - 1, at[1]}), builder_.load(sums_, {step, at[1]})));
    for (int open = 3; open > 0; --open) builder_.end();
  }

  void scan_totals() {
    const Expr line = builder_.begin_parallel({lines_})[0];
    const auto total_of = [&](const Expr& chunk) {
      return builder_.load(sums_, {(chunk + 1) * chunk_ - 1, line});
    };
    builder_.store(totals_, {0, line}, total_of(0));
    const Expr chunk = builder_.begin_loop(1, chunks_ - 1, 1);
    builder_.store(totals_, {chunk, line},
                   ir::combine(kind_, builder_.load(totals_, {chunk - 1, line}), total_of(chunk)));
    builder_.end();
    builder_.end();
  }

  Builder& builder_;
  ir::Reduction kind_;
  Box from_;
  Box to_;
  int axis_;
  bool reverse_;
  DType type_;
  int64_t length_;
  int64_t lines_;
  int64_t chunk_ = 1;
  int64_t chunks_ = 1;
  ir::Buffer sums_;
  ir::Buffer totals_;
};

void require_shape(const Box& box, const Indices& expected, std::string_view user, SourceLocation where) {
  if (std::ranges::equal(box.squeezed(), Box{.extents = expected}.squeezed(), ir::same)) return;
  fail_at<CompileError>(where, "this {} gives {}, but '{}' is {}", user, ir::to_text(expected),
                        box.buffer->name, ir::to_text(box.extents));
}

}  // namespace

void add_scan(Builder& builder, ir::Reduction kind, const Operand& source, const Operand& target, int axis,
              bool reverse) {
  Box from = static_box(builder, source);
  Box to = static_box(builder, target);
  const int rank = from.buffer->rank();
  if (axis < -rank || axis >= rank) {
    fail_at<CompileError>(builder.where(), "'{}' has {} axes, so it has no axis {}", from.buffer->name, rank,
                          axis);
  }
  require_shape(to, from.extents, "scan", builder.where());
  Scan(builder, kind, std::move(from), std::move(to), axis < 0 ? axis + rank : axis, reverse).run();
}

void add_transpose(Builder& builder, const Operand& source, const Operand& target) {
  builder.block_threads("transpose");
  Box from = static_box(builder, source);
  const Box to = static_box(builder, target);
  if (from.buffer->rank() < 2)
    fail_at<CompileError>(builder.where(), "'{}' needs two axes to be transposed", from.buffer->name);
  Indices shape = from.extents;
  std::swap(shape.end()[-2], shape.back());
  require_shape(to, shape, "transpose", builder.where());
  if (ir::same_memory(from.buffer, to.buffer)) {
    const Operand old{
        builder.allocate(from.buffer->name + "_old", ir::Space::Fragment, from.extents, from.buffer->dtype)};
    builder.copy(source, old);
    from = resolve_box(old, builder.where());
  }
  Indices at = builder.begin_parallel(shape);
  Indices offsets;
  for (size_t axis = 0; axis < at.size(); ++axis) {
    if (!ir::is_constant(shape[axis], 1)) offsets.push_back(at[axis]);
  }
  std::swap(at.end()[-2], at.back());
  builder.store(to.buffer, to.element(offsets), builder.load(from.buffer, moved(from.origin, at)));
  builder.end();
}

void add_im2col(Builder& builder, const ir::Buffer& image, const Operand& tile, const Expr& row_step,
                const Expr& column_step, const Window& window) {
  builder.block_threads("im2col");
  const Box to = static_box(builder, tile);
  const Indices extents = to.squeezed();
  if (image->space != ir::Space::Global || image->rank() != 4 || extents.size() != 2) {
    fail_at<CompileError>(builder.where(),
                          "im2col unfolds a tensor [batch, height, width, channels] into a matrix, but '{}' "
                          "is {} and '{}' is {}",
                          image->name, ir::to_text(image->shape), to.buffer->name, ir::to_text(to.extents));
  }
  const auto [size, stride, dilation, padding] = window;
  if (size < 1 || stride < 1 || dilation < 1 || padding < 0) {
    fail_at<CompileError>(
        builder.where(),
        "im2col needs a positive kernel size, stride and dilation, and no negative padding, "
        "but has {}, {}, {} and {}",
        size, stride, dilation, padding);
  }
  const auto positions = [&](const Expr& extent) {
    return max((extent + 2 * window.padding - window.dilation * (window.size - 1) - 1) / window.stride + 1,
               1);
  };
  const Expr first_row = builder.bind("row", row_step * extents[0]);
  const Expr first_column = builder.bind("column", column_step * extents[1]);
  const Indices at = builder.begin_parallel(extents);
  const Indices pixel = ir::coordinates(
      first_row + at[0], {image->shape[0], positions(image->shape[1]), positions(image->shape[2])});
  const Indices tap = ir::coordinates(first_column + at[1], {size, size, image->shape[3]});
  // Past the last tap, an image number of -1 is masked as the padding is.
  const Indices element{if_then_else(tap[0] < size, pixel[0], -1),
                        pixel[1] * stride + tap[0] * dilation - padding,
                        pixel[2] * stride + tap[1] * dilation - padding, tap[2]};
  builder.store(to.buffer, to.element(at), ir::load(image, element, INT64_MAX));
  builder.end();
}

std::vector<Expr> begin_persistent(Builder& builder, const std::vector<Expr>& domain, const Expr& workers,
                                   const Expr& worker, int band) {
  if (domain.empty() || band < 1 || workers->bounds.max < 1) {
    fail_at<CompileError>(builder.where(),
                          "a persistent loop needs one or more sizes, and a positive wave size and group "
                          "size, but has {}, {} and {}",
                          ir::to_text(domain), ir::to_text(workers), band);
  }
  Indices shape;
  for (const Expr& size : domain) shape.push_back(builder.bind("size", max(ir::settle(size), 0)));
  const Expr width = shape.back();
  shape.pop_back();
  Expr rows = ir::constant(1);
  for (const Expr& size : shape) rows = rows * size;
  const Expr stride = builder.bind("workers", max(workers, 1));
  const Expr first = builder.bind("worker", worker);
  const Expr wave = builder.begin_loop(0, ceildiv(rows * width - first, stride), 1, 0, false, "wave");

  const Expr number = wave * stride + first;
  const Expr band_points = max(rows, 1) * band;
  const Expr start = number / band_points * band;
  const Expr own_width = ir::is_multiple(width, band) ? ir::constant(band) : max(min(width - start, band), 1);
  Indices point = ir::coordinates(number % band_points / own_width, shape);
  point.push_back(start + number % band_points % own_width);
  // The loop's end already keeps each inside. Saying so lets masks be dropped.
  for (size_t axis = 0; axis < point.size(); ++axis)
    point[axis] = max(min(point[axis], (axis < shape.size() ? shape[axis] : width) - 1), 0);
  return point;
}

}  // namespace tilewright::lang
