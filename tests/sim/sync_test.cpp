#include "sim/test_kernel.h"

namespace tilewright::sim::testing {
namespace {

using enum DType;
using enum SyncKind;

TEST(SimSync, ABlockBarrierCarriesDataBetweenWarpsAndItsAbsenceShows) {
  TestKernel k(80);
  std::vector<int> out(80);
  const ir::Buffer tile = k.shared("tile", Int32, 80);
  const Stmt write = put(tile, thread(), thread());
  const Stmt read = put(k.tensor("out", Int32, out), thread(), get(tile, 79 - thread()));
  k.run({write, read});
  EXPECT_EQ(out[0], -1);
  k.check({write, sync(BlockBarrier), read});
  for (int t = 0; t < 80; ++t) EXPECT_EQ(out[t], 79 - t);
}

TEST(SimSync, ANamedBarrierHoldsOnlyItsOwnThreads) {
  TestKernel k(160);
  std::vector<int> out(128);
  const ir::Buffer tile = k.shared("tile", Int32, 128);
  const auto pair = [&](int id) {
    return Body{put(tile, thread(), thread()), sync(BlockBarrier, id, 64),
                put(k.tensor("out", Int32, out), thread(), get(tile, thread() ^ 32))};
  };
  k.check({when(warp() < 2, pair(1), {when(warp() < 4, pair(2))})});
  for (int t = 0; t < 128; ++t) EXPECT_EQ(out[t], t ^ 32);
  EXPECT_TRUE(k.faults({sync(BlockBarrier, 1, 48)}, {"48 threads", "multiple of 32"}));
  EXPECT_TRUE(k.faults({sync(BlockBarrier, 1, warp() * 32 + 64)}, {"expects 96", "expect 64"}));
  EXPECT_TRUE(k.faults({sync(BlockBarrier, 16)}, {"0 to 15"}));
}

TEST(SimSync, ABarrierThatOnlySomeThreadsReachIsADeadlock) {
  TestKernel k(128);
  const Stmt barrier = sync(BlockBarrier);
  EXPECT_TRUE(
      k.faults({when(thread() % 2 == 0, {barrier})}, {line_of(barrier), "deadlock", "16 of the warp's"}));
  EXPECT_TRUE(k.faults({when(warp() < 3, {barrier})}, {"deadlock", "threads 0 to 95: at " + line_of(barrier),
                                                       "96 of 128 threads", "threads 96 to 127: exited"}));
  EXPECT_TRUE(k.faults({when(lane() == 0, {sync(WarpBarrier)})}, {"1 of the warp's 32"}));
}

TEST(SimSync, MbarrierPhasesPaceARing) {
  TestKernel k(64);
  std::vector<int> out(9);
  const ir::Buffer y = k.tensor("y", Int32, out);
  const ir::Buffer ring = k.shared("ring", Int32, 2);
  const ir::Buffer full = k.shared("full", UInt64, 2);
  const ir::Buffer empty = k.shared("empty", UInt64, 2);
  const auto produce = [&](const Expr& i) {
    return Body{await(at(empty, i % 2), i / 2 % 2 ^ 1), put(ring, i % 2, i * i), arrive(at(full, i % 2))};
  };
  const auto consume = [&](const Expr& i) {
    return Body{await(at(full, i % 2), i / 2 % 2), put(y, i, get(ring, i % 2)), arrive(at(empty, i % 2))};
  };
  k.check({repeat(2,
                  [&](const Expr& i) {
                    return Body{init(at(full, i), 1), init(at(empty, i), 32)};
                  }),
           sync(BlockBarrier), when(thread() == 32, {repeat(9, produce)}),
           when(warp() == 0, {repeat(9, consume)})});
  EXPECT_EQ(out, (std::vector{0, 1, 4, 9, 16, 25, 36, 49, 64}));
}

TEST(SimSync, MisusedMbarriersFault) {
  TestKernel k(32);
  const ir::Buffer full = k.shared("full", UInt64, 2);
  const Stmt wait = await(at(full, 1), 0);
  EXPECT_TRUE(k.faults({wait}, {line_of(wait), "full[1]", "not initialised"}));
  EXPECT_TRUE(k.faults({init(at(full, 1), 1), put(full, 1, 0), wait}, {"overwritten"}));
  EXPECT_TRUE(
      k.faults({init(at(full, 1), 33), arrive(at(full, 1)), wait},
               {"deadlock", line_of(wait), "parity 0 of mbarrier full[1]", "lacks 1 of 33 arrivals"}));
  EXPECT_TRUE(k.faults({init(at(full), 1), expect(at(full), 64)}, {"thread 1", "still lacks 64 bytes"}));
  EXPECT_TRUE(k.faults({init(at(full), 1), await(at(full), 2)}, {"parity 2"}));
}

TEST(SimSync, RemoteArrivalsReachLivingBlocksOnly) {
  TestKernel k(1);
  k.cluster(2);
  const ir::Access ready = at(k.shared("ready", UInt64, 1));
  const Stmt signal = arrive(ready, 1 - rank());
  EXPECT_TRUE(k.faults({init(ready, 1), signal}, {"of block (1, 0, 0), which is not initialised"}));
  EXPECT_TRUE(k.faults({init(ready, 1), sync(ClusterBarrier), signal}, {line_of(signal), "has exited"}));
  EXPECT_TRUE(k.faults({init(ready, 1), arrive(ready, 2)}, {"rank 2 in a cluster of 2"}));
  EXPECT_NO_THROW(k.check({init(ready, 1), sync(ClusterBarrier), signal, await(ready, 0)}));
}

TEST(SimSync, RegistersAreAcquiredOnlyFromThoseReleased) {
  TestKernel k(384);
  k.kernel.entry_registers = 168;
  const auto handover = [](int producer, int consumer) {
    return Body{when(warp() >= 8, {sync(ReleaseRegisters, producer)}, {sync(AcquireRegisters, consumer)})};
  };
  EXPECT_NO_THROW(k.run(handover(40, 232)));
  EXPECT_NO_THROW(k.run(handover(24, 240)));
  EXPECT_TRUE(k.faults(handover(40, 240), {"deadlock", "240 registers a thread, up from 168"}));
  EXPECT_TRUE(k.faults(handover(176, 168), {"from 168 to 176"}));
  EXPECT_TRUE(k.faults(handover(36, 232), {"multiple of 8"}));
  EXPECT_TRUE(k.faults({when(warp() == 8, {sync(ReleaseRegisters, 40)})}, {"together"}));
  k.kernel.entry_registers = 176;
  EXPECT_TRUE(k.faults({}, {"384 threads of 176 registers"}));
}

}  // namespace
}  // namespace tilewright::sim::testing
