#pragma once

#include <compare>
#include <cstdint>

#include "arch/target.h"
#include "tilewright/schedule.h"

namespace tilewright::ops {

struct MatmulProblem;

/// How a product is computed. Where the operands are swapped, M and N are those of the transposed product.
struct MatmulConfig {
  int block_m = 0;
  int block_n = 0;
  int block_k = 0;
  int threads = 0;
  int stages = 0;
  int cluster = 1;
  /// Reverses the problem's `swapped`, so that a few rows become the instructions' N, which may be short.
  bool turned = false;
  /// As in Schedule. A width of 0 is left to the compiler.
  int cluster_width = 0;
  bool ping_pong = false;
  int split_k = 1;
  bool stream_k = false;
  /// The stages fill shared memory, so results leave through them and blocks cannot be persistent.
  bool outsize = false;

  auto operator<=>(const MatmulConfig&) const = default;  // NOLINT(modernize-use-nullptr)
};

struct MatmulSizes {
  int64_t m = 0;
  int64_t n = 0;
  int64_t k = 0;
  /// Products of that size in one launch.
  int64_t batch = 1;

  auto operator<=>(const MatmulSizes&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// The cost models' choice.
MatmulConfig choose_config(const MatmulProblem& problem, const MatmulSizes& sizes,
                           const arch::Target& target);

Schedule schedule_for(const MatmulConfig& config, const arch::Target& target);

}  // namespace tilewright::ops
