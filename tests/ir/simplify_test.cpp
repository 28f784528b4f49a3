#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "ir/evaluate.h"
#include "ir/printer.h"
#include "support/helpers.h"

namespace tilewright::ir {
namespace {

using Values = std::array<int64_t, 3>;

/// An expression, and the same arithmetic done plainly.
struct Pair {
  Expr expr;
  std::function<int64_t(const Values&)> value;
};

int64_t floored(int64_t a, int64_t b) {
  return static_cast<int64_t>(std::floor(static_cast<double>(a) / static_cast<double>(b)));
}

class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {
    for (size_t i = 0; i < variables_.size(); ++i) {
      const int64_t step = pick({1, 1, 1, 4});
      const int64_t least = pick({0, 0, 0, -3, 2}) * step;
      variables_[i] = variable(std::string(1, "xyz"[i]), DType::Int32,
                               {least, least + pick({1, 3, 7, 11, 31}) * step}, step);
    }
  }

  Pair expression(int depth) {
    if (depth == 0) {
      const size_t i = random_() % 3;
      return {variables_[i], [i](const Values& v) { return v[i]; }};
    }
    const auto [a, f] = expression(depth - 1);
    const auto [b, g] = expression(static_cast<int>(random_() % depth));
    const int64_t c = pick({2, 2, 3, 4, 4, 6, 8, 12, 16, -2});
    const auto with = [f = f, g = g](auto op) {
      return [=](const Values& v) -> int64_t { return op(f(v), g(v)); };
    };
    using I = int64_t;
    switch (random_() % 13) {
      case 0: return {a + b, with(std::plus<>())};
      case 1: return {a - b + c, with([c](I x, I y) { return x - y + c; })};
      case 2: return {a * c + b, with([c](I x, I y) { return x * c + y; })};
      case 3: return {a / c, with([c](I x, I) { return floored(x, c); })};
      case 4: return {a % c, with([c](I x, I) { return x - floored(x, c) * c; })};
      case 5: return {a / c % 4 * c + a % c, with([c](I x, I) { return x - floored(x, 4 * c) * 4 * c; })};
      case 6: return {min(a, b + c), with([c](I x, I y) { return std::min(x, y + c); })};
      case 7: return {max(a, b), with([](I x, I y) { return std::max(x, y); })};
      case 8: return {a ^ b, with(std::bit_xor<>())};
      case 9: return {(a & 7) + (b >> 1), with([](I x, I y) { return (x & 7) + (y >> 1); })};
      case 10:
        return {if_then_else(a < b || !(a != c), a, b),
                with([c](I x, I y) { return x < y || x == c ? x : y; })};
      case 11: return {ceildiv(a, c), with([c](I x, I) { return -floored(-x, c); })};
      default: return {a / (b % 5 + 1), with([](I x, I y) { return floored(x, y - floored(y, 5) * 5 + 1); })};
    }
  }

  std::pair<Values, Substitution> point() {
    Values values{};
    Substitution substitution;
    for (size_t i = 0; i < values.size(); ++i) {
      const auto [least, most] = variables_[i]->bounds;
      const int64_t step = variables_[i]->multiple;
      values[i] = least + static_cast<int64_t>(random_() % ((most - least) / step + 1)) * step;
      substitution.emplace_back(variables_[i], constant(values[i]));
    }
    return {values, substitution};
  }

 private:
  int64_t pick(std::initializer_list<int64_t> choices) { return choices.begin()[random_() % choices.size()]; }

