#include "tilewright/vector.h"

#include <cstring>
#include <numeric>

#include "support/helpers.h"
#include "tilewright/kernel.h"

namespace tilewright::lang {
namespace {

using enum DType;
using test::throws;

TEST(Vectors, AreLoadedStoredCastAndReinterpreted) {
  const Program swap = program("swap", [] {
    const Buffer a = tensor("A", {32}, VectorType(Int16, 4));
    const Buffer wide = tensor("Wide", {32}, VectorType(Float32, 4));
    const Buffer words = tensor("Words", {32}, VectorType(UInt32, 2));
    kernel({1}, 32, [&](const Expr&) {
      const Expr tx = thread_index();
      const Buffer tile = alloc_shared("tile", {32}, VectorType(Int16, 4));
      const Buffer own = alloc_local("own", {}, VectorType(Int16, 4));
      store(tile(tx), load(a(tx)));
      const Vector mirrored = let("mirrored", load(tile(31 - tx)));
      store(words(tx), reinterpret(mirrored, {UInt32, 2}));
      store(own, broadcast(7, 4));
      own(1) = mirrored[3];
      store(wide(tx), cast(load(own), {Float32, 4}));
    });
  });
  std::vector<std::int16_t> a(128);
  std::iota(a.begin(), a.end(), -60);
  std::vector<float> wide(128, -1);
  std::vector<std::uint32_t> words(64, 1);
  compile(swap, {.target = "gfx1100"})({TensorView{a.data(), Int16, {32, 4}},
                                        TensorView{wide.data(), Float32, {32, 4}},
                                        TensorView{words.data(), UInt32, {32, 2}}});
  for (std::size_t i = 0; i < 32; ++i) {
    const std::int16_t* mirrored = &a[4 * (31 - i)];
    EXPECT_EQ(std::memcmp(&words[2 * i], mirrored, 8), 0) << i;
    for (std::size_t lane = 0; lane < 4; ++lane) EXPECT_EQ(wide[4 * i + lane], lane == 1 ? mirrored[3] : 7);
  }
}

TEST(Vectors, LanesTakeTheirCommonType) {
  EXPECT_EQ(Vector({1, cast(2, Float16)}).type().name(), "float16x2");
  EXPECT_EQ(Vector({cast(1, Int8), cast(2, Int64)}).type(), VectorType(Int64, 2));
}

TEST(Vectors, RefuseWhatIsNotAVector) {
  EXPECT_TRUE(throws<CompileError>([] { broadcast(1, 3); }, {"1, 2, 4, 8 or 16", "not 3"}));
  EXPECT_TRUE(throws<CompileError>([] { return VectorType(Int4, 2); }, {"int4"}));
  const auto odd_axis = [] {
    const Buffer a = tensor("A", {8, 3}, Float32);
    kernel({1}, 32, [&](const Expr&) { load(a(0)); });
  };
  EXPECT_TRUE(throws<CompileError>([&] { program("f", odd_axis); }, {"vector_test.cpp", "'A'", "[8, 3]"}));
}

}  // namespace
}  // namespace tilewright::lang
