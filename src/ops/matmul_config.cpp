#include "ops/matmul_config.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "numeric/dot.h"
#include "numeric/dtype.h"
#include "ops/matmul_cost.h"
#include "ops/matmul_in_place.h"

namespace tilewright::ops {
namespace {

MatmulConfig weigh(MatmulProblem problem, const MatmulSizes& sizes, const arch::Target& target) {
  if (const auto config = choose_in_place_config(problem, sizes, target)) return *config;
  // This model counts bytes, so it sees two 4-bit operands as 8-bit ones of half the depth.
  const int in_byte = is_sub_byte(problem.a.type) && is_sub_byte(problem.b.type) ? 2 : 1;
  for (DType* type : {&problem.a.type, &problem.b.type}) {
    if (is_sub_byte(*type)) *type = is_float(*type) ? DType::Float8E4M3 : DType::Int8;
  }
  MatmulConfig config =
      choose_matmul_config(problem, sizes.m, sizes.n, sizes.k / in_byte, target, sizes.batch);
  const int row_bytes = config.block_k + config.block_k * in_byte / numeric::kScaleBlock;
  const int room = target.shared_bytes_per_block / ((config.block_m + config.block_n) * row_bytes);
  if (problem.scales) config.stages = std::min(config.stages, std::max(room, 2));
  config.block_k *= in_byte;
  return config;
}

}  // namespace

MatmulConfig choose_config(const MatmulProblem& problem, const MatmulSizes& sizes,
                           const arch::Target& target) {
  // Weighing the configurations takes longer than a launch.
  constexpr size_t kMostRemembered = 4096;
  thread_local std::map<std::tuple<MatmulSizes, const arch::Target*, MatmulProblem>, MatmulConfig> known;
  const std::tuple key{sizes, &target, problem};
  if (const auto found = known.find(key); found != known.end()) return found->second;
  if (known.size() == kMostRemembered) known.clear();
  return known[key] = weigh(problem, sizes, target);
}

Schedule schedule_for(const MatmulConfig& config, const arch::Target& target) {
  Schedule schedule;
  if (target.has(arch::Feature::Clusters)) schedule.cluster = config.cluster;
  if (config.cluster_width != 0) schedule.cluster_width = config.cluster_width;
  if (config.ping_pong) schedule.ping_pong = true;
  if (config.split_k > 1) schedule.split_k = config.split_k;
  if (config.stream_k) schedule.stream_k = true;
  if (config.outsize) schedule.persistent = false;
  return schedule;
}

}  // namespace tilewright::ops
