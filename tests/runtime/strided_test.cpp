#include "runtime/strided.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <vector>

namespace tilewright::runtime {
namespace {

/// Every byte, once for each element that covers it.
std::multiset<int64_t> enumerate(const Strided& tensor) {
  std::vector<int64_t> starts = {tensor.address};
  for (const auto [extent, stride] : tensor.axes) {
    std::vector<int64_t> next;
    for (const int64_t start : starts) {
      for (int64_t i = 0; i < extent; ++i) next.push_back(start + i * stride * tensor.element_bytes);
    }
    starts = next;
  }
  std::multiset<int64_t> bytes;
  for (const int64_t start : starts) {
    for (int64_t i = 0; i < tensor.element_bytes; ++i) bytes.insert(start + i);
  }
  return bytes;
}

std::set<int64_t> distinct(const std::multiset<int64_t>& bytes) { return {bytes.begin(), bytes.end()}; }

class StridedLaws : public testing::Test {
 protected:
  static constexpr int kCases = 3000;

  int64_t pick(int64_t low, int64_t high) { return std::uniform_int_distribution(low, high)(random_); }

  Strided random_tensor(std::vector<Axis>& axes) {
    axes.resize(pick(0, 3));
    for (Axis& axis : axes) axis = {pick(0, 20) == 0 ? 0 : pick(1, 4), pick(-9, 12)};
    const int64_t element = int64_t{1} << pick(0, 2);
    return {1024 + pick(0, 12) * element, element, axes};
  }

 private:
  std::mt19937 random_{7};
};

TEST_F(StridedLaws, SelfOverlapAgreesWithEnumeration) {
  for (int i = 0; i < kCases; ++i) {
    std::vector<Axis> axes;
    const Strided tensor = random_tensor(axes);
    const auto bytes = enumerate(tensor);
    ASSERT_EQ(overlaps_itself(tensor), distinct(bytes).size() != bytes.size()) << "case " << i;
  }
}

TEST_F(StridedLaws, OverlapAgreesWithEnumeration) {
  for (int i = 0; i < kCases; ++i) {
    std::vector<Axis> a_axes;
    std::vector<Axis> b_axes;
    const Strided a = random_tensor(a_axes);
    const Strided b = random_tensor(b_axes);
    const auto in_a = enumerate(a);
    const auto in_b = enumerate(b);
    const bool expected =
        std::any_of(in_a.begin(), in_a.end(), [&](int64_t byte) { return in_b.contains(byte); });
    ASSERT_EQ(overlap(a, b), expected) << "case " << i;
  }
}

TEST_F(StridedLaws, RunsAndRangesCoverExactlyTheElements) {
  for (int i = 0; i < kCases; ++i) {
    std::vector<Axis> axes;
    const Strided tensor = random_tensor(axes);
    std::set<int64_t> visited;
    for_each_run(tensor, [&](Range run) {
      for (int64_t byte = run.first; byte <= run.last; ++byte) visited.insert(byte);
    });
    ASSERT_EQ(visited, distinct(enumerate(tensor))) << "case " << i;
    ASSERT_EQ(tensor.bytes().size(), visited.empty() ? 0 : *visited.rbegin() - *visited.begin() + 1);
    ASSERT_TRUE(visited.empty() || tensor.bytes().first == *visited.begin());
  }
}

TEST(Strided, ColumnRangesOfALargeMatrixMeetOnlyIfTheyShareAColumn) {
  const std::vector<Axis> half = {{int64_t{1} << 24, 8192}, {4096, 1}};
  EXPECT_FALSE(overlap({4096, 2, half}, {4096 + 2 * 4096, 2, half}));
  EXPECT_TRUE(overlap({4096, 2, half}, {4096 + 2 * 4095, 2, half}));
}

TEST(Strided, ADenseTensorIsOneRunInAnyOrderOfAxes) {
  const std::vector<Axis> axes = {{5, 1}, {3, -20}, {4, 5}};
  int runs = 0;
  for_each_run({4096, 4, axes}, [&](Range) { ++runs; });
  EXPECT_EQ(runs, 1);
}

}  // namespace
}  // namespace tilewright::runtime
