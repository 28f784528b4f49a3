#pragma once

#include "amdgcn/transfer.h"

namespace tilewright::amdgcn {

/// The four words of a buffer descriptor that stands for the wave's scratch, as gfx90a's kernels are given.
constexpr std::array<uint32_t, 4> kScratchDescriptor = {0, 1U << 31, ~0U, 1U << 23};

/// Where one lane's access lands. A buffer's range check may leave fewer bytes than were asked for, or none.
struct Place {
  std::byte* data = nullptr;
  int bytes = 0;
};
using Places = std::array<Place, kMostLanes>;

/// How a vector memory instruction forms its addresses.
struct Addressing {
  enum class Space { Global, Flat, Scratch, Buffer };

  Space space{};
  Operand vector;
  /// The base, or a buffer's scalar offset.
  Operand scalar;
  int64_t offset = 0;
  Operand descriptor;
  bool has_index = false;
  bool has_offset = false;
  /// A compare-and-swap of a word stands for one of a narrower element, so it may overhang its tensor.
  bool may_overhang = false;

  /// Takes what follows the vector address and the data.
  void decode_rest(Decoder& decoder);
  /// For each active lane. Throws KernelError for a stray access.
  void locate(Wave& wave, int bytes, Access access, Places& places) const;
  /// A flat instruction is counted as LDS's if it goes there.
  Queue queue(const Wave& wave) const;
};

}  // namespace tilewright::amdgcn
