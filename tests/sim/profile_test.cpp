#include "sim/test_kernel.h"

namespace tilewright::sim::testing {
namespace {

using enum DType;

class SimProfile : public ::testing::Test {
 protected:
  Profile profile(Body body) {
    Profile counts;
    k.launch.profile = &counts;
    k.run(std::move(body));
    k.launch.profile = nullptr;
    return counts;
  }
  int64_t conflicts(ir::Stmt::Node node) { return profile({{std::move(node)}}).bank_conflict_cycles; }
  int64_t load_conflicts(const Expr& word, int words) {
    return conflicts(ir::Move{at(tile, word), at(own), words});
  }

  TestKernel k{32};
  std::vector<int> data = std::vector<int>(128);
  ir::Buffer x = k.tensor("x", Int32, data);
  ir::Buffer tile = k.shared("tile", Int32, 2048);
  ir::Buffer own = local("own", Int32, 4);
};

TEST_F(SimProfile, WordsConflictAsTheProgrammingGuideSays) {
  for (const auto& [stride, ways] : {std::pair{0, 1}, {1, 1}, {2, 2}, {3, 1}, {8, 8}, {32, 32}, {33, 1}}) {
    EXPECT_EQ(load_conflicts(lane() * stride, 1), ways - 1) << stride;
  }
  EXPECT_EQ(load_conflicts(lane() / 8 * 32, 1), 3);
  EXPECT_EQ(profile({put(k.shared("bytes", Int8, 32), lane(), 1)}).bank_conflict_cycles, 0);
  EXPECT_EQ(profile({when(lane() < 5, {put(tile, lane() * 32, 1)})}).bank_conflict_cycles, 4);
}

TEST_F(SimProfile, VectorsConflictWithinHalfAndQuarterWarps) {
  EXPECT_EQ(load_conflicts(lane() * 2, 2), 0);
  EXPECT_EQ(load_conflicts(lane() * 4, 2), 2);
  EXPECT_EQ(load_conflicts(lane() * 4, 4), 0);
  EXPECT_EQ(load_conflicts(lane() * 32, 4), 28);
  EXPECT_EQ(conflicts(ir::Move{at(x, lane() * 4), at(tile, lane() * 8), 4, {}, true}), 4);
}

TEST_F(SimProfile, MatrixLoadsConflictWithinEachMatrix) {
  EXPECT_EQ(conflicts(ir::MatrixMove{at(own), at(tile, lane() * 32), 4}), 28);
  EXPECT_EQ(conflicts(ir::MatrixMove{at(own), at(tile, lane() * 32), 1}), 7);
  EXPECT_EQ(conflicts(ir::MatrixMove{at(own), at(tile, lane() * 32 + lane() % 8 * 4), 4}), 0);
}

TEST_F(SimProfile, CountsEachInstructionOnceForItsWarp) {
  k.kernel.threads = 96;
  k.launch.grid = {5, 1, 1};
  const Profile counts =
      profile({repeat(2, [&](const Expr&) { return Body{put(tile, thread(), get(x, 0))}; }),
               sync(SyncKind::BlockBarrier), when(thread() == 0, {put(own, 0, get(tile, 0))})});
  EXPECT_EQ(counts.blocks, 5);
  const std::map<std::string, int64_t> expected{
      {"global_load", 30}, {"shared_store", 30}, {"block_barrier", 15}, {"shared_load", 5}};
  EXPECT_EQ(counts.instructions, expected);
}

}  // namespace
}  // namespace tilewright::sim::testing
