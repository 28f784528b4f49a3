#include "layout/tiles.h"

#include <algorithm>
#include <numeric>

namespace tilewright::layout {
namespace {

constexpr int kChunkBytes = 16;
constexpr int kSwizzleRows = 8;

/// The largest factor of `threads`, up to `limit`, that pads `extent` by a quarter at most.
int64_t snug_share(int64_t extent, int64_t threads, int64_t limit) {
  for (int64_t share = std::min(threads, limit); share > 1; --share) {
    if (threads % share == 0 && round_up(extent, share) * 4 <= extent * 5) return share;
  }
  return 1;
}

/// The smallest factor of `threads` that reaches `wanted`, or all of them.
int64_t covering_share(int64_t wanted, int64_t threads) {
  int64_t share = std::min(wanted, threads);
  while (threads % share != 0) ++share;
  return share;
}

}  // namespace

Layout spread(std::span<const int64_t> shape, int64_t threads, int64_t vector, int64_t row_threads) {
  const int rank = static_cast<int>(shape.size());
  std::vector<int64_t> extents(shape.begin(), shape.end());
  int inner = rank - 1;
  while (inner > 0 && extents[inner] == 1) --inner;
  Layout result(rank);
  if (rank > 0) {
    vector = std::gcd(vector, extents[inner]);
    result = result.repeat(Input::Register, vector, inner);
    extents[inner] /= vector;
  }

  // An exact split needs no masks, but is not worth scattering a row's neighbours.
  std::vector<int64_t> shares(rank, 1);
  for (int axis = rank - 1; axis >= 0; --axis) {
    const int64_t limit = axis == inner ? row_threads : threads;
    const int64_t exact = std::gcd(extents[axis], std::gcd(threads, covering_share(limit, threads)));
    const bool suffices = exact == extents[axis] || exact == threads || exact >= kSwizzleRows;
    shares[axis] = suffices ? exact : std::max(exact, snug_share(extents[axis], threads, limit));
    threads /= shares[axis];
  }
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t more = covering_share(ceil_div(extents[axis], shares[axis]), threads);
    shares[axis] *= more;
    threads /= more;
  }

  for (int axis = rank - 1; axis >= 0; --axis) {
    result = result.repeat(Input::Thread, shares[axis], axis)
                 .repeat(Input::Register, ceil_div(extents[axis], shares[axis]), axis);
  }
  return result.repeat(Input::Thread, threads, kReplicated).canonical();
}

Layout row_major(std::span<const int64_t> shape) {
  Layout result(static_cast<int>(shape.size()));
  for (int axis = result.rank() - 1; axis >= 0; --axis)
    result = result.repeat(Input::Offset, shape[axis], axis);
  return result;
}

Layout swizzled(std::span<const int64_t> shape, int element_bytes, int panel_bytes) {
  const int rank = static_cast<int>(shape.size());
  const int row = rank - 2;
  const int column = rank - 1;
  const int64_t chunk = kChunkBytes / element_bytes;
  const int64_t chunks = panel_bytes / kChunkBytes;
  const int64_t rows_per_line = kSwizzleRows / chunks;
  Layout result(rank, {{Input::Offset, chunk, column, 1},
                       {Input::Offset, chunks, column, chunk, 3},
                       {Input::Offset, rows_per_line, row, 1},
                       {Input::Offset, chunks, row, rows_per_line}});
  result = result.repeat(Input::Offset, shape[row] / kSwizzleRows, row)
               .repeat(Input::Offset, shape[column] / (chunk * chunks), column);
  for (int axis = row - 1; axis >= 0; --axis) result = result.repeat(Input::Offset, shape[axis], axis);
  return result.canonical();
}

std::optional<Layout> corner(const Layout& layout, int64_t slots, int64_t threads) {
  Position<int64_t> wanted{slots, threads, 1};
  std::vector<Digit> digits;
  for (const Layout whole = layout.canonical(); Digit digit : whole.digits()) {
    int64_t& remaining = wanted[digit.input];
    if (remaining == 1) continue;
    if (digit.axis == kReplicated || (digit.extent % remaining != 0 && remaining % digit.extent != 0))
      return {};
    digit.extent = std::min(digit.extent, remaining);
    remaining /= digit.extent;
    digits.push_back(digit);
  }
  if (wanted.slot != 1 || wanted.thread != 1) return {};
  std::vector<int64_t> count(layout.rank(), 1);
  std::vector<int64_t> reach(layout.rank(), 1);
  for (const Digit& digit : digits) {
    count[digit.axis] *= digit.extent;
    reach[digit.axis] = std::max(reach[digit.axis], digit.stride * digit.extent);
  }
  if (count != reach) return {};
  return Layout(layout.rank(), std::move(digits));
}

std::optional<Layout> reshaped(const Layout& layout, std::span<const int64_t> from,
                               std::span<const int64_t> to) {
  std::vector<Digit> digits;
  for (const Digit& digit : layout.digits()) {
    if (digit.axis == kReplicated) {
      digits.push_back(digit);
      continue;
    }
    if (digit.xor_with >= 0 || layout.extent(digit.axis) != from[digit.axis]) return std::nullopt;
    // A digit that crosses the end of an axis is split there.
    int64_t step = digit.stride * product(from.subspan(digit.axis + 1));
    for (int64_t left = digit.extent; left > 1;) {
      int axis = static_cast<int>(to.size()) - 1;
      while (product(to.subspan(axis)) <= step) --axis;
      const int64_t unit = product(to.subspan(axis + 1));
      const int64_t extent = std::min(left, unit * to[axis] / step);
      if (step % unit != 0 || unit * to[axis] % (step * extent) != 0 || left % extent != 0)
        return std::nullopt;
      digits.push_back({digit.input, extent, axis, step / unit});
      step *= extent;
      left /= extent;
    }
  }
  return Layout(static_cast<int>(to.size()), std::move(digits)).canonical();
}

}  // namespace tilewright::layout
