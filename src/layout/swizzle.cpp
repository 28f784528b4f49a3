#include "layout/swizzle.h"

#include <algorithm>
#include <bit>
#include <map>
#include <random>

namespace tilewright::layout {
namespace {

constexpr int kWidestAccess = 16;
constexpr int kMostBanks = 64;
constexpr int kMostRestarts = 24;
/// A search stops restarting once it has placed this many lanes, which takes about a millisecond.
constexpr int64_t kMostWork = 400'000;
/// A pass outweighs any number of pairs in one group.
constexpr int64_t kPassCost = 64 * 64;

/// A tile's offsets before any XOR, with each factor of two as a digit of its own.
struct Arrangement {
  Layout layout;
  /// How many digits, from the first, are bits of the offset.
  size_t aligned_bits = 0;
};

/// With `panels`, the odd factor of the row's width counts panels, above the rows.
Arrangement arrange(std::span<const int64_t> shape, bool panels) {
  const int rank = static_cast<int>(shape.size());
  std::vector<std::pair<int, int64_t>> factors;
  const auto odd_part = [&](int axis) { return shape[axis] >> std::countr_zero<uint64_t>(shape[axis]); };
  for (int axis = rank - 1; axis >= 0; --axis) {
    factors.insert(factors.end(), std::countr_zero<uint64_t>(shape[axis]), {axis, 2});
    if (!panels || axis != rank - 1) factors.emplace_back(axis, odd_part(axis));
    if (panels && axis == rank - 2) factors.emplace_back(rank - 1, odd_part(rank - 1));
  }
  std::erase_if(factors, [](const auto& factor) { return factor.second == 1; });
  Arrangement result{Layout(rank)};
  while (result.aligned_bits < factors.size() && factors[result.aligned_bits].second == 2)
    ++result.aligned_bits;
  // Padding the top digit to bits moves nothing.
  if (!factors.empty()) {
    const auto [axis, extent] = factors.back();
    factors.pop_back();
    factors.insert(factors.end(), std::bit_width<uint64_t>(extent - 1), {axis, 2});
  }
  for (const auto& [axis, extent] : factors)
    result.layout = result.layout.repeat(Input::Offset, extent, axis);
  return result;
}

std::vector<int64_t> addresses_of(const SwizzleProblem& problem, const Layout& layout,
                                  const TileAccess& access) {
  std::vector<int64_t> addresses(access.elements.size());
  std::vector<int64_t> element(problem.shape.size());
  for (uint64_t rest = access.lanes; rest != 0; rest &= rest - 1) {
    const int lane = std::countr_zero(rest);
    int64_t number = access.elements[lane];
    for (size_t axis = element.size(); axis-- > 0; number /= problem.shape[axis])
      element[axis] = number % problem.shape[axis];
    addresses[lane] = layout.position_of(element).offset * problem.element_bytes;
  }
  return addresses;
}

/// The distinct places that lanes want together. XORing all of them alike changes no count, so they are kept
/// relative to the first, and the many groups of a regular access become one.
struct Group {
  /// A place is one access or one word, whichever is wider. A line of banks has `places` of them.
  int place_bytes = 0;
  int places = 0;
  /// Each one's byte in its line, and the values of its source bits.
  std::vector<std::pair<uint32_t, uint32_t>> members;

  auto operator<=>(const Group&) const = default;  // NOLINT(modernize-use-nullptr)
};

/// For each source bit, the bits of the address that it flips.
using Flips = std::vector<uint32_t>;

class Search {
 public:
  Search(const SwizzleProblem& problem, const Arrangement& arrangement, int run_bytes)
      : problem_(problem), base_(arrangement.layout) {
    int64_t line = 0;
    for (const TileAccess& access : problem.accesses)
      line = std::max<int64_t>(line, int64_t{access.banks.banks} * access.banks.bank_bytes);
    for (size_t i = 0; i < base_.digits().size(); ++i) {
      const int64_t bytes = bytes_of_digit(i);
      if (bytes < run_bytes || base_.digits()[i].extent != 2) continue;
      if (i < arrangement.aligned_bits && bytes < line) {
        targets_ |= static_cast<uint32_t>(bytes);
      } else {
        sources_.push_back(i);
      }
    }
    for (const TileAccess& access : problem.accesses) add_groups(access);
    for (uint32_t flip = targets_; flip != 0; flip = (flip - 1) & targets_) choices_.push_back(flip);
    choices_.push_back(0);
    std::ranges::sort(choices_, {}, [](uint32_t flip) { return std::pair(std::popcount(flip), flip); });
    for (const auto& [group, weight] : groups_) floor_ += weight * least_cost(group);
  }

