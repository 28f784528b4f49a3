#pragma once

#include <optional>

namespace tilewright {

/// Overrides of the compiler's choices. They change speed, never results. One that cannot be honoured
/// leaves a remark.
struct Schedule {
  /// Move pipelined copies to an extra producer warp.
  std::optional<bool> warp_specialize;
  /// Launch only as many blocks as the GPU holds at once; each walks many tiles.
  std::optional<bool> persistent;
  /// Blocks to a cluster, 1 or 2. Two blocks load the operand that they share once.
  std::optional<int> cluster;
};

}  // namespace tilewright
