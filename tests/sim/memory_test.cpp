#include "sim/test_kernel.h"

namespace tilewright::sim::testing {
namespace {

using enum DType;
using enum SyncKind;

TEST(SimMemory, SharedAndLocalMemoryStartPoisonedInEveryBlock) {
  TestKernel k(1);
  k.launch.grid = {40, 1, 1};
  std::vector<int> out(80);
  const ir::Buffer y = k.tensor("y", Int32, out);
  const ir::Buffer tile = k.shared("tile", Int32, 1);
  const ir::Buffer own = local("own", Int32, 1);
  k.run({put(y, block() * 2, get(tile, 0)), put(y, block() * 2 + 1, get(own, 0)), put(tile, 0, 1),
         put(own, 0, 1)});
  EXPECT_EQ(out, std::vector(80, -1));
}

TEST(SimMemory, StrayAccessesFaultInEverySpace) {
  TestKernel k(32);
  std::vector<int> data(30);
  const ir::Buffer own = local("own", Int32, 4);
  const ir::Buffer x = k.tensor("x", Int32, data);
  EXPECT_TRUE(k.faults({put(own, 0, get(x, thread()))}, {"thread 30", "reads x[30]", "0 to 29"}));
  EXPECT_TRUE(k.faults({put(k.shared("tile", Int32, 64), 2 - thread(), 1)}, {"thread 3", "writes tile[-1]"}));
  EXPECT_TRUE(k.faults({put(own, thread(), 1)}, {"thread 4", "writes own[4]"}));
  EXPECT_TRUE(k.faults({{ir::Move{at(x, 28), at(own), 4}}}, {"reads 4 elements at x[28]"}));
  EXPECT_TRUE(k.faults({{ir::Move{at(x, 2), at(own), 4}}}, {"x[2]", "not aligned to 16 bytes"}));
  EXPECT_TRUE(k.faults({{ir::Move{at(x), at(own), 3}}}, {"12 bytes"}));
}

TEST(SimMemory, ElementsOfEveryWidthKeepTheirSignThroughRegisters) {
  const std::vector<std::pair<DType, int64_t>> all_ones{
      {Bool, 1},        {Int8, -1},  {UInt8, 0xff},        {Int16, -1},
      {UInt16, 0xffff}, {Int32, -1}, {UInt32, 0xffffffff}, {Int64, -1}};
  for (const int threads : {5, 32}) {
    for (const auto& [type, expected] : all_ones) {
      TestKernel k(threads);
      std::vector<int64_t> out(size_t{2} * threads);
      const ir::Buffer y = k.tensor("y", Int64, out);
      const ir::Buffer own = local("own", type, 2);
      k.run({put(own, 0, thread() % 2), put(y, thread() * 2, get(own, 0)),
             put(y, thread() * 2 + 1, get(own, 1))});
      for (int i = 0; i < 2 * threads; ++i)
        ASSERT_EQ(out[i], i % 2 == 0 ? i / 2 % 2 : expected) << name_of(type);
    }
  }
}

TEST(SimMemory, AReversedViewReachesBelowItsFirstElement) {
  TestKernel k(4);
  std::vector<int> data(4);
  const ir::Buffer x = k.tensor("x", Int32, data);
  k.launch.values[0] = {.data = reinterpret_cast<std::byte*>(&data[3]), .first = -3, .last = 0};
  k.run({put(x, 0 - thread(), thread())});
  EXPECT_EQ(data, (std::vector{3, 2, 1, 0}));
}

TEST(SimMemory, GuardedLoadsGiveZerosAndGuardedStoresAreSkipped) {
  TestKernel k(32);
  std::vector<int> in = random_bits<int>(40);
  std::vector<int> out(128, 7);
  const ir::Buffer own = local("own", Int32, 4);
  const ir::Buffer x = k.tensor("x", Int32, in);
  k.run({{ir::Move{at(x, ir::checked(thread() * 4, 40, x)), at(own), 4, thread() < 10}},
         {ir::Move{at(own), at(k.tensor("y", Int32, out), thread() * 4), 4, thread() < 20}}});
  for (int i = 0; i < 128; ++i) EXPECT_EQ(out[i], i < 40 ? in[i] : i < 80 ? 0 : 7);
}

TEST(SimMemory, ADirectCopysLanesLandSideBySide) {
  TestKernel k(64, "gfx950");
  std::vector<int> in(256);
  const ir::Buffer x = k.tensor("x", Int32, in);
  const ir::Move swapped{
      at(x, lane() * 4), at(k.shared("tile", Int32, 256), (lane() ^ 1) * 4), 4, {}, true, {}, i32(0)};
  EXPECT_TRUE(k.faults({{swapped}}, {"tile[4]", "side by side from 0"}));
}

TEST(SimMemory, AsynchronousMovesLandOnlyWhenTheirOwnThreadWaitsForTheirGroup) {
  TestKernel k(32);
  std::vector<int> in = random_bits<int>(96);
  std::vector<int> out(96);
  const ir::Buffer x = k.tensor("x", Int32, in);
  const ir::Buffer y = k.tensor("y", Int32, out);
  const ir::Buffer tile = k.shared("tile", Int32, 96);
  const auto slot = [](const Expr& stage) { return stage * 32 + thread(); };
  k.run({repeat(3,
                [&](const Expr& i) {
                  return Body{put(tile, slot(i), 5),
                              {ir::Move{at(x, slot(i)), at(tile, slot(i)), 1, thread() != 3, true}},
                              when(i < 2, {sync(CopyCommit)})};
                }),
         when(thread() < 8, {sync(CopyWait, 1)}, {when(thread() < 16, {sync(CopyWait, 0)})}),
         repeat(3, [&](const Expr& i) { return Body{put(y, slot(i), get(tile, slot(i)))}; })});
  for (int i = 0; i < 96; ++i) {
    const int t = i % 32;
    const int landed_groups = t < 8 ? 1 : t < 16 ? 2 : 0;
    EXPECT_EQ(out[i], i / 32 >= landed_groups ? -1 : t == 3 ? 0 : in[i]) << i;
  }
}

/// Lane l names row (5 * l) % 32. Returns which element of the tile is half `half` of word `word` of `lane`.
int matrix_element(bool transposed, int lane, int word, int half) {
  const int along = 2 * (lane % 4) + half;
  const int row = transposed ? along : lane / 4;
  return (word * 8 + row) * 5 % 32 * 8 + (transposed ? lane / 4 : along);
}

TEST(SimMemory, MatrixLoadsAndStoresFollowTheManual) {
  for (const int count : {1, 2, 4}) {
    for (const bool transposed : {false, true}) {
      TestKernel k(32);
      std::vector<uint16_t> in = random_bits<uint16_t>(256);
      std::vector<uint16_t> held(256);
      std::vector<uint16_t> stored(256);
      const ir::Buffer tile = k.shared("tile", UInt16, 256);
      const ir::Buffer copy = k.shared("copy", UInt16, 256);
      const ir::Buffer own = local("own", UInt16, 8);
      const Expr row = if_then_else(lane() < 8 * count, lane() * 5 % 32 * 8, -1);
      k.run({{ir::Move{at(k.tensor("in", UInt16, in), lane() * 8), at(tile, lane() * 8), 8}},
             {ir::MatrixMove{at(own), at(tile, row), count, transposed}},
             {ir::Move{at(own), at(k.tensor("held", UInt16, held), lane() * 8), 8}},
             {ir::MatrixMove{at(own), at(copy, row), count, transposed, true}},
             {ir::Move{at(copy, lane() * 8), at(k.tensor("stored", UInt16, stored), lane() * 8), 8}}});
      for (int i = 0; i < 256; ++i) {
        const int element = matrix_element(transposed, i / 8, i % 8 / 2, i % 2);
        const uint16_t expected = i % 8 / 2 < count ? in[element] : 0xffff;
        ASSERT_EQ(held[i], expected);
        ASSERT_EQ(stored[element], expected);
      }
    }
  }
}

TEST(SimMemory, MatrixMovesNeedAlignedRowsAndTheWholeWarp) {
  TestKernel k(32, "sm_80");
  const ir::Buffer tile = k.shared("tile", UInt16, 512);
  const ir::Buffer own = local("own", UInt16, 8);
  EXPECT_TRUE(k.faults({{ir::MatrixMove{at(own), at(tile, lane() * 12)}}}, {"thread 1", "aligned to 16"}));
  EXPECT_TRUE(k.faults({when(lane() > 0, {{ir::MatrixMove{at(own), at(tile)}}})}, {"31 of the warp's 32"}));
  EXPECT_TRUE(k.faults({{ir::MatrixMove{at(own), at(tile), 4, false, true}}}, {"sm_80 has no stmatrix"}));
}

}  // namespace
}  // namespace tilewright::sim::testing
