#include "sim/test_kernel.h"

namespace tilewright::sim::testing {
namespace {

using enum DType;
using enum SyncKind;

class SimRaces : public ::testing::Test {
 protected:
  SimRaces() { k.launch.check = true; }

  Stmt read(const Expr& index, Here here = Here::current()) { return put(own, 0, get(tile, index), here); }

  TestKernel k{96};
  ir::Buffer tile = k.shared("tile", Int32, 128);
  ir::Buffer own = local("own", Int32, 4);
  Stmt write = put(tile, thread(), thread());
  Stmt barrier = sync(BlockBarrier);
};

TEST_F(SimRaces, ReadsOfWhatNothingWroteAreReportedByteByByte) {
  const Stmt beyond = read(thread() + 1);
  EXPECT_TRUE(
      k.faults({write, barrier, beyond}, {line_of(beyond), "thread 95", "tile[96]", "uninitialised"}));
  EXPECT_NO_THROW(
      k.run({write, barrier, put(own, 0, if_then_else(thread() < 95, get(tile, thread() + 1), 0))}));
  const ir::Buffer bytes = k.shared("bytes", Int8, 4);
  EXPECT_TRUE(
      k.faults({put(bytes, thread() % 3, 1), barrier, {ir::Move{at(bytes), at(local("b", Int8, 4)), 4}}},
               {"bytes[3]", "uninitialised"}));
}

TEST_F(SimRaces, AnotherBuffersLeftoversAreUninitialised) {
  const ir::Buffer later = k.shared("later", Int32, 128);
  k.kernel.shared.back().offset = 0;
  EXPECT_TRUE(k.faults({write, barrier, put(own, 0, get(later, 0))}, {"later[0]", "wrote to tile"}));
  EXPECT_TRUE(
      k.faults({write, barrier, read(0), put(later, thread(), -1)}, {"writes later[0]", "read of tile"}));
}

TEST_F(SimRaces, AMissingBarrierIsFoundEvenWhenTheOrderOfWarpsHidesIt) {
  const Stmt from_first_warp = read(lane());
  EXPECT_TRUE(k.faults({write, from_first_warp},
                       {line_of(from_first_warp), "thread 32", "tile[0]", "thread 0 ", line_of(write)}));
  const Stmt early = when(warp() == 0, {read(lane() + 64)});
  const Stmt rewrite = put(tile, thread(), -1);
  EXPECT_TRUE(
      k.faults({write, barrier, early, rewrite}, {line_of(rewrite), "thread 64", "tile[64]", "race"}));
  EXPECT_NO_THROW(k.run({write, barrier, from_first_warp, early, barrier, rewrite, read(thread())}));
}

TEST_F(SimRaces, LanesOfOneWarpNeedAWarpBarrier) {
  const Stmt neighbour = read(thread() ^ 1);
  EXPECT_TRUE(k.faults({write, neighbour}, {"thread 0 ", "tile[1]", "by thread 1 "}));
  EXPECT_TRUE(k.faults({write, sync(WarpBarrier), neighbour, write}, {"race with the read"}));
  EXPECT_NO_THROW(k.run({write, sync(WarpBarrier), neighbour, sync(WarpBarrier), write}));
}

TEST_F(SimRaces, ReplicasMayStoreEqualValues) {
  EXPECT_NO_THROW(k.run({put(tile, thread() % 8, thread() % 8), read(thread() % 8)}));
  EXPECT_TRUE(k.faults({put(tile, lane(), warp())}, {"thread 32", "race with the write"}));
  EXPECT_TRUE(k.faults({put(tile, lane(), 1), when(warp() == 2, {put(tile, lane(), 2)})}, {"race"}));
}

TEST_F(SimRaces, OrderPassesThroughAChainOfBarriersButNotAroundIt) {
  const Stmt first_pair = when(warp() < 2, {sync(BlockBarrier, 1, 64)});
  const Stmt second_pair = when(warp() > 0, {sync(BlockBarrier, 2, 64)});
  const Stmt last = when(warp() == 2, {read(0)});
  EXPECT_NO_THROW(k.run({write, first_pair, second_pair, last}));
  EXPECT_TRUE(k.faults({write, second_pair, first_pair, last}, {"race"}));
}

TEST_F(SimRaces, AnAsynchronousMoveNeedsItsWaitAndThenABarrier) {
  std::vector<int> data = random_bits<int>(96);
  const Stmt copy{ir::Move{at(k.tensor("x", Int32, data), thread()), at(tile, thread()), 1, {}, true},
                  Here::current()};
  const Stmt commit = sync(CopyCommit);
  const Stmt wait = sync(CopyWait, 0);
  EXPECT_TRUE(k.faults({copy, commit, read(thread())}, {line_of(copy), "no wait"}));
  EXPECT_TRUE(k.faults({copy, commit, barrier, wait, read(lane())}, {line_of(copy), "race"}));
  EXPECT_NO_THROW(k.run({copy, commit, wait, read(thread()), barrier, read(lane())}));
}

TEST_F(SimRaces, AnMbarrierMustBePublishedAndItsBlockKeptAlive) {
  const ir::Access ready = at(k.shared("ready", UInt64, 1));
  EXPECT_TRUE(k.faults({init(ready, 96), arrive(ready)}, {"ready[0]", "race"}));
  k.cluster(2);
  const Stmt signal = when(rank() == 1 && thread() == 95, {arrive(ready, 0)});
  EXPECT_TRUE(k.faults({init(ready, 1), sync(ClusterBarrier), signal}, {"may have exited"}));
  EXPECT_NO_THROW(k.run({init(ready, 1), sync(ClusterBarrier), signal, sync(ClusterBarrier)}));
}

TEST_F(SimRaces, ARelaxedClusterBarrierOrdersOnlyFencedInitialisations) {
  const ir::Access ready = at(k.shared("ready", UInt64, 1));
  k.cluster(2);
  const Stmt relaxed = sync(ClusterBarrier, 1);
  const Stmt fence = sync(BarrierInitFence);
  const Stmt signal = when(rank() == 1 && thread() == 95, {arrive(ready, 0)});
  const Stmt stay = when(rank() == 0, {await(ready, 0)});
  EXPECT_NO_THROW(k.run({init(ready, 1), fence, relaxed, signal, stay}));
  EXPECT_TRUE(k.faults({init(ready, 1), relaxed, signal, stay}, {"ready[0]", "race"}));
  EXPECT_TRUE(k.faults({init(ready, 1), fence, relaxed, signal, relaxed}, {"may have exited"}));
}

}  // namespace
}  // namespace tilewright::sim::testing
