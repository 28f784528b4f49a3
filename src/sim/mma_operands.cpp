#include "sim/mma_operands.h"

#include <algorithm>
#include <cstring>

namespace tilewright::sim {
namespace {

using layout::Input;

/// In the dense matrix, `inner` is the layout's innermost axis and has `row_length` elements.
FragmentMap map_fragment(const layout::Layout& layout, DType type, int inner, int row_length) {
  ensure(std::ranges::all_of(layout.digits(), [](const layout::Digit& digit) { return digit.xor_with < 0; }),
         "an instruction's slots and threads place an element independently");
  const int bits = bits_of(type);
  const auto byte_at = [&](layout::Position<int64_t> position) {
    const std::vector<int64_t> element = layout.element_at(position);
    return static_cast<int>((element[1 - inner] * row_length + element[inner]) * bits / 8);
  };
  const int64_t run = layout.run(Input::Register, inner);
  ensure(run * bits % 8 == 0, "an instruction's registers hold whole bytes of a row");
  FragmentMap map{.piece_bytes = static_cast<int>(run * bits / 8)};
  for (int64_t slot = 0; slot < layout.size(Input::Register); slot += run) {
    map.pieces.push_back(byte_at({.slot = slot}));
  }
  for (int64_t thread = 0; thread < layout.size(Input::Thread); ++thread) {
    map.threads.push_back(byte_at({.thread = thread}));
  }
  map.distinct_threads = static_cast<int>(layout.size(Input::Thread) / layout.replicas());
  return map;
}

/// Calls `copy(register offset, dense offset, bytes)` for each piece, with a constant size where it is
/// common.
template <class F>
void for_pieces(const FragmentMap& map, int64_t frame_bytes, F copy) {
  const std::span<const int> threads = map.threads;
  const auto walk = [&](auto size) {
    int64_t slot = 0;
    for (const int piece : map.pieces) {
      for (size_t thread = 0; thread < threads.size(); ++thread) {
        copy(slot + static_cast<int64_t>(thread) * frame_bytes, piece + threads[thread], size);
      }
      slot += size;
    }
  };
  switch (map.piece_bytes) {
    case 4: return walk(std::integral_constant<int, 4>());
    case 8: return walk(std::integral_constant<int, 8>());
    case 16: return walk(std::integral_constant<int, 16>());
    case 32: return walk(std::integral_constant<int, 32>());
    default: return walk(map.piece_bytes);
  }
}

}  // namespace

MatrixPlan::MatrixPlan(const arch::Instruction& record, std::string_view chip)
    : instruction(&record),
      unit(record, chip),
      a(map_fragment(record.a, record.a_type, 1, record.k)),
      b(record.b ? map_fragment(*record.b, record.b_type, 0, record.k) : FragmentMap()),
      d(map_fragment(record.d, record.d_type, 1, record.n)),
      a_scales(record.scales ? arch::scale_places(record, 'A') : std::vector<int>()),
      b_scales(record.scales ? arch::scale_places(record, 'B') : std::vector<int>()) {}

void gather(const FragmentMap& map, const std::byte* registers, int64_t frame_bytes, std::byte* dense) {
  for_pieces(map, frame_bytes, [=](int64_t slot, int element, auto size) {
    std::memcpy(dense + element, registers + slot, size);
  });
}

void scatter(const FragmentMap& map, const std::byte* dense, std::byte* registers, int64_t frame_bytes) {
  for_pieces(map, frame_bytes, [=](int64_t slot, int element, auto size) {
    std::memcpy(registers + slot, dense + element, size);
  });
}

void gather(const DescribedMatrix& matrix, const std::byte* shared, std::byte* dense) {
  const int64_t bytes = matrix.element_bytes;
  const int64_t row_bytes = matrix.k * bytes;
  ensure(!matrix.descriptor.transposed || bytes == 2, "only 16-bit operands are transposed");
  matrix.for_chunks(0, matrix.rows, [&](int64_t address, int row, int column) {
    std::byte* const target = dense + row * row_bytes + column * bytes;
    if (matrix.descriptor.transposed) {
      for (int64_t i = 0; i < 8; ++i) std::memcpy(target + i * row_bytes, shared + address + i * 2, 2);
    } else {
      std::memcpy(target, shared + address, 16);
    }
  });
}

}  // namespace tilewright::sim
