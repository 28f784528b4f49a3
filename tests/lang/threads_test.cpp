#include "tilewright/threads.h"

#include <cmath>
#include <numeric>

#include "support/helpers.h"
#include "tilewright/kernel.h"
#include "tilewright/math.h"

namespace tilewright::lang {
namespace {

using enum DType;
using test::throws;

TEST(Threads, LoopShuffleAndAdd) {
  const Program digits = program("digits", [] {
    const Buffer x = tensor("X", {128}, Int32);
    const Buffer out = tensor("Out", {3}, Int32);
    kernel({1}, 128, [&](const Expr&) {
      const Expr tx = thread_index();
      const Reference rest = alloc_var("rest", Int32, x(tx));
      const Reference count = alloc_var("count", Int32);
      while_loop([&] { return rest > 0; },
                 [&] {
                   rest /= 10;
                   count += 1;
                 });
      const Expr total = warp_reduce_sum(count);
      if_then(tx % warp_size() == 0, [&] { atomic(AtomicOp::Add, out(0), total); });
      atomic(AtomicOp::Max, out(1), shfl_down(x(tx), 1) - x(tx));
      out(2) = syncthreads_count(count == 3);
    });
  });
  std::vector<std::int32_t> x(128);
  for (int i = 0; i < 128; ++i) x[i] = i * i;
  for (const char* target : {"sm_90a", "gfx942"}) {
    std::vector<std::int32_t> out{0, 0, -1};
    compile(digits,
            {.target = target})({TensorView{x.data(), Int32, {128}}, TensorView{out.data(), Int32, {3}}});
    EXPECT_EQ(out, (std::vector{3 + 6 * 2 + 22 * 3 + 68 * 4 + 28 * 5, 127 * 127 - 126 * 126, 22})) << target;
  }
}

TEST(Threads, AddTilesOfAnyMathFunction) {
  const Program sum = program("sum", [] {
    const Buffer x = tensor("X", {3, 8}, Float32);
    const Buffer y = tensor("Y", {8}, Float32);
    kernel({3}, 32, [&](const Expr& row) {
      const Buffer tile = alloc_fragment("tile", {8}, Float32);
      parallel({8}, [&](const Expr& i) {
        device_assert(x(row, i) >= 0, "negative");
        tile(i) = math("asinh", {x(row, i)});
      });
      atomic_tile(AtomicOp::Add, y, tile);
    });
  });
  std::vector<float> x(24);
  std::iota(x.begin(), x.end(), 0.5F);
  std::vector<float> y(8);
  const auto run = [&, built = compile(sum, {.target = "sm_80"})] {
    built({TensorView{x.data(), Float32, {3, 8}}, TensorView{y.data(), Float32, {8}}});
  };
  run();
  for (int i = 0; i < 8; ++i)
    EXPECT_NEAR(y[i], std::asinh(x[i]) + std::asinh(x[i + 8]) + std::asinh(x[i + 16]), 1e-5);
  x[9] = -1;
  EXPECT_TRUE(throws<KernelError>(run, {"fails an assertion: negative"}));
}

}  // namespace
}  // namespace tilewright::lang
