#include "arch/target.h"

#include <functional>

#include "arch/bank_conflicts.h"
#include "support/helpers.h"

namespace tilewright::arch {
namespace {

using enum SharedAccess;
using test::throws;

TEST(Targets, AProductNamesItsTarget) {
  EXPECT_EQ(&find_target("mi300x"), &find_target("gfx942"));
  EXPECT_EQ(find_target("MI210").name, "gfx90a");
  EXPECT_EQ(find_target("mi355x:xnack+").offload_arch, "gfx950:xnack+");
}

TEST(Targets, FeaturesReachClangInOneOrder) {
  const Target& target = find_target("gfx942:xnack-:sramecc+");
  EXPECT_EQ(target.name, "gfx942");
  EXPECT_EQ(target.offload_arch, "gfx942:sramecc+:xnack-");
  EXPECT_EQ(&target, &find_target("gfx942:sramecc+:xnack-"));
}

TEST(Targets, OtherFeaturesAreRefused) {
  for (const char* name : {"gfx942:", "gfx942:xnack", "gfx942:xnack+:xnack-", "gfx942:xnack- -O0"}) {
    EXPECT_TRUE(throws<ArgumentError>([&] { find_target(name); }, {name, "gfx942:sramecc+:xnack-"}));
  }
  EXPECT_TRUE(throws<ArgumentError>([] { find_target("gfx1100:xnack-"); }, {"takes none"}));
  EXPECT_TRUE(throws<ArgumentError>([] { find_target("gfx908:xnack-"); }, {"'gfx908'", "gfx90a"}));
}

TEST(Targets, EarlySteppingsCannotBeBuilt) {
  EXPECT_TRUE(
      throws<ArgumentError>([] { check_buildable(find_target("gfx941")); }, {"gfx941", "use gfx942"}));
}

int64_t conflicts(const char* name, SharedAccess access, int bytes, uint64_t lanes,
                  const std::function<int(int)>& address) {
  std::vector<int64_t> addresses(64);
  for (int lane = 0; lane < 64; ++lane) addresses[lane] = address(lane);
  return bank_conflict_cycles(find_target(name), access, addresses, lanes, bytes);
}

TEST(BankConflicts, OnlyLanesOfOneGroupConflict) {
  const auto rivals_of_lane = [](const char* name, SharedAccess access, int bytes, int lane) {
    std::vector<int> rivals;
    for (int other = 0; other < find_target(name).lanes; ++other) {
      const uint64_t pair = uint64_t{1} << lane | uint64_t{1} << other;
      if (conflicts(name, access, bytes, pair, [](int i) { return i * 256; }) == 1) rivals.push_back(other);
    }
    return rivals;
  };
  EXPECT_EQ(rivals_of_lane("gfx942", Read, 16, 0), (std::vector{1, 2, 3, 20, 21, 22, 23}));
  EXPECT_EQ(rivals_of_lane("gfx942", Read, 16, 40), (std::vector{41, 42, 43, 60, 61, 62, 63}));
  EXPECT_EQ(rivals_of_lane("gfx942", Write, 16, 0), (std::vector{1, 2, 3, 4, 5, 6, 7}));
  EXPECT_EQ(rivals_of_lane("gfx1100", Read, 16, 12), (std::vector{13, 14, 15, 24, 25, 26, 27}));
  EXPECT_EQ(rivals_of_lane("gfx1201", Read, 16, 8), (std::vector{9, 10, 11, 12, 13, 14, 15}));
  EXPECT_EQ(rivals_of_lane("gfx950", Read, 16, 0),
            (std::vector{1, 2, 3, 12, 13, 14, 15, 20, 21, 22, 23, 24, 25, 26, 27}));
  EXPECT_EQ(rivals_of_lane("gfx950", Read, 8, 0).size(), 31U);
  EXPECT_EQ(rivals_of_lane("gfx950", Write, 8, 0).size(), 15U);
}

TEST(BankConflicts, HipblasltsSwizzleRemovesAFourWayConflict) {
  const auto plain = [](int lane) { return lane % 16 * 128 + lane / 16 * 16; };
  const auto swizzled = [&](int lane) { return plain(lane) ^ (lane / 2 % 2 * 4 + lane / 8 % 2 * 2) * 16; };
  EXPECT_EQ(conflicts("gfx950", Read, 16, UINT64_MAX, plain), 4 * 3);
  EXPECT_EQ(conflicts("gfx950", Read, 16, UINT64_MAX, swizzled), 0);
}

}  // namespace
}  // namespace tilewright::arch
