#include "layout/layout.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>
#include <set>

#include "ir/expr.h"
#include "layout/tiles.h"

namespace tilewright::layout {
namespace {

using Element = std::vector<int64_t>;
using Place = Position<int64_t>;

/// Up to six digits of extents 2 to 5, over registers and threads, some of which replicate.
Layout random_layout(std::mt19937& random) {
  const int rank = 1 + static_cast<int>(random() % 3);
  std::vector<Digit> digits;
  for (Layout grown(rank); digits.size() < 6; digits = grown.digits()) {
    const Input input = random() % 2 == 0 ? Input::Register : Input::Thread;
    const bool replicates = input == Input::Thread && random() % 4 == 0;
    grown = grown.repeat(input, 2 + static_cast<int64_t>(random() % 4),
                         replicates ? kReplicated : static_cast<int>(random() % rank));
  }
  std::ranges::shuffle(digits, random);
  return {rank, digits};
}

template <class Visit>
void for_each_place(const Layout& layout, Visit visit) {
  for (int64_t thread = 0; thread < layout.size(Input::Thread); ++thread) {
    for (int64_t slot = 0; slot < layout.size(Input::Register); ++slot) visit(Place{slot, thread});
  }
}

TEST(Layout, FollowsItsWorkedExample) {
  const Layout accumulator(2, {{Input::Register, 2, 1, 1},
                               {Input::Register, 2, 0, 8},
                               {Input::Thread, 4, 1, 2},
                               {Input::Thread, 8, 0, 1}});
  EXPECT_EQ(accumulator.element_at(Place{3, 6}), (Element{9, 5}));
  EXPECT_EQ(accumulator.run(Input::Register, 1), 2);
  EXPECT_EQ(accumulator.run(Input::Register, 0), 1);
}

TEST(Layout, PositionOfInvertsElementAt) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 100; ++trial) {
    const Layout layout = random_layout(random);
    const Layout canonical = layout.canonical();
    std::map<Element, int64_t> holders;
    for_each_place(layout, [&](Place place) {
      const Element element = layout.element_at(place);
      ++holders[element];
      ASSERT_EQ(layout.element_at(layout.position_of(element)), element) << layout.text();
      ASSERT_EQ(layout.position_of(element).slot, place.slot) << layout.text();
      ASSERT_EQ(canonical.element_at(place), element) << layout.text();
    });
    for (const auto& [element, count] : holders) ASSERT_EQ(count, layout.replicas()) << layout.text();
  }
}

TEST(Layout, ProjectionKeepsEachThreadsRows) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 50; ++trial) {
    const Layout layout = random_layout(random);
    std::vector<int> axes(layout.rank(), kReplicated);
    axes.back() = 0;
    const Layout projected = layout.project(axes, 1);
    std::set<std::pair<int64_t, int64_t>> before;
    std::set<std::pair<int64_t, int64_t>> after;
    for_each_place(layout,
                   [&](Place place) { before.emplace(place.thread, layout.element_at(place).back()); });
    for_each_place(projected,
                   [&](Place place) { after.emplace(place.thread, projected.element_at(place)[0]); });
    ASSERT_EQ(before, after) << layout.text();
  }
}

// The passes keep a fragment in registers only if they can prove this.
TEST(Layout, TheSimplifierCancelsALayoutWithItsInverse) {
  std::mt19937 random(3);
  for (int trial = 0; trial < 300; ++trial) {
    const Layout layout = random_layout(random);
    const Position<Expr> anywhere{ir::index_variable("slot", layout.size(Input::Register)),
                                  ir::index_variable("thread", layout.size(Input::Thread))};
    const Expr slot = layout.position_of(layout.element_at(anywhere)).slot;
    ASSERT_TRUE(ir::same(slot, anywhere.slot % layout.size(Input::Register))) << layout.text();
  }
}

TEST(Spread, CoversEveryElementWithEveryThread) {
  std::mt19937 random(4);
  for (int trial = 0; trial < 200; ++trial) {
    const Element shape{1 + static_cast<int64_t>(random() % 40), 1 + static_cast<int64_t>(random() % 200)};
    const int64_t threads = std::array{1, 32, 96, 100, 128, 384}[random() % 6];
    const Layout layout = spread(shape, threads, int64_t{1} << random() % 4);
    ASSERT_EQ(layout.size(Input::Thread), threads);
    std::set<Element> held;
    for_each_place(layout, [&](Place place) {
      const Element element = layout.element_at(place);
      if (element[0] < shape[0] && element[1] < shape[1]) held.insert(element);
    });
    ASSERT_EQ(std::ssize(held), product(shape)) << layout.text();
  }
}

TEST(Spread, NeedsNoPaddingForAWidthOf192) {
  const Layout layout = spread(Element{64, 192}, 128, 8);
  EXPECT_EQ(layout.size(Input::Register), 64 * 192 / 128);
  EXPECT_EQ(layout.run(Input::Register, 1) % 8, 0);
}

// The PTX manual: address bits 4 and up are XORed with bits 7 and up.
TEST(Swizzled, MatchesTheHardwaresAddressRule) {
  for (const int panel : {32, 64, 128}) {
    for (const int size : {1, 2, 4}) {
      const Element shape{24, 3 * panel / size};
      const Layout layout = swizzled(shape, size, panel);
      for (int64_t row = 0; row < shape[0]; ++row) {
        for (int64_t column = 0; column < shape[1]; ++column) {
          const int64_t plain = (column * size / panel * shape[0] + row) * panel + column * size % panel;
          const int64_t offset = layout.position_of(Element{row, column}).offset;
          ASSERT_EQ(offset * size, plain ^ ((plain >> 7) % (panel / 16) << 4));
          ASSERT_EQ(layout.element_at(Place{.offset = offset}), (Element{row, column}));
        }
      }
    }
  }
}

TEST(Corner, IsABoxOrNothing) {
  const Layout layout = Layout(2)
                            .repeat(Input::Register, 2, 1)
                            .repeat(Input::Thread, 4, 1)
                            .repeat(Input::Register, 4, 1)
                            .repeat(Input::Thread, 8, 0);
  const Layout box = corner(layout, 4, 8).value_or(Layout(2));
  EXPECT_EQ((Element{box.extent(0), box.extent(1)}), (Element{2, 16}));
  EXPECT_FALSE(corner(layout, 4, 2).has_value());
}

}  // namespace
}  // namespace tilewright::layout
