#include "ops/matmul_promoted.h"

#include <algorithm>

#include "passes/teams.h"
#include "support/integers.h"

namespace tilewright::ops {
namespace {

using Span = FloatScales::Span;

constexpr int kGroupRows = 64;
constexpr int kGroupThreads = 128;
constexpr int kWorkingRegisters = 32;
constexpr int kStagingBytesPerWarp = 4096;
constexpr int kBarrierBytes = 256;

// Cycles, from an H100's times for the same tiles with and without promotion.
constexpr double kPerStep = 100;
/// With no other group to multiply meanwhile, the matrix cores wait for the additions.
constexpr double kPerLoneStep = 150;
constexpr double kPerLoneColumn = 2;
/// Where the scale varies along a tile's columns, each thread reads and multiplies many.
constexpr double kPerScaledColumn = 2;

/// How many scales a step takes along one side of a tile.
int scales_along(const FloatScales& scales, int side) {
  if (!scales.in_blocks_of_k) return 0;
  return scales.outer == Span::One ? side : static_cast<int>(ceil_div(side, kScaledBlock)) + 1;
}

bool varies_among_columns(const FloatScales& scales, int columns) {
  if (!scales.in_blocks_of_k || scales.outer == Span::All) return false;
  return scales.outer == Span::One || (columns % kScaledBlock != 0 && kScaledBlock % columns != 0);
}

}  // namespace

std::optional<double> fit_to_promotion(const MatmulProblem& problem, MatmulConfig& config,
                                       const arch::Target& target) {
  auto [rows, columns] = problem.float_scales.value_or(std::pair<FloatScales, FloatScales>{});
  if (problem.swapped() != config.turned) std::swap(rows, columns);
  const bool scales_columns = varies_among_columns(columns, config.block_n);

  // The compiler keeps a second sum for the whole tile, or else for half of it.
  const int sums = config.block_m * config.block_n / config.threads;
  const int held_scales = config.block_n / (columns.outer == Span::One ? 4 : 8);
  const int working = kWorkingRegisters + (scales_columns ? held_scales : 0);
  const int registers = passes::consumer_registers(config.threads, target);
  const bool halves = 2 * sums + kWorkingRegisters > registers;
  if (config.ping_pong || sums + (halves ? sums / 2 : sums) + working > registers) return std::nullopt;

  const int block_bytes = (config.block_m + config.block_n) * kScaledBlock +
                          4 * (scales_along(rows, config.block_m) + scales_along(columns, config.block_n));
  const int staging = config.turned ? 0 : config.threads / target.lanes * kStagingBytesPerWarp;
  const int room = target.shared_bytes_per_block - staging - kBarrierBytes;
  config.stages = std::min(room / (block_bytes * (config.block_k / kScaledBlock)), config.stages);

  const int repeats = config.block_m / kGroupRows * kGroupThreads / config.threads;
  return (config.threads == kGroupThreads ? kPerLoneStep + kPerLoneColumn * config.block_n : kPerStep) +
         (scales_columns ? kPerScaledColumn * config.block_n * repeats : 0);
}

}  // namespace tilewright::ops
