#include <cfenv>

#include "sim/test_kernel.h"

namespace tilewright::sim::testing {
namespace {

using enum DType;

TEST(SimInterpreter, EveryThreadOfAThreeAxisGridKnowsItsPlace) {
  for (const int lanes : {32, 64}) {
    TestKernel k(70);
    k.target.lanes = lanes;
    k.launch.grid = {3, 2, 2};
    std::vector<int> out(840, -1);
    const Expr number = (block(2) * 2 + block(1)) * ir::hardware_index(Op::GridSize, 9) + block(0);
    k.run({put(k.tensor("out", Int32, out), number * 70 + thread(), number * 10000 + warp() * 100 + lane())});
    for (int i = 0; i < 840; ++i) ASSERT_EQ(out[i], i / 70 * 10000 + i % 70 / lanes * 100 + i % 70 % lanes);
  }
}

TEST(SimInterpreter, BindsScalarsAndSymbols) {
  TestKernel k(32);
  std::vector<float> out(32);
  const ir::Buffer result = k.tensor("out", Float32, out);
  const Expr scale = ir::variable("scale", Float32);
  const Expr n = ir::variable("n");
  k.function.parameters.push_back({.scalar = scale});
  k.function.symbols.push_back(n);
  k.launch.values.push_back({.bits = std::bit_cast<uint32_t>(0.5F)});
  k.launch.values.push_back({.bits = static_cast<uint64_t>(-7)});
  k.run({put(result, thread(), scale * cast((thread() - 9) / n, Float32))});
  for (int t = 0; t < 32; ++t) EXPECT_EQ(out[t], 0.5 * std::floor((t - 9) / -7.0));
}

TEST(SimInterpreter, LoopsAndBranchesDiverge) {
  TestKernel k(40);
  std::vector<int> out(40, -1);
  const ir::Buffer sum = local("sum", Int32, 1);
  const Expr term = ir::variable("term");
  const auto add = [&](const Expr& value) {
    return Body{{ir::Let{term, value}}, put(sum, 0, get(sum, 0) * 2 + term)};
  };
  k.run({put(sum, 0, 0),
         repeat(thread() % 7 - 1,
                [&](const Expr& i) { return Body{when((i + thread()) % 3 == 0, add(i), add(thread()))}; }),
         put(k.tensor("out", Int32, out), thread(), get(sum, 0))});
  for (int t = 0; t < 40; ++t) {
    int expected = 0;
    for (int i = 0; i < t % 7 - 1; ++i) expected = expected * 2 + ((i + t) % 3 == 0 ? i : t);
    EXPECT_EQ(out[t], expected);
  }
}

TEST(SimInterpreter, ABoundValueIsNotReadAgainButALoadIs) {
  TestKernel k(1);
  std::vector<int> data{3, 0, 0};
  const ir::Buffer x = k.tensor("x", Int32, data);
  const Expr first = get(x, 0);
  const Expr old = ir::variable("old");
  k.run({{ir::Let{old, first}},
         repeat(first, [&](const Expr&) { return Body{put(x, 0, first * 2)}; }),
         put(x, 1, old),
         put(x, 2, first)});
  EXPECT_EQ(data, (std::vector{24, 3, 24}));
}

TEST(SimInterpreter, SelectAndLogicMaskWhatTheyDoNotEvaluate) {
  TestKernel k(32);
  std::vector<int> in{4, 0, -6, 5};
  std::vector<int> out(96, -1);
  const ir::Buffer x = k.tensor("x", Int32, in);
  const ir::Buffer y = k.tensor("y", Int32, out);
  const Expr t = thread();
  const Expr element = get(x, ir::checked(t, 4, x));
  k.run({put(y, t, if_then_else(t < 4 && element != 0, 60 / element, 7)),
         put(y, t + 32, t >= 4 || element > 0),
         put(y, t + 64, if_then_else(t >= 4, t, element) + if_then_else(t == 0, element, 0))});
  const std::array quotients{15, 7, -10, 12};
  for (int i = 0; i < 32; ++i) {
    EXPECT_EQ(out[i], i < 4 ? quotients[i] : 7);
    EXPECT_EQ(out[i + 32], i >= 4 || in[i] > 0);
    EXPECT_EQ(out[i + 64], i == 0 ? 8 : i < 4 ? in[i] : i);
  }
}

TEST(SimInterpreter, ThousandsOfValuesOfThePositionStayApart) {
  constexpr int kValues = 1500;
  TestKernel k(33);
  k.launch.grid = {3, 1, 1};
  std::vector<int> out(size_t{99} * kValues);
  const ir::Buffer y = k.tensor("y", Int32, out);
  Body body;
  for (int i = 0; i < kValues; ++i) {
    body.push_back(put(y, (block() * 33 + thread()) * kValues + i, (thread() ^ i) + block() * i));
  }
  k.run(body);
  for (int i = 0; i < 99 * kValues; ++i) {
    const int number = i / kValues;
    ASSERT_EQ(out[i], (number % 33 ^ i % kValues) + number / 33 * (i % kValues));
  }
}

TEST(SimInterpreter, RareTypesAndFunctionsRun) {
  TestKernel k(32);
  std::vector<int8_t> bytes = random_bits<int8_t>(32);
  const std::vector<int8_t> before = bytes;
  std::vector<double> roots(32);
  const ir::Buffer x = k.tensor("x", Int8, bytes);
  k.run({put(x, thread(), get(x, thread()) * get(x, thread()) / 4),
         put(k.tensor("roots", Float64, roots), thread(), sqrt(cast(thread(), Float64)))});
  for (int t = 0; t < 32; ++t) {
    EXPECT_EQ(bytes[t], static_cast<int8_t>(before[t] * before[t]) >> 2);
    EXPECT_EQ(roots[t], std::sqrt(t));
  }
}

TEST(SimInterpreter, RoundsToNearestWhateverTheHostChose) {
  TestKernel k(1);
  std::vector<float> data{1.0F, 0x1p-30F};
  const ir::Buffer x = k.tensor("x", Float32, data);
  std::fesetround(FE_UPWARD);
  k.run({put(x, 1, get(x, 0) + get(x, 1))});
  EXPECT_EQ(std::fegetround(), FE_UPWARD);
  std::fesetround(FE_TONEAREST);
  EXPECT_EQ(data[1], 1.0F);
}

TEST(SimInterpreter, ShufflesNeedTheWholeWarp) {
  TestKernel k(64);
  std::vector<int> out(64);
  const Stmt exchange = put(k.tensor("out", Int32, out), thread(), ir::shuffle_xor(thread() * 3, 5));
  k.run({exchange});
  for (int t = 0; t < 64; ++t) EXPECT_EQ(out[t], (t ^ 5) * 3);
  EXPECT_TRUE(k.faults({when(lane() < 16, {exchange})}, {line_of(exchange), "16 of the warp's 32 lanes"}));
}

TEST(SimInterpreter, FaultsNameTheLineTheThreadAndTheLowestBlock) {
  TestKernel k(64);
  k.launch.grid = {50, 1, 1};
  std::vector<int> data(1);
  const ir::Buffer x = k.tensor("x", Int32, data);
  const ir::Buffer scratch = local("scratch", Int32, 1);
  const Stmt divide = put(scratch, 0, 9 / (thread() + block() - 70));
  EXPECT_TRUE(k.faults({divide}, {line_of(divide), "thread 63 of block (7, 0, 0)", "by zero"}));
  const Stmt outer{ir::Step{"step", {put(scratch, 0, ir::checked(thread(), 40, x), {})}}, Here::current()};
  EXPECT_TRUE(
      k.faults({outer}, {line_of(outer), "thread 40 of block (0, 0, 0)", "index 40 on an axis of x"}));
}

TEST(SimInterpreter, RunsOnlyTheFirstClustersWhenLimitedAndNothingOnAnEmptyGrid) {
  TestKernel k(1);
  std::vector<int> out(8, -1);
  const Stmt mark = put(k.tensor("out", Int32, out), block(), rank());
  k.cluster(2);
  k.launch.grid = {8, 0, 1};
  k.run({mark});
  EXPECT_EQ(out, std::vector(8, -1));
  k.launch.grid = {8, 1, 1};
  k.launch.block_limit = 3;
  k.run({mark});
  EXPECT_EQ(out, (std::vector{0, 1, 0, 1, -1, -1, -1, -1}));
}

TEST(SimInterpreter, RefusesWhatTheTargetCannotLaunch) {
  EXPECT_TRUE(TestKernel(2048).faults({}, {"2048 threads"}));
  TestKernel k(32, "sm_80");
  EXPECT_TRUE(k.faults({sync(SyncKind::ClusterBarrier)}, {"sm_80 has no clusters"}));
  k.launch.grid = {1, 65536, 1};
  EXPECT_TRUE(k.faults({}, {"1 x 65536 x 1"}));
  k.launch.grid = {1, 1, 1};
  k.shared("tile", Int8, 200000);
  EXPECT_TRUE(k.faults({}, {"200000 bytes of shared memory"}));
}

}  // namespace
}  // namespace tilewright::sim::testing
