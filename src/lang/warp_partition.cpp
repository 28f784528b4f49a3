#include "lang/warp_partition.h"

#include <cstdint>

#include "support/diagnostics.h"

namespace tilewright::lang {

std::pair<int, int> warp_partition(GemmWarpPolicy policy, int m, int n, int warps) {
  constexpr int kTile = 16;
  constexpr int kMaxWarps = 32;
  std::pair best{0, 0};
  std::pair least{true, INT64_MAX};
  for (int along_m = 1; along_m <= warps && warps <= kMaxWarps && m > 0 && n > 0; ++along_m) {
    const int along_n = warps / along_m;
    if (warps % along_m != 0 || m % (along_m * kTile) != 0 || n % (along_n * kTile / 2) != 0) continue;
    const std::int64_t loads = std::int64_t{m} / along_m + n / along_n;
    const std::int64_t crossing = policy == GemmWarpPolicy::FullRow ? along_n : along_m;
    // Only NVIDIA has instructions half a tile wide.
    const std::pair cost{n % (along_n * kTile) != 0, policy == GemmWarpPolicy::Square ? loads : crossing};
    if (cost >= least) continue;
    best = {along_m, along_n};
    least = cost;
  }
  if (best.first != 0) return best;
  fail<ArgumentError>(
      "{} warps cannot share a {} x {} result: use 1 to {}, each with a multiple of 16 rows and of 8 columns",
      warps, m, n, kMaxWarps);
}

}  // namespace tilewright::lang