  Layout run() {
    Flips best(sources_.size(), 0);
    int64_t least = descend(best);
    std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): one program gives one layout.
    for (int restart = 0; restart < kMostRestarts && least > floor_ && work_ < kMostWork; ++restart) {
      Flips flips(sources_.size(), 0);
      for (size_t source = 0; source < flips.size(); ++source) {
        if (varies(source)) flips[source] = choices_[random() % choices_.size()];
      }
      if (const int64_t cost = descend(flips); cost < least) std::tie(best, least) = std::pair(flips, cost);
    }
    return layout_of(best);
  }

 private:
  int64_t bytes_of_digit(size_t index) const { return base_.weight(index) * problem_.element_bytes; }
  bool varies(size_t source) const { return (varying_ >> source & 1) != 0; }

  void add_groups(const TileAccess& access) {
    const std::vector<int64_t> addresses = addresses_of(problem_, base_, access);
    const int line = access.banks.banks * access.banks.bank_bytes;
    const int place = std::max(access.bytes, access.banks.bank_bytes);
    std::vector<int64_t> source_bytes;
    for (const size_t digit : sources_) source_bytes.push_back(bytes_of_digit(digit));
    for (const uint64_t mask : access.banks.groups) {
      std::vector<int64_t> wanted;
      for (uint64_t rest = mask & access.lanes; rest != 0; rest &= rest - 1)
        wanted.push_back(addresses[std::countr_zero(rest)] / place * place);
      std::ranges::sort(wanted);
      wanted.erase(std::unique(wanted.begin(), wanted.end()), wanted.end());
      if (wanted.size() < 2) continue;
      Group group{place, std::max(line / place, 1)};
      for (const int64_t address : wanted) {
        uint32_t bits = 0;
        for (size_t source = 0; source < sources_.size(); ++source)
          bits |= static_cast<uint32_t>(address / source_bytes[source] % 2) << source;
        group.members.emplace_back(address % line, bits);
      }
      const auto first = group.members.front();
      for (auto& [byte, bits] : group.members) {
        byte ^= first.first;
        bits ^= first.second;
        varying_ |= bits;
      }
      std::ranges::sort(group.members);
      groups_[std::move(group)] += access.weight;
    }
  }

  /// No flips can do better than to spread members evenly over the places that each can reach.
  int64_t least_cost(const Group& group) const {
    const uint32_t reach = targets_ & (group.place_bytes * group.places - 1);
    const int64_t places = int64_t{1} << std::popcount(reach);
    std::map<uint32_t, int64_t> rivals;
    for (const auto& [byte, bits] : group.members) ++rivals[byte & ~reach];
    int64_t passes = 1;
    int64_t pairs = 0;
    for (const auto& [rest, count] : rivals) {
      passes = std::max(passes, ceil_div(count, places));
      for (int64_t member = 0; member < count; ++member) pairs += member / places;
    }
    return (passes - 1) * kPassCost + pairs;
  }

