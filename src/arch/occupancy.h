#pragma once

#include <optional>

#include "arch/target.h"

namespace tilewright::arch {

struct BlockNeeds {
  int threads = 0;
  /// Of each thread, or 0 if they are not known.
  int registers = 0;
  int64_t shared_bytes = 0;
};

/// What one multiprocessor holds at once.
struct Occupancy {
  int64_t blocks = 0;
  int64_t warps = 0;
  int64_t most_warps = 0;
  /// Such as "registers".
  std::string_view limited_by;
};

/// Absent for a target that stands for no one chip.
std::optional<Occupancy> occupancy_of(const BlockNeeds& needs, const Target& target);

}  // namespace tilewright::arch
