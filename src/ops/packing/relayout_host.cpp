#include <algorithm>
#include <cstddef>
#include <cstring>
#include <vector>

#include "numeric/dtype.h"
#include "ops/packing/relayout.h"
#include "ops/packing/tile_copy.h"
#include "support/thread_pool.h"

namespace tilewright::packing {
namespace {

/// A box stays in the second-level cache, yet its rows are long enough for the hardware to read ahead.
constexpr int64_t kBoxBytes = int64_t{512} << 10;
/// Keeps a box's rows from competing for one set of the cache.
constexpr int64_t kRowPadding = 64;
constexpr int64_t kBoxesPerThread = 8;

/// Strides are in bytes.
using RowCopy = void (*)(const std::byte* source, int64_t source_stride, std::byte* target,
                         int64_t target_stride, int64_t count);

template <int64_t Bytes>
void copy_row(const std::byte* source, int64_t source_stride, std::byte* target, int64_t target_stride,
              int64_t count) {
  if (source_stride == Bytes && target_stride == Bytes) {
    std::memcpy(target, source, count * Bytes);
    return;
  }
  for (int64_t i = 0; i < count; ++i)
    std::memcpy(target + i * target_stride, source + i * source_stride, Bytes);
}

RowCopy row_copy(int64_t bytes) {
  switch (bytes) {
    case 1: return copy_row<1>;
    case 2: return copy_row<2>;
    case 4: return copy_row<4>;
    default: return copy_row<8>;
  }
}

/// A box is one tile high and `across_` tiles wide.
class HostRelayout {
 public:
  HostRelayout(const Relayout& relayout, const TensorView& plain, const TensorView& tiles)
      : relayout_(relayout),
        plain_(plain),
        tiles_(tiles),
        element_(bytes_of(relayout.bits)),
        rows_(relayout.tile.extent(0)),
        columns_(relayout.tile.extent(1)),
        row_axis_(relayout.columns_first ? 2 : 1),
        column_axis_(3 - row_axis_),
        across_(std::clamp<int64_t>(kBoxBytes / (rows_ * columns_ * element_), 1, tiles.shape[column_axis_])),
        pitch_(across_ * columns_ * element_ + kRowPadding),
        copy_row_(row_copy(element_)),
        tile_copy_(relayout.tile, element_, pitch_) {}

  void run() const {
    const int64_t down = tiles_.shape[row_axis_];
    const int64_t along = ceil_div(tiles_.shape[column_axis_], across_);
    const int64_t count = tiles_.shape[0] * down * along;
    const int workers =
        static_cast<int>(std::clamp<int64_t>(count / kBoxesPerThread, 1, available_processors()));
    std::vector<std::vector<std::byte>> boxes(workers, std::vector<std::byte>(rows_ * pitch_));
    // Threads take long stretches, or they would all wait for the same new page of the result.
    const int64_t stretch = ceil_div(count, workers * kBoxesPerThread);
    parallel_for(ceil_div(count, stretch), workers, [&](int64_t part, int worker) {
      for (int64_t i = part * stretch; i < std::min(count, (part + 1) * stretch); ++i) {
        const Place place{i / along / down, i / along % down, i % along * across_};
        if (relayout_.packs) copy_rows(place, boxes[worker].data());
        copy_tiles(place, boxes[worker].data());
        if (!relayout_.packs) copy_rows(place, boxes[worker].data());
      }
    });
  }

 private:
  /// Of a box's first tile.
  struct Place {
    int64_t batch;
    int64_t row;
    int64_t column;
  };

  void copy_rows(Place place, std::byte* box) const {
    const int64_t rows = std::min(rows_, plain_.shape[1] - place.row * rows_);
    const int64_t columns = std::min(across_ * columns_, plain_.shape[2] - place.column * columns_);
    if (relayout_.packs && (rows < rows_ || columns < across_ * columns_))
      std::memset(box, 0, rows_ * pitch_);
    for (int64_t row = 0; row < rows; ++row, box += pitch_) {
      const int64_t offset = place.batch * plain_.strides[0] + (place.row * rows_ + row) * plain_.strides[1] +
                             place.column * columns_ * plain_.strides[2];
      std::byte* start = static_cast<std::byte*>(plain_.data) + offset * element_;
      if (relayout_.packs) {
        copy_row_(start, plain_.strides[2] * element_, box, element_, columns);
      } else {
        copy_row_(box, element_, start, plain_.strides[2] * element_, columns);
      }
    }
  }

  void copy_tiles(Place place, std::byte* box) const {
    for (int64_t i = 0; i < std::min(across_, tiles_.shape[column_axis_] - place.column); ++i) {
      const int64_t offset = place.batch * tiles_.strides[0] + place.row * tiles_.strides[row_axis_] +
                             (place.column + i) * tiles_.strides[column_axis_];
      std::byte* tile = static_cast<std::byte*>(tiles_.data) + offset * element_;
      if (relayout_.packs) {
        tile_copy_.pack(box + i * columns_ * element_, tile);
      } else {
        tile_copy_.unpack(tile, box + i * columns_ * element_);
      }
    }
  }

  const Relayout& relayout_;
  const TensorView& plain_;
  const TensorView& tiles_;
  const int64_t element_;
  const int64_t rows_;
  const int64_t columns_;
  /// Of `tiles_`.
  const size_t row_axis_;
  const size_t column_axis_;
  const int64_t across_;
  const int64_t pitch_;
  const RowCopy copy_row_;
  const TileCopy tile_copy_;
};

}  // namespace

void relayout_on_host(const Relayout& relayout, const TensorView& plain, const TensorView& tiles) {
  HostRelayout(relayout, plain, tiles).run();
}

}  // namespace tilewright::packing