  /// Passes are what counts. Pairs that share a bank give the search a slope where passes do not change.
  int64_t cost_of(const Flips& flips) {
    int64_t total = 0;
    for (const auto& [group, weight] : groups_) {
      const int shift = std::countr_zero<unsigned>(group.place_bytes);
      std::array<uint8_t, kMostBanks> depth{};
      int64_t deepest = 0;
      int64_t pairs = 0;
      for (auto [byte, bits] : group.members) {
        for (; bits != 0; bits &= bits - 1) byte ^= flips[std::countr_zero(bits)];
        const int64_t earlier = depth[byte >> shift & (group.places - 1)]++;
        deepest = std::max(deepest, earlier);
        pairs += earlier;
      }
      total += weight * (deepest * kPassCost + pairs);
      work_ += std::ssize(group.members);
    }
    return total;
  }

  /// Gives one source after another its best choice, until none changes.
  int64_t descend(Flips& flips) {
    int64_t least = cost_of(flips);
    for (bool changed = true; changed;) {
      changed = false;
      for (size_t source = 0; source < flips.size(); ++source) {
        if (!varies(source)) continue;
        uint32_t best = flips[source];
        for (const uint32_t choice : choices_) {
          const bool simpler = std::popcount(choice) < std::popcount(best);
          if (least == floor_ && !simpler) break;
          flips[source] = choice;
          const int64_t cost = cost_of(flips);
          if (cost > least || (cost == least && !simpler)) continue;
          best = choice;
          least = cost;
          changed = true;
        }
        flips[source] = best;
      }
    }
    return least;
  }

  Layout layout_of(const Flips& flips) const {
    std::vector<Digit> digits = base_.digits();
    for (size_t i = 0; i < digits.size() && is_power_of_two(bytes_of_digit(i)); ++i) {
      for (size_t source = 0; source < flips.size(); ++source) {
        if ((flips[source] & bytes_of_digit(i)) == 0) continue;
        if (digits[i].xor_with < 0) {
          digits[i].xor_with = static_cast<int>(sources_[source]);
        } else {
          digits[i].also_xor_with |= uint64_t{1} << sources_[source];
        }
      }
    }
    return Layout(base_.rank(), std::move(digits)).canonical();
  }

  const SwizzleProblem& problem_;
  const Layout& base_;
  /// The bits of an address that may be flipped, and the digits that may flip them.
  uint32_t targets_ = 0;
  std::vector<size_t> sources_;
  /// Every set of targets, smallest first.
  std::vector<uint32_t> choices_;
  /// With their weights.
  std::map<Group, int64_t> groups_;
  /// The sources that differ within some group.
  uint32_t varying_ = 0;
  int64_t floor_ = 0;
  int64_t work_ = 0;
};

}  // namespace

Conflicts count_conflicts(const SwizzleProblem& problem, const Layout& layout, const TileAccess& access) {
  return count_conflicts(access.banks, addresses_of(problem, layout, access), access.lanes, access.bytes);
}

int64_t weighted_cycles(const SwizzleProblem& problem, const Layout& layout) {
  int64_t cycles = 0;
  for (const TileAccess& access : problem.accesses)
    cycles += access.weight * count_conflicts(problem, layout, access).cycles;
  return cycles;
}

Solution solve_swizzle(const SwizzleProblem& problem, const Layout& incumbent) {
  Solution best{incumbent, weighted_cycles(problem, incumbent)};
  if (best.cycles == 0) return best;
  std::vector<Arrangement> arrangements{arrange(problem.shape, false)};
  if (!problem.whole_rows && problem.shape.size() >= 2 && !is_power_of_two(problem.shape.back()))
    arrangements.push_back(arrange(problem.shape, true));
  // The vendor's compiler joins narrow accesses where the layout lets it.
  std::vector<int> runs{kWidestAccess};
  const int shortest = std::max(problem.run_bytes, problem.accesses.front().banks.bank_bytes);
  if (shortest < kWidestAccess) runs.push_back(shortest);
  for (const int run : runs) {
    for (const Arrangement& arrangement : arrangements) {
      Layout found = Search(problem, arrangement, run).run();
      const int64_t cycles = weighted_cycles(problem, found);
      if (cycles < best.cycles) best = {std::move(found), cycles};
      if (cycles == 0) return best;
    }
  }
  return best;
}

}  // namespace tilewright::layout
