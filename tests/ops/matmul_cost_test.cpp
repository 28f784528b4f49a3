#include "ops/matmul_cost.h"

#include <gtest/gtest.h>

namespace tilewright::ops {
namespace {

constexpr MatmulProblem kBf16{{DType::BFloat16}, {DType::BFloat16, Order::ColumnMajor}, {DType::BFloat16}};

int64_t tiles(const MatmulConfig& config, int64_t m, int64_t n) {
  return ceil_div(m, config.block_m) * ceil_div(n, config.block_n);
}

TEST(MatmulCost, SpreadsASmallProblemOverMostMultiprocessors) {
  const arch::Target& target = arch::find_target("sm_90a");
  const MatmulConfig config = choose_matmul_config(kBf16, 1024, 1024, 1024, target);
  EXPECT_GT(tiles(config, 1024, 1024), target.multiprocessors * 3 / 4);
  EXPECT_EQ(config.cluster, 1);
}

TEST(MatmulCost, FollowsTheTargetsFigures) {
  arch::Target target = arch::find_target("sm_90a");
  const MatmulConfig usual = choose_matmul_config(kBf16, 1024, 1024, 1024, target);
  target.multiprocessors = 8;
  const MatmulConfig on_few = choose_matmul_config(kBf16, 1024, 1024, 1024, target);
  EXPECT_LT(tiles(on_few, 1024, 1024), tiles(usual, 1024, 1024));
  target.shared_bytes_per_block -= 48 * 1024;
  EXPECT_LT(choose_matmul_config(kBf16, 1024, 1024, 1024, target).stages, on_few.stages);
}

}  // namespace
}  // namespace tilewright::ops
