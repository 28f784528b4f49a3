#pragma once

#include <optional>

#include "arch/target.h"
#include "ir/function.h"

namespace tilewright::report {

/// A lane of one warp, and the offset of the element at which its access starts.
struct LaneAccess {
  int lane = 0;
  int64_t offset = 0;
};

/// One place in a lowered kernel that touches shared memory.
struct SharedAccess {
  ir::Buffer buffer;
  SourceLocation where;
  /// Such as "read" or "ldmatrix".
  std::string_view kind;
  /// Of each lane. 0 where the hardware moves a whole box or matrix.
  int bytes = 0;
  /// The most passes that lanes served together need, so 1 means no conflict. Absent if that depends on
  /// values that only a call gives.
  std::optional<int> ways;
  /// Lanes that meet in a bank, in the worst case.
  std::vector<LaneAccess> colliding;
};

/// Finds conflicts with no arguments, by evaluating each index in every lane, for a sample of the warps and
/// iterations.
std::vector<SharedAccess> shared_accesses(const ir::Kernel& kernel, const arch::Target& target);

}  // namespace tilewright::report
