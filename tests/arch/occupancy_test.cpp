#include "arch/occupancy.h"

#include <gtest/gtest.h>

namespace tilewright::arch {
namespace {

std::pair<int64_t, std::string_view> blocks(const char* target, const BlockNeeds& needs) {
  const Occupancy occupancy = occupancy_of(needs, find_target(target)).value();
  return {occupancy.blocks, occupancy.limited_by};
}

TEST(Occupancy, EachResourceCanBeTheLimit) {
  using Limit = std::pair<int64_t, std::string_view>;
  EXPECT_EQ(blocks("sm_80", {256, 32, 0}), Limit(8, "warps"));
  EXPECT_EQ(blocks("sm_89", {32, 16, 0}), Limit(24, "blocks"));
  EXPECT_EQ(blocks("sm_90a", {128, 129, 0}), Limit(3, "registers"));
  EXPECT_EQ(blocks("sm_90a", {128, 32, 113 * 1024}), Limit(2, "shared memory"));
  EXPECT_EQ(blocks("sm_90a", {128, 32, 113 * 1024 + 16}), Limit(1, "shared memory"));
  EXPECT_EQ(blocks("gfx942", {256, 257, 0}), Limit(1, "registers"));
  EXPECT_EQ(blocks("gfx1100", {128, 256, 0}), Limit(5, "registers"));
}

TEST(Occupancy, IsKnownForEveryChip) {
  for (const Target& target : targets()) {
    if (target.buildable && target.vendor != Vendor::Sycl) {
      EXPECT_TRUE(occupancy_of({64}, target)) << target.name;
    }
  }
}

}  // namespace
}  // namespace tilewright::arch
