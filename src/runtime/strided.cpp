#include "runtime/strided.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <vector>

namespace tilewright::runtime {
namespace {

/// `step` times any whole number from 0 to `count`.
struct Term {
  int64_t step = 0;
  int64_t count = 0;
};

/// Decides whether terms can add up to a total, by trying the largest steps first.
class SumSearch {
 public:
  explicit SumSearch(std::vector<Term> terms) {
    std::sort(terms.begin(), terms.end(), [](const Term& a, const Term& b) { return a.step < b.step; });
    for (const Term& term : terms) {
      if (term.step == 0 || term.count == 0) continue;
      const Level below = levels_.back();
      const int64_t reach = below.reach + term.step * term.count;
      if (term.step == below.term.step) {
        levels_.back() = {{term.step, term.count + below.term.count}, reach, below.divisor};
      } else {
        levels_.push_back({term, reach, std::gcd(below.divisor, term.step)});
      }
    }
  }

  bool reaches(int64_t total) { return reaches(total, levels_.size() - 1); }

 private:
  /// A term, with the greatest sum and the common divisor of it and all smaller ones.
  struct Level {
    Term term;
    int64_t reach = 0;
    int64_t divisor = 0;
  };

  bool reaches(int64_t total, std::size_t level) {
    if (level == 0) return total == 0;
    if (--patience_ < 0) return true;
    if (total % levels_[level].divisor != 0) return false;
    const auto [step, count] = levels_[level].term;
    const int64_t least = std::max<int64_t>(0, ceil_div(total - levels_[level - 1].reach, step));
    for (int64_t times = std::min(count, floor_div(total, step)); times >= least; --times) {
      if (reaches(total - times * step, level - 1)) return true;
    }
    return false;
  }

  std::vector<Level> levels_ = {Level{}};
  int patience_ = 1 << 20;
};

void add_byte_terms(const Strided& tensor, std::vector<Term>& terms) {
  terms.push_back({1, tensor.element_bytes - 1});
  for (const auto [extent, stride] : tensor.axes) {
    if (extent > 1) terms.push_back({std::abs(stride) * tensor.element_bytes, extent - 1});
  }
}

/// Whether each axis steps past all that the finer ones reach, as in any slice or permutation of a dense
/// tensor.
bool is_nested(std::span<const Axis> axes) {
  for (const Axis& axis : axes) {
    if (axis.extent == 1) continue;
    int64_t reach = 0;
    for (const Axis& other : axes) {
      if (&other != &axis && other.extent > 1 && std::abs(other.stride) <= std::abs(axis.stride)) {
        reach += std::abs(other.stride) * (other.extent - 1);
      }
    }
    if (std::abs(axis.stride) <= reach) return false;
  }
  return true;
}

void visit_runs(std::span<const Term> outer, Range run, const std::function<void(Range)>& visit) {
  if (outer.empty()) return visit(run);
  for (int64_t i = 0; i <= outer.back().count; ++i) {
    const int64_t shift = i * outer.back().step;
    visit_runs(outer.first(outer.size() - 1), {run.first + shift, run.last + shift}, visit);
  }
}

}  // namespace

bool Strided::empty() const {
  return std::any_of(axes.begin(), axes.end(), [](const Axis& axis) { return axis.extent == 0; });
}

Range Strided::offsets() const {
  if (empty()) return {};
  Range range{0, 0};
  for (const auto [extent, stride] : axes) (stride < 0 ? range.first : range.last) += (extent - 1) * stride;
  return range;
}

Range Strided::bytes() const {
  const Range range = offsets();
  return {address + range.first * element_bytes, address + (range.last + 1) * element_bytes - 1};
}

bool overlaps_itself(const Strided& tensor) {
  if (tensor.empty() || is_nested(tensor.axes)) return false;
  // Two elements meet if a move of 1 or more along one axis is undone by moves, either way, along later ones.
  std::vector<Term> later;
  int64_t later_reach = 0;
  for (std::size_t i = tensor.axes.size(); i-- > 0;) {
    const int64_t moves = tensor.axes[i].extent - 1;
    if (moves == 0) continue;
    const int64_t step = std::abs(tensor.axes[i].stride);
    later.push_back({step, moves - 1});
    if (SumSearch(later).reaches(later_reach - step)) return true;
    later.back().count = 2 * moves;
    later_reach += step * moves;
  }
  return false;
}

bool overlap(const Strided& a, const Strided& b) {
  if (a.empty() || b.empty()) return false;
  const Range in_a = a.bytes();
  const Range in_b = b.bytes();
  if (in_a.last < in_b.first || in_b.last < in_a.first) return false;
  // Walk up from a's first byte and down from b's last, and see whether the two can meet.
  std::vector<Term> terms;
  add_byte_terms(a, terms);
  add_byte_terms(b, terms);
  return SumSearch(std::move(terms)).reaches(in_b.last - in_a.first);
}

void for_each_run(const Strided& tensor, const std::function<void(Range)>& visit) {
  if (tensor.empty()) return;
  std::vector<Term> terms;
  add_byte_terms(tensor, terms);
  std::sort(terms.begin(), terms.end(), [](const Term& a, const Term& b) { return a.step < b.step; });
  const int64_t start = tensor.bytes().first;
  Range run{start, start};
  std::span<const Term> outer = terms;
  for (; !outer.empty() && outer[0].step <= run.size(); outer = outer.subspan(1)) {
    run.last += outer[0].step * outer[0].count;
  }
  visit_runs(outer, run, visit);
}

}  // namespace tilewright::runtime
