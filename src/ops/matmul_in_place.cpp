#include "ops/matmul_in_place.h"

#include <algorithm>
#include <array>
#include <functional>
#include <limits>
#include <vector>

#include "arch/instruction.h"
#include "numeric/dtype.h"
#include "ops/matmul_cycles.h"
#include "ops/matmul_promoted.h"
#include "passes/clusters.h"
#include "passes/teams.h"
#include "support/integers.h"

namespace tilewright::ops {
namespace {

constexpr int kLineBytes = InPlaceProduct::kLineBytes;
constexpr int kGroupRows = InPlaceProduct::kGroupRows;
constexpr int kGroupThreads = InPlaceProduct::kGroupThreads;
constexpr int kWidest = 256;
constexpr int kLeastStages = 4;
constexpr int kMostStages = 8;
constexpr int kMostSmallStages = 12;
constexpr int kMostSmallRows = 160;
constexpr int kMostDeepRows = 192;
constexpr int kWorkingRegisters = 56;
/// With one tile to a block, and an epilogue that only converts.
constexpr int kOutsizeWorkingRegisters = 48;
constexpr int kBarrierBytes = 1024;
constexpr int kStagingBytesPerWarp = 4096;
constexpr int kSwizzledRows = 8;
/// One warp group holds a square tile of this side.
constexpr int kPingPongSide = 128;

bool is_read_in_place(DType type, const InPlaceProduct::Operand& operand, const arch::Target& target) {
  if (type == DType::Float32) type = DType::TFloat32;
  return operand.row_bytes % 16 == 0 &&
         std::ranges::any_of(arch::instructions_for(target), [&](const arch::Instruction* instruction) {
           return instruction->asynchronous && instruction->b_type == type &&
                  (operand.k_innermost || instruction->transposes_shared);
         });
}

/// A stage has `lines` of K. Nothing if the tile does not fit.
std::optional<MatmulConfig> complete(const InPlaceProduct& product, int block_m, int block_n, int lines,
                                     const arch::Target& target) {
  const int groups = block_m / kGroupRows;
  const int threads = (groups > 3 ? groups / 2 : groups) * kGroupThreads;
  const int spare_registers = passes::consumer_registers(threads, target) - block_m * block_n / threads;
  const int rows = block_m + block_n;
  if (lines > 1 && rows > kMostDeepRows) return std::nullopt;
  const int most_stages = lines == 1 && rows <= kMostSmallRows ? kMostSmallStages : kMostStages;
  const int row_bytes = lines * kLineBytes;
  // Two such blocks would crowd onto one multiprocessor while others stood idle.
  if (2 * most_stages * rows * row_bytes <= target.shared_bytes_per_block) return std::nullopt;
  for (const int bytes_per_warp : {kStagingBytesPerWarp, kStagingBytesPerWarp / 2, 0}) {
    const int staging =
        std::min(block_m * block_n * product.result_bytes, threads / target.lanes * bytes_per_warp);
    const int stages = (target.shared_bytes_per_block - staging - kBarrierBytes) / (rows * row_bytes);
    if (stages < kLeastStages) continue;
    MatmulConfig config{block_m, block_n, row_bytes / product.element_bytes, threads,
                        std::min(stages, most_stages)};
    config.outsize = staging == 0;
    if (spare_registers < (config.outsize ? kOutsizeWorkingRegisters : kWorkingRegisters)) break;
    return config;
  }
  return std::nullopt;
}

std::vector<MatmulConfig> tiles(const InPlaceProduct& product, bool turned, const arch::Target& target) {
  std::vector<MatmulConfig> found;
  // Rows of results shorter than this leave slowly, but a turned tile's are its columns.
  const int narrowest = turned ? 8 : 32;
  for (int block_m = kGroupRows; block_m <= kWidest; block_m += kGroupRows) {
    for (int block_n = narrowest; block_n <= kWidest; block_n += block_n < 32 ? 8 : 16) {
      const bool keeps_swizzle =
          product.right.k_innermost || block_n == 32 || block_n * product.element_bytes % kLineBytes == 0;
      for (const int lines : {1, 2}) {
        std::optional<MatmulConfig> config = complete(product, block_m, block_n, lines, target);
        if (!config || !keeps_swizzle) continue;
        config->turned = turned;
        found.push_back(*config);
      }
    }
  }
  return found;
}

/// Calls `visit` with each way for blocks to share operands and loops.
void for_each_schedule(const InPlaceProduct& product, MatmulConfig config, const arch::Target& target,
                       const std::function<void(const MatmulConfig&)>& visit) {
  constexpr std::array<std::pair<int, int>, 8> kClusters{
      {{1, 1}, {2, 1}, {1, 2}, {4, 1}, {1, 4}, {2, 2}, {4, 2}, {2, 4}}};
  const int largest = static_cast<int>(target.resident_clusters.size());
  const int right_lines = config.block_n * config.block_k * product.element_bytes / kLineBytes;
  for (const auto& [width, height] : kClusters) {
    config.cluster = width * height;
    config.cluster_width = config.cluster > 1 ? width : 0;
    // Each block of a cluster loads whole atoms of the swizzle, or else whole tiles in turn.
    if (right_lines % (kSwizzledRows * height) != 0 &&
        right_lines * kLineBytes < passes::kLeastBytesLoadedInTurn)
      continue;
    if (config.cluster > 2 && !(product.left.k_innermost && product.right.k_innermost)) continue;
    for (const int shares : {1, 2, 3, 4, 6, 8}) {
      MatmulConfig split = config;
      split.split_k = shares;
      if (shares * config.cluster <= largest) visit(split);
    }
    if (config.outsize || config.cluster > 2 ||
        config.block_m * config.block_n < kPingPongSide * kPingPongSide)
      continue;
    MatmulConfig streamed = config;
    streamed.stream_k = true;
    visit(streamed);
    if (config.block_m == kPingPongSide && config.block_n == kPingPongSide) {
      MatmulConfig alternating = config;
      alternating.threads = kGroupThreads;
      alternating.ping_pong = true;
      visit(alternating);
    }
  }
}

/// A rarer kernel must win by a margin, so that neighbouring sizes share the common ones.
double handicap(const InPlaceProduct& product, const MatmulConfig& config) {
  constexpr double kEach = 0.009;
  constexpr double kForWorkspace = 0.02;
  int rarities = int{config.block_n % kGroupRows != 0} + int{config.split_k > 1} + int{config.outsize};
  // Where rows straddle lines, clusters are the rule.
  if (product.left.row_bytes % kLineBytes == 0 && product.right.row_bytes % kLineBytes == 0)
    rarities += int{config.cluster > 1} + int{config.cluster > 2};
  return 1 + kEach * rarities + (config.stream_k ? kForWorkspace : 0);
}

/// Likewise, the model sees M only as finely as tiles can follow it.
int64_t rounded_rows(int64_t rows) {
  return round_up(rows, rows <= 32 ? 8 : (rows <= 1024 ? 16 : kGroupRows));
}

}  // namespace

std::optional<MatmulConfig> choose_in_place_config(const MatmulProblem& problem, const MatmulSizes& sizes,
                                                   const arch::Target& target) {
  if (problem.exact || problem.scales || !target.has(arch::Feature::TensorCopy) ||
      is_sub_byte(problem.a.type) || is_sub_byte(problem.b.type) || problem.a.order == Order::Strided ||
      problem.b.order == Order::Strided) {
    return std::nullopt;
  }
  const int element = bytes_of(problem.a.type);
  const auto operand = [&](int64_t extent, bool k_innermost) {
    return InPlaceProduct::Operand{extent, k_innermost, (k_innermost ? sizes.k : extent) * element};
  };
  InPlaceProduct product{operand(sizes.m, problem.a.order != Order::ColumnMajor),
                         operand(sizes.n, problem.b.order == Order::ColumnMajor),
                         sizes.k * element,
                         element,
                         bytes_of(problem.out.type),
                         std::max<int64_t>(sizes.batch, 1)};
  if (!is_read_in_place(problem.a.type, product.left, target) ||
      !is_read_in_place(problem.b.type, product.right, target))
    return std::nullopt;
  product.left.extent = rounded_rows(sizes.m);
  if (problem.swapped()) std::swap(product.left, product.right);

  // Scales and biases arrive beside the stages, where two sets of threads cannot share them.
  const bool can_alternate = !problem.promote && !problem.float_scales && !problem.epilogue.bias;
  const bool only_converts = can_alternate && !problem.accumulate && problem.epilogue == Epilogue{};
  std::optional<MatmulConfig> best;
  double least = std::numeric_limits<double>::infinity();
  for (const bool turned : {false, true}) {
    if (turned) std::swap(product.left, product.right);
    for (MatmulConfig tile : tiles(product, turned, target)) {
      if (tile.outsize && !only_converts) continue;
      const std::optional<double> promotion = problem.promote ? fit_to_promotion(problem, tile, target) : 0;
      if (!promotion) continue;
      for_each_schedule(product, tile, target, [&](const MatmulConfig& config) {
        if (config.ping_pong && !can_alternate) return;
        const double cost = modelled_cycles(product, config, *promotion, target) * handicap(product, config);
        if (cost >= least) return;
        best = config;
        least = cost;
      });
    }
  }
  return best;
}

}  // namespace tilewright::ops
