#include "layout/swizzle.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <random>
#include <set>

#include "layout/tiles.h"

namespace tilewright::layout {
namespace {

using Offsets = std::vector<int64_t>;

int64_t below(int64_t count, std::mt19937& random) { return static_cast<int64_t>(random() % count); }

/// Of each element, in row-major order.
Offsets offsets_of(const Layout& layout, std::span<const int64_t> shape) {
  const Layout plain = row_major(shape);
  Offsets offsets;
  for (int64_t number = 0; number < product(shape); ++number)
    offsets.push_back(layout.position_of(plain.element_at(Position<int64_t>{.offset = number})).offset);
  return offsets;
}

/// Word by word, sharing nothing with the solver.
int64_t brute_force_cycles(const SwizzleProblem& problem, const Offsets& offsets) {
  int64_t cycles = 0;
  for (const TileAccess& access : problem.accesses) {
    for (const uint64_t group : access.banks.groups) {
      std::map<int64_t, std::set<int64_t>> words_by_bank;
      size_t passes = 1;
      for (size_t lane = 0; lane < access.elements.size(); ++lane) {
        for (int byte = 0; ((group & access.lanes) >> lane & 1) != 0 && byte < access.bytes;
             byte += std::min(problem.element_bytes, 4)) {
          const int64_t element = offsets[access.elements[lane] + byte / problem.element_bytes];
          const int64_t word =
              (element * problem.element_bytes + byte % problem.element_bytes) / access.banks.bank_bytes;
          std::set<int64_t>& words = words_by_bank[word % access.banks.banks];
          words.insert(word);
          passes = std::max(passes, words.size());
        }
      }
      cycles += access.weight * static_cast<int64_t>(passes - 1);
    }
  }
  return cycles;
}

/// Serves 32 lanes in runs of `together`.
BankModel consecutive(int banks, int together) {
  BankModel model{banks, 4};
  for (int first = 0; first < 32; first += together)
    model.groups.push_back(((uint64_t{1} << together) - 1) << first);
  return model;
}

TileAccess access_of(int banks, int bytes, const std::function<int64_t(int)>& element_of_lane) {
  TileAccess access{consecutive(banks, std::min(32, banks * 4 / std::max(bytes, 4))), bytes, UINT32_MAX};
  for (int lane = 0; lane < 32; ++lane) access.elements.push_back(element_of_lane(lane));
  return access;
}

/// Each bit of the lane is a different bit of the run's number, as in a fragment's layout.
TileAccess regular_access(const SwizzleProblem& problem, int banks, std::mt19937& random) {
  const int64_t run = problem.run_bytes / problem.element_bytes;
  std::vector<int> bits(std::countr_zero<uint64_t>(product(problem.shape) / run));
  std::iota(bits.begin(), bits.end(), 0);
  std::ranges::shuffle(bits, random);
  const int64_t start = below(product(problem.shape) / run, random);
  return access_of(banks, problem.run_bytes, [&](int lane) {
    int64_t number = start;
    for (int bit = 0; bit < 5; ++bit) number ^= int64_t{lane >> bit & 1} << bits[bit];
    return number * run;
  });
}

/// Any extents, and lanes that stride through the tile or are scattered over it.
SwizzleProblem irregular_problem(std::mt19937& random) {
  SwizzleProblem problem{.element_bytes = 1 << below(4, random)};
  problem.run_bytes = std::min(16, problem.element_bytes << below(5, random));
  problem.whole_rows = below(4, random) == 0;
  problem.shape.resize(below(3, random));
  for (int64_t& extent : problem.shape) extent = 1 + below(20, random);
  problem.shape.push_back((1 + below(24, random)) * problem.run_bytes / problem.element_bytes);
  for (int64_t count = 1 + below(3, random); count > 0; --count) {
    const int bytes = std::max(problem.element_bytes, problem.run_bytes >> below(2, random));
    const int64_t run = bytes / problem.element_bytes;
    const int64_t runs = product(problem.shape) / run;
    const int64_t stride = below(3, random) * problem.shape.back() / run;
    TileAccess access = access_of(32 << below(2, random), bytes, [&](int lane) {
      return (stride != 0 ? lane * stride % runs : below(runs, random)) * run;
    });
    access.lanes &= below(3, random) == 0 ? random() : UINT32_MAX;
    access.weight = 1 + below(5, random);
    problem.accesses.push_back(access);
  }
  return problem;
}

TEST(Swizzle, PermutesWholeRunsAndCountsWhatIsLeftExactly) {
  std::mt19937 random(1);
  int improved = 0;
  for (int trial = 0; trial < 150; ++trial) {
    const SwizzleProblem problem = irregular_problem(random);
    const Layout plain = row_major(problem.shape);
    const auto [layout, cycles] = solve_swizzle(problem, plain);
    const Offsets offsets = offsets_of(layout, problem.shape);
    Offsets sorted = offsets;
    std::ranges::sort(sorted);
    ASSERT_EQ(sorted, offsets_of(plain, problem.shape)) << layout.text();
    const int64_t run = problem.run_bytes / problem.element_bytes;
    for (int64_t number = 0; number < std::ssize(offsets); ++number) {
      ASSERT_EQ(offsets[number], offsets[number / run * run] / run * run + number % run) << layout.text();
      ASSERT_EQ(layout.element_at(Position<int64_t>{.offset = offsets[number]}),
                plain.element_at(Position<int64_t>{.offset = number}));
    }
    ASSERT_EQ(cycles, brute_force_cycles(problem, offsets)) << layout.text();
    ASSERT_LE(cycles, brute_force_cycles(problem, sorted));
    improved += layout == plain ? 0 : 1;
  }
  EXPECT_GT(improved, 25);
}

TEST(Swizzle, FreesAnyWriterAndReaderOfOneWidth) {
  std::mt19937 random(2);
  for (int trial = 0; trial < 300; ++trial) {
    SwizzleProblem problem{{16 << below(3, random), 16 << below(4, random)}, 2, 4 << below(3, random)};
    const int banks = 32 << below(2, random);
    problem.accesses = {regular_access(problem, banks, random), regular_access(problem, banks, random)};
    const Layout layout = solve_swizzle(problem, row_major(problem.shape)).layout;
    ASSERT_EQ(brute_force_cycles(problem, offsets_of(layout, problem.shape)), 0) << trial;
  }
}

TEST(Swizzle, MatchesAnExhaustiveSearchWhereNoLayoutIsFree) {
  std::mt19937 random(3);
  int impossible = 0;
  for (int trial = 0; trial < 8; ++trial) {
    // A row is one line of four runs, and each of the four bits of the row may flip either bit of the run.
    SwizzleProblem problem{{16, 16}, 4, 16};
    for (int count = 0; count < 12; ++count) problem.accesses.push_back(regular_access(problem, 16, random));
    int64_t least = INT64_MAX;
    for (int flips = 0; flips < 256; ++flips) {
      Offsets offsets = offsets_of(row_major(problem.shape), problem.shape);
      for (int64_t& offset : offsets) {
        for (int bit = 0; bit < 4; ++bit) offset ^= (offset >> (4 + bit) & 1) * (flips >> 2 * bit & 3) * 4;
      }
      least = std::min(least, brute_force_cycles(problem, offsets));
    }
    impossible += least > 0 ? 1 : 0;
    ASSERT_EQ(solve_swizzle(problem, row_major(problem.shape)).cycles, least) << trial;
  }
  EXPECT_GT(impossible, 0);
}

TEST(Swizzle, FreesRowsOfAnyWidthForEightRowsAtATime) {
  for (int64_t chunks = 1; chunks <= 32; ++chunks) {
    SwizzleProblem problem{{32, chunks * 8}, 2, 16};
    for (int64_t chunk = 0; chunk < chunks; ++chunk) {
      problem.accesses.push_back(access_of(32, 16, [&](int lane) { return (chunk * 32 + lane) * 8; }));
      problem.accesses.push_back(access_of(32, 16, [&](int lane) { return (lane * chunks + chunk) * 8; }));
    }
    const Layout layout = solve_swizzle(problem, row_major(problem.shape)).layout;
    EXPECT_EQ(brute_force_cycles(problem, offsets_of(layout, problem.shape)), 0) << chunks;
  }
}

TEST(Swizzle, KeepsAFreeIncumbentAndPrefersLongRuns) {
  SwizzleProblem problem{{32, 32}, 4, 4};
  problem.accesses = {access_of(32, 4, [](int lane) { return lane / 4 * 32 + lane % 4; })};
  const Layout incumbent = swizzled(problem.shape, 4, 128);
  EXPECT_EQ(solve_swizzle(problem, incumbent).layout, incumbent);
  const auto [layout, cycles] = solve_swizzle(problem, row_major(problem.shape));
  EXPECT_EQ(cycles, 0);
  EXPECT_EQ(layout.run(Input::Offset, 1), 4);
}

}  // namespace
}  // namespace tilewright::layout
