#include <algorithm>

#include "numeric/dtype.h"
#include "ops/packing/relayout.h"
#include "tilewright/language.h"

namespace tilewright::packing {
namespace {

namespace T = lang;
using layout::Input;
using layout::Layout;

constexpr int kThreads = 256;
/// Four 16-byte loads in flight for each thread.
constexpr int64_t kBoxBytes = int64_t{16} << 10;
constexpr int64_t kRowBytes = 256;

/// The longest start of a tile that has at most `elements` and divides it. It is a box, as the digits that
/// are left out are the top ones of their axes.
Layout leading_piece(const Layout& tile, int64_t elements) {
  std::vector<layout::Digit> digits;
  for (const layout::Digit& digit : tile.digits()) {
    int64_t& extent = digits.emplace_back(digit).extent;
    while (extent > elements || digit.extent % extent != 0) --extent;
    if (extent < digit.extent) break;
    elements /= extent;
  }
  return {2, std::move(digits)};
}

/// What a block moves: `down` x `across` whole tiles, or one piece of a large tile.
struct Box {
  explicit Box(const Relayout& relayout) {
    const int64_t elements = kBoxBytes / bytes_of(relayout.bits);
    piece = leading_piece(relayout.tile, elements);
    if (piece.size(Input::Offset) < relayout.tile.size(Input::Offset)) return;
    const int64_t room = elements / piece.size(Input::Offset);
    across = std::clamp<int64_t>(kRowBytes / bytes_of(relayout.bits) / piece.extent(1), 1, room);
    down = room / across;
  }

  Layout piece;
  int64_t down = 1;
  int64_t across = 1;
};

}  // namespace

Program relayout_program(const Relayout& relayout) {
  const Box box(relayout);
  const Layout& tile = relayout.tile;
  const int64_t piece_size = box.piece.size(Input::Offset);
  const int64_t pieces = tile.size(Input::Offset) / piece_size;
  const auto in_order = [&](const Expr& batch, const Expr& row, const Expr& column, const Expr& offset) {
    return relayout.columns_first ? std::vector{batch, column, row, offset}
                                  : std::vector{batch, row, column, offset};
  };

  return T::program(relayout.packs ? "pack" : "unpack", [&] {
    const Expr batches = T::dynamic("batch");
    const Expr down = T::dynamic("tiles_down");
    const Expr across = T::dynamic("tiles_across");
    const T::Buffer plain =
        T::tensor("plain", {batches, T::dynamic("rows"), T::dynamic("columns")}, relayout.bits,
                  {T::dynamic_stride("batch_stride"), T::dynamic_stride("row_stride"),
                   relayout.dense_rows ? Expr(1) : T::dynamic_stride("column_stride")});
    const T::Buffer tiles =
        T::tensor("tiles", in_order(batches, down, across, tile.size(Input::Offset)), relayout.bits);

    const std::vector<Expr> grid{ceildiv(across, box.across) * pieces, ceildiv(down, box.down), batches};
    T::kernel(grid, kThreads, [&](const Expr& bx, const Expr& by, const Expr& batch) {
      const Expr tile_row = by * box.down;
      const Expr tile_column = bx / pieces * box.across;
      const Expr start = bx % pieces * piece_size;
      const std::vector<Expr> corner = tile.element_at(layout::Position<Expr>{.offset = start});
      const T::Reference rectangle =
          plain(batch, tile_row * tile.extent(0) + corner[0], tile_column * tile.extent(1) + corner[1]);
      const T::Buffer staged = T::alloc_shared(
          "staged", {box.down * box.piece.extent(0), box.across * box.piece.extent(1)}, relayout.bits);

      if (relayout.packs) T::copy(rectangle, staged);
      T::parallel({box.down, box.across, piece_size}, [&](const Expr& i, const Expr& j, const Expr& offset) {
        const std::vector<Expr> at = box.piece.element_at(layout::Position<Expr>{.offset = offset});
        const std::vector<Expr> place = in_order(batch, tile_row + i, tile_column + j, start + offset);
        const T::Reference in_box = staged(i * box.piece.extent(0) + at[0], j * box.piece.extent(1) + at[1]);
        const T::Reference in_tile = tiles.at({place.begin(), place.end()});
        (relayout.packs ? in_tile : in_box) = relayout.packs ? in_box : in_tile;
      });
      if (!relayout.packs) T::copy(staged, rectangle);
    });
  });
}

}  // namespace tilewright::packing
