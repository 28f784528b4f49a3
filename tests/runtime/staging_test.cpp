#include "runtime/staging.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>

#include "runtime/alignment.h"
#include "tilewright/language.h"

namespace tilewright::runtime {
namespace {

class StagingOnHost : public testing::Test {
 protected:
  StagingOnHost() { std::iota(matrix_.begin(), matrix_.end(), 0); }

  static Signature two_blocks() {
    const Program program = lang::program("f", [] {
      lang::tensor("A", {2, 4}, DType::Int16, {lang::dynamic_stride("a"), 1});
      lang::tensor("B", {2, 4}, DType::Int16, {lang::dynamic_stride("b"), 1});
      lang::kernel({1}, 32, [](const Expr&) {});
    });
    return make_signature(program.function(), {});
  }

  Argument block(int first, int64_t stride) {
    return TensorView{&matrix_[first], DType::Int16, {2, 4}, {stride, 1}};
  }
  static std::int16_t* data(const Call& call, int parameter) {
    return reinterpret_cast<std::int16_t*>(call.values[parameter]);
  }

  Signature signature_ = two_blocks();
  alignas(16) std::array<std::int16_t, 16> matrix_{};
};

TEST_F(StagingOnHost, KeepsValuesAlignmentAndSharing) {
  const Call call = bind_arguments(signature_, std::vector{block(2, 8), block(11, -8)});
  const Staging staging(call, {}, nullptr);
  const Call& copy = staging.call();
  EXPECT_NE(data(copy, 0), data(call, 0));
  EXPECT_EQ(data(copy, 1) - data(copy, 0), 9);
  EXPECT_EQ(data(copy, 1)[-8], 3);
  EXPECT_EQ(data(copy, 1)[3], 14);
  EXPECT_EQ(alignments_of(copy), (std::vector{4, 2}));
}

TEST_F(StagingOnHost, CopiesBackOnlyTheElementsOfTheNamedTensors) {
  const Call call = bind_arguments(signature_, std::vector{block(0, 8), block(4, 8)});
  const Staging staging(call, {}, nullptr);
  std::fill_n(data(staging.call(), 0), 16, -1);
  staging.copy_back({1});
  EXPECT_EQ(matrix_,
            (std::array<std::int16_t, 16>{0, 1, 2, 3, -1, -1, -1, -1, 8, 9, 10, 11, -1, -1, -1, -1}));
}

}  // namespace
}  // namespace tilewright::runtime
