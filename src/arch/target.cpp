#include "arch/target.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "support/diagnostics.h"

namespace tilewright::arch {

bool Target::has(Feature feature) const { return std::ranges::find(features, feature) != features.end(); }

std::span<const Target> targets() {
  using enum Feature;
  constexpr int kKiB = 1024;
  // The driver keeps 1 KiB of a multiprocessor's shared memory for each block.
  static const std::array records{
      Target{.name = "sm_80",
             .chip = "a100",
             .compute_capability = 80,
             .shared_bytes_per_block = 163 * kKiB,
             .shared_bytes_per_multiprocessor = 164 * kKiB,
             .multiprocessors = 108,
             .features = {AsyncCopy, MatrixLoad}},
      Target{.name = "sm_89",
             .chip = "l40",
             .compute_capability = 89,
             .shared_bytes_per_block = 99 * kKiB,
             .shared_bytes_per_multiprocessor = 100 * kKiB,
             .multiprocessors = 142,
             .features = {AsyncCopy, MatrixLoad, Fp8Conversion}},
      Target{.name = "sm_90a",
             .chip = "h100",
             .compute_capability = 90,
             .forward_compatible = false,
             .shared_bytes_per_block = 227 * kKiB,
             .shared_bytes_per_multiprocessor = 228 * kKiB,
             .multiprocessors = 132,
             .features = {AsyncCopy, MatrixLoad, MatrixStore, TensorCopy, Clusters, RegisterHandover,
                          Fp8Conversion}},
  };
  return records;
}

const Target& find_target(std::string_view name) {
  std::vector<std::string_view> known;
  for (const Target& target : targets()) {
    if (target.name == name) return target;
    known.push_back(target.name);
  }
  fail<ArgumentError>("unknown target '{}'; the targets are {}", name, fmt::join(known, ", "));
}

}  // namespace tilewright::arch
