#include "runtime/plan.h"

#include <array>

#include "support/helpers.h"
#include "tilewright/language.h"

namespace tilewright::runtime {
namespace {

class Formulas : public testing::Test {
 protected:
  Formula of(const Expr& e) const { return make_formula(e, {.symbols = {x_, y_}}, {"user.py", 7}); }
  std::optional<int64_t> at(const Expr& e, int64_t x, int64_t y) const {
    return of(e).evaluate(std::array{x, y});
  }

  Expr x_ = ir::variable("x");
  Expr y_ = ir::variable("y");
};

TEST_F(Formulas, ComputeAsPythonDoes) {
  EXPECT_EQ(at(x_ / y_, -7, 2), -4);
  EXPECT_EQ(at(x_ % y_, -7, 2), 1);
  EXPECT_EQ(at(x_ % y_, 7, -2), -1);
  EXPECT_EQ(at(ceildiv(x_, 128) * (y_ - 1), 129, 4), 6);
  EXPECT_EQ(at(max(x_, y_) - min(x_, y_), 3, 10), 7);
  EXPECT_EQ(at((x_ << y_) + (x_ >> y_), -9, 2), -39);
  EXPECT_EQ(at((x_ & y_) + (x_ | y_) * (x_ ^ y_), 12, 10), 92);
  EXPECT_EQ(at(if_then_else(x_ < y_ || !(x_ != 5), x_, y_), 5, 2), 5);
  EXPECT_EQ(at(if_then_else(x_ <= y_ && x_ == 5, x_, y_), 5, 2), 2);
  EXPECT_EQ(at(cast(x_, DType::UInt8), 300, 0), 44);
}

TEST_F(Formulas, FailWhereDeviceCodeWouldBeWrong) {
  EXPECT_EQ(at(x_ / y_, 1, 0), std::nullopt);
  EXPECT_EQ(at(x_ * y_, 65536, 32768), std::nullopt);
  EXPECT_EQ(at(cast(x_, DType::Int64) * cast(y_, DType::Int64), 65536, 32768), int64_t{1} << 31);
}

TEST_F(Formulas, IgnoreAFailureOnTheSideNotChosen) {
  EXPECT_EQ(at(if_then_else(y_ == 0, 1, x_ / y_), 8, 0), 1);
  EXPECT_EQ(at(y_ != 0 && x_ / y_ < 3, 8, 0), 0);
}

TEST_F(Formulas, KnowWhatTheyAreLinearIn) {
  EXPECT_TRUE(of(2 * x_ + 1).is_linear_in(0));
  EXPECT_TRUE(of(x_ * y_ - y_ / 2).is_linear_in(0));
  EXPECT_FALSE(of(x_ * y_ - y_ / 2).is_linear_in(1));
  EXPECT_FALSE(of(x_ * x_).is_linear_in(0));
  EXPECT_FALSE(of(y_).is_linear_in(0));
}

TEST_F(Formulas, RefuseWhatTheHostCannotKnow) {
  EXPECT_TRUE(
      test::throws<CompileError>([&] { of(ir::variable("stranger") + x_); }, {"user.py:7", "stranger"}));
  EXPECT_TRUE(test::throws<CompileError>([&] { of(cast(sqrt(x_), DType::Int32)); }, {"integer arithmetic"}));
}

Program declaring(const std::function<void()>& parameters) {
  return lang::program("f", [&] {
    parameters();
    lang::kernel({1}, 32, [](const Expr&) {});
  });
}

TEST(Signature, RefusesASizeThatOnlyAnOutputHas) {
  const Program program = declaring([] { lang::tensor("C", {lang::dynamic("N")}, DType::Float32); });
  EXPECT_EQ(make_signature(program.function(), {}).slots.size(), 2U);
  EXPECT_TRUE(test::throws<CompileError>([&] { make_signature(program.function(), {0}); },
                                         {"plan_test.cpp:", "dynamic size N", "scalar parameter"}));
}

TEST(Signature, RefusesASizeThatCannotBeSolvedFor) {
  const Program program = declaring([] { lang::tensor("A", {lang::dynamic("N") / 2}, DType::Float32); });
  EXPECT_TRUE(
      test::throws<CompileError>([&] { make_signature(program.function(), {}); }, {"dynamic size N"}));
}

}  // namespace
}  // namespace tilewright::runtime
