#pragma once

#include "amdgcn/decoder.h"

namespace tilewright::amdgcn {

/// Data-parallel primitives: the first source comes from another lane.
struct Dpp {
  /// -1 where there is no such lane.
  std::array<int8_t, kMostLanes> source{};
  /// The lanes that the row and bank masks leave.
  uint64_t enabled = 0;
  /// A lane with no source reads 0, rather than sitting the instruction out.
  bool reads_zero = false;
  bool reads_inactive = false;

  /// Returns the lanes that take part.
  uint64_t gather(const uint32_t* from, uint64_t exec, Register& to) const;
};

std::optional<Dpp> decode_dpp(Decoder& decoder);

}  // namespace tilewright::amdgcn