  std::mt19937 random_;
  std::array<Expr, 3> variables_;
};

TEST(Simplifier, KeepsValuesAndItsFactsAreTrue) {
  for (unsigned seed = 0; seed < 3000; ++seed) {
    Generator generator(seed);
    const auto [expr, value] = generator.expression(1 + static_cast<int>(seed % 4));
    for (int sample = 0; sample < 8; ++sample) {
      const auto [values, substitution] = generator.point();
      const int64_t expected = value(values);
      ASSERT_EQ(as_integer(substitute(expr, substitution)), expected) << seed << ": " << to_text(expr);
      ASSERT_TRUE(expr->bounds.min <= expected && expected <= expr->bounds.max)
          << seed << ": " << to_text(expr);
      ASSERT_TRUE(expr->multiple == 0 ? expected == 0 : expected % expr->multiple == 0)
          << seed << ": " << to_text(expr);
    }
  }
}

// The program's own steps stay within int32 in each of these.
TEST(Simplifier, MakesNoOverflowOfItsOwn) {
  const Expr x = variable("x");
  const Expr y = variable("y");
  const Expr size = variable("size", DType::Int32, {0, INT32_MAX});
  const std::vector<std::tuple<Expr, int64_t, int64_t>> cases{
      {(x - 1) % 2147483647, 5, 4},
      {(x - 1) % 1000000007, 1500000000, 499999992},
      {(x - 1) >> 30, 1500000000, 1},
      {(x - 1) / 4, INT32_MAX, 536870911},
      {(x - 1700000000) * 1000 / 60, 1700000005, 83},
      {((x - 10000000) * 256) >> 4, 10000000, 0},
      {(max(x, 1500000000) - 1500000000) * 2 < 100, 0, 1},
      {(x - y * 7 + x) % 7, 1400000003, 6},
      {min((size - 1000000000) * 2, 500000000), 2000000000, 500000000},
  };
  for (const auto& [expr, at, expected] : cases) {
    // Not `substitute`, which would simplify the wrapped steps away again.
    const std::function<uint64_t(const Expr&)> run = [&, at = at](const Expr& e) -> uint64_t {
      if (e->op == Op::Variable) return same(e, y) ? 200000000 : at;
      std::vector<uint64_t> operands;
      for (const Expr& arg : e->args) operands.push_back(run(arg));
      return e->op == Op::Constant ? e->bits : evaluate(*e.operator->(), operands);
    };
    EXPECT_EQ(run(expr), expected) << to_text(expr);
  }
}

TEST(Simplifier, FoldsASlicesLength) {
  const Expr k = variable("k");
  EXPECT_EQ(as_integer((k + 1) * 64 - k * 64), 64);
}

TEST(Simplifier, LeavesFloatsAlone) {
  const Expr x = variable("x", DType::Float32);
  EXPECT_EQ(to_text(x * 0 + (x - x)), "x * 0.0 + (x - x)");
  EXPECT_EQ(to_text(!(x < 1)), "not(x < 1.0)");
}

TEST(Simplifier, AssumesNothingOfAProductThatWraps) {
  const Expr hash = index_variable("i", 1024) * 1103515245 + 12345;
  EXPECT_FALSE(as_integer(hash >= 0).has_value());
}

TEST(Promotion, FollowsTheLanguageGuide) {
  const auto of = [](DType type) { return variable("v", type); };
  EXPECT_EQ((of(DType::Float16) + of(DType::BFloat16)).dtype(), DType::Float32);
  EXPECT_EQ((of(DType::Float16) * 2).dtype(), DType::Float16);
  EXPECT_EQ((of(DType::Float16) * 0.1).dtype(), DType::Float32);
  EXPECT_EQ((of(DType::UInt8) - 8).dtype(), DType::Int32);
  EXPECT_EQ((of(DType::UInt32) & 0xff000000).dtype(), DType::UInt32);
  EXPECT_EQ(to_text(of(DType::Float64) * 0.1), "v * 0.1");
}

TEST(Expressions, PastTheSizeLimitAreRefused) {
  Expr x = variable("x", DType::Float32);
  EXPECT_TRUE(test::throws<CompileError>(
      [&] {
        for (int i = 0; i < 64; ++i) x = x * x;
      },
      {"operations", "bind"}));
}

}  // namespace
}  // namespace tilewright::ir
