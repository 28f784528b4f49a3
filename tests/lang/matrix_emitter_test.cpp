#include "tilewright/matrix_emitter.h"

#include <random>

#include "support/helpers.h"
#include "tilewright/kernel.h"

namespace tilewright::lang {
namespace {

constexpr int kM = 32;
constexpr int kN = 64;
constexpr int kK = 64;

using Indices = std::vector<Expr>;

/// c = a @ transpose(b), with A staged by per-thread code in a padded tile.
Program product(const MatrixEmitter& emitter) {
  return program("product", [&] {
    const Buffer a = tensor("a", {kM, kK}, DType::Int8);
    const Buffer b = tensor("b", {kN, kK}, DType::Int8);
    const Buffer c = tensor("c", {kM, kN}, DType::Int32);
    kernel({1}, emitter.threads(), [&](const Expr&) {
      const Buffer tile = alloc_shared("tile", {kM, kK}, DType::Int8);
      annotate_layout(tile, [](const Indices& at) { return Indices{at[0] * (kK + 16) + at[1]}; });
      const int share = kM * kK / emitter.threads();
      const Expr row = thread_index() * share / kK;
      const Expr first = thread_index() * share % kK;
      vectorized(share, [&](const Expr& v) { tile(row, first + v) = a(row, first + v); });

      const Buffer a_part = alloc_local("a_part", {emitter.a_slots()}, DType::Int8);
      const Buffer b_part = alloc_local("b_part", {emitter.b_slots()}, DType::Int8);
      const Buffer sums = alloc_local("sums", {emitter.c_slots()}, DType::Int32);
      clear(sums);
      serial(0, kK, emitter.step_k(), [&](const Expr& k) {
        emitter.load_a(a_part, tile, k);
        emitter.load_b(b_part, b, k);
        emitter.multiply(a_part, b_part, sums);
      });
      emitter.store(sums, c);
    });
  });
}

TEST(MatrixEmitter, MultipliesOnEachKindOfTarget) {
  std::mt19937 random(1);
  std::vector<int8_t> a(size_t{kM} * kK);
  std::vector<int8_t> b(size_t{kN} * kK);
  for (std::vector<int8_t>* values : {&a, &b}) {
    for (int8_t& value : *values) value = static_cast<int8_t>(random());
  }
  std::vector<int32_t> expected(size_t{kM} * kN, 0);
  for (int i = 0; i < kM * kN; ++i) {
    for (int k = 0; k < kK; ++k) expected[i] += a[i / kN * kK + k] * b[i % kN * kK + k];
  }
  for (const char* target : {"sm_80", "gfx942", "gfx1201"}) {
    const MatrixEmitter emitter({.target = target,
                                 .a_type = DType::Int8,
                                 .b_type = DType::Int8,
                                 .accumulator_type = DType::Int32,
                                 .transpose_b = true,
                                 .warp_tile_n = 32});
    const Kernel compiled = compile(product(emitter), {.target = target, .executor = "sim"});
    std::vector<int32_t> c(expected.size(), 77);
    compiled({TensorView{a.data(), DType::Int8, {kM, kK}}, TensorView{b.data(), DType::Int8, {kN, kK}},
              TensorView{c.data(), DType::Int32, {kM, kN}}});
    EXPECT_EQ(c, expected) << target;
  }
}

TEST(StatedLayout, ARefusalNamesTheCallersLine) {
  const auto build = [] {
    program("crowded", [] {
      kernel({1}, 32, [](const Expr&) {
        annotate_fragment(alloc_fragment("f", {64}, DType::Int32), [](const Indices& at) {
          return Indices{at[0] % 32, 0};
        });
      });
    });
  };
  EXPECT_TRUE(test::throws<CompileError>(build, {"matrix_emitter_test.cpp:", "'f' puts both [0] and [32]"}));
}

}  // namespace
}  // namespace tilewright::lang
