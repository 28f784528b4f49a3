#include "ops/packing/tile_copy.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <numeric>
#include <utility>

namespace tilewright::packing {
namespace {

using layout::Input;
using layout::Layout;

constexpr int64_t kVectorBytes = 16;
constexpr int kColumn = 1;

template <class Run, size_t Side>
struct Square {
  // NOLINTNEXTLINE(modernize-use-using): g++ drops the attribute from an alias of a dependent type.
  typedef Run Vector __attribute__((vector_size(Side * sizeof(Run))));

  /// Interleaves the first half of the vectors with the second. Doing so log2(Side) times transposes them.
  template <size_t... I>
  [[gnu::always_inline]] static void interleave(Vector* vectors, std::index_sequence<I...> /*slots*/) {
    const Vector old[] = {vectors[I]...};  // NOLINT(modernize-avoid-c-arrays): as above.
#pragma GCC unroll 8
    for (size_t i = 0; i < Side / 2; ++i) {
      vectors[2 * i] = __builtin_shufflevector(old[i], old[i + Side / 2], (I / 2 + I % 2 * Side)...);
      vectors[2 * i + 1] =
          __builtin_shufflevector(old[i], old[i + Side / 2], ((I + Side) / 2 + I % 2 * Side)...);
    }
  }

  template <size_t... I>
  static void copy(const std::byte* source, const TileCopy::Places& from, std::byte* target,
                   const TileCopy::Places& to, std::index_sequence<I...> slots) {
    const std::array sources{source + from.vectors[I]...};
    const std::array targets{target + to.vectors[I]...};
    const int64_t* next = to.squares.data();
    for (const int64_t start : from.squares) {
      const int64_t end = *next++;
      Vector vectors[Side];  // NOLINT(modernize-avoid-c-arrays): as above.
      (std::memcpy(&vectors[I], sources[I] + start, sizeof(Vector)), ...);
      if constexpr (Side > 1) {
#pragma GCC unroll 4
        for (size_t done = 1; done < Side; done *= 2) interleave(vectors, slots);
      }
      (std::memcpy(targets[I] + end, &vectors[I], sizeof(Vector)), ...);
    }
  }
};

template <class Run, size_t Side>
void copy_squares(const std::byte* source, const TileCopy::Places& from, std::byte* target,
                  const TileCopy::Places& to) {
  Square<Run, Side>::copy(source, from, target, to, std::make_index_sequence<Side>());
}

template <class Run>
TileCopy::Copy copy_of(bool squares) {
  return squares ? copy_squares<Run, kVectorBytes / sizeof(Run)> : copy_squares<Run, 1>;
}

TileCopy::Copy copy_of(int64_t run_bytes, bool squares) {
  switch (run_bytes) {
    case 1: return copy_of<std::uint8_t>(squares);
    case 2: return copy_of<std::uint16_t>(squares);
    case 4: return copy_of<std::uint32_t>(squares);
    case 8: return copy_of<std::uint64_t>(squares);
    default: return copy_of<__uint128_t>(false);
  }
}

/// Whether the digits that count through a vector of the tile and of the box are whole bits, and share only
/// the run.
bool has_squares(const Layout& tile, int64_t run, int64_t vector) {
  for (size_t i = 0; i < tile.digits().size(); ++i) {
    const layout::Digit& digit = tile.digits()[i];
    const bool in_tile_vector = tile.weight(i) < vector;
    const bool in_box_vector = digit.axis == kColumn && digit.stride < vector;
    if ((in_tile_vector || in_box_vector) && !is_power_of_two(digit.extent)) return false;
    if (in_tile_vector && in_box_vector && tile.weight(i) >= run) return false;
  }
  return tile.extent(kColumn) % vector == 0;
}

}  // namespace

TileCopy::TileCopy(const Layout& tile, int64_t element_bytes, int64_t pitch) {
  const int64_t vector = kVectorBytes / element_bytes;
  const int64_t run = std::gcd(tile.run(Input::Offset, kColumn), vector);
  const bool squares = has_squares(tile, run, vector);
  const int64_t step = squares ? vector : run;
  copy_ = copy_of(run * element_bytes, squares);

  const auto element_at = [&](int64_t offset) {
    return tile.element_at(layout::Position<int64_t>{.offset = offset});
  };
  const auto in_box = [&](const std::vector<int64_t>& at) {
    return at[0] * pitch + at[kColumn] * element_bytes;
  };
  for (int64_t i = 0; i < step; i += run) {
    in_box_.vectors.push_back(in_box(element_at(i)));
    in_tile_.vectors.push_back(tile.position_of(std::vector<int64_t>{0, i}).offset * element_bytes);
  }
  for (int64_t offset = 0; offset < tile.size(Input::Offset); offset += step) {
    const std::vector<int64_t> at = element_at(offset);
    if (at[kColumn] % step != 0) continue;
    in_box_.squares.push_back(in_box(at));
    in_tile_.squares.push_back(offset * element_bytes);
  }
}

}  // namespace tilewright::packing
