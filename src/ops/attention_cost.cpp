#include "ops/attention_cost.h"

#include <algorithm>
#include <array>

#include "passes/teams.h"
#include "support/diagnostics.h"
#include "support/integers.h"

namespace tilewright::ops {
namespace {

struct Tile {
  int queries;
  int keys;
};

// Fastest first: more queries share each load of K and V, and more keys share each rescaling of the result.
constexpr auto kTiles = std::to_array<Tile>(
    {{192, 128}, {128, 128}, {128, 64}, {128, 32}, {64, 64}, {64, 32}, {64, 16}, {32, 16}});

constexpr int kElementBytes = 2;
/// A swizzled line of shared memory.
constexpr int kWidthStep = 64;
constexpr int kQueriesPerWarp = 16;
constexpr int kStages = 2;
constexpr int kWorkingRegisters = 32;

bool has_producer(const AttentionProblem& problem, const arch::Target& target) {
  return target.has(arch::Feature::TensorCopy) && problem.k != Strides::Any && problem.v != Strides::Any &&
         problem.key_dim * kElementBytes % 16 == 0 && problem.value_dim * kElementBytes % 16 == 0;
}

bool fits_shared_memory(const AttentionConfig& config, const arch::Target& target) {
  // Without asynchronous copies, the second stage is in registers.
  const int stages = target.has(arch::Feature::AsyncCopy) ? config.stages : 1;
  const int elements = config.queries * (config.key_width + config.keys) +
                       stages * config.keys * (config.key_width + config.value_width);
  return elements * kElementBytes <= target.shared_bytes_per_block;
}

bool fits_registers(const AttentionConfig& config, bool is_fed, const arch::Target& target) {
  // The result, the scores, and the weights at half their size.
  const int sums = config.queries * (config.value_width + config.keys * 3 / 2) / config.threads;
  if (is_fed) return sums + kWorkingRegisters <= passes::consumer_registers(config.threads, target);
  // Operands and the next tiles pass through registers too.
  const int passing =
      config.keys * (config.key_width + config.value_width) / 2 / config.threads + config.keys / 2;
  return config.queries <= 128 && config.keys <= 64 &&
         sums + passing + kWorkingRegisters <= std::min(target.registers_per_thread, 256);
}

}  // namespace

AttentionConfig choose_attention_config(const AttentionProblem& problem, const arch::Target& target) {
  AttentionConfig config{.key_width = static_cast<int>(round_up(problem.key_dim, kWidthStep)),
                         .value_width = static_cast<int>(round_up(problem.value_dim, kWidthStep)),
                         .stages = kStages};
  for (const Tile tile : kTiles) {
    config.queries = tile.queries;
    config.keys = tile.keys;
    config.threads = tile.queries / kQueriesPerWarp * target.lanes;
    if (fits_shared_memory(config, target) && fits_registers(config, has_producer(problem, target), target))
      break;
  }
  return config;
}

}  // namespace tilewright::ops
