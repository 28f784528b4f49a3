#include "layout/layout.h"

#include <algorithm>

#include "support/diagnostics.h"

namespace tilewright::layout {
namespace {

constexpr std::array kInputs{Input::Register, Input::Thread, Input::Offset};

std::vector<int> partners_of(const Digit& digit) {
  std::vector<int> indices;
  for (uint64_t rest = digit.partners(); rest != 0; rest &= rest - 1)
    indices.push_back(std::countr_zero(rest));
  return indices;
}

bool takes_part_in_xor(const std::vector<Digit>& digits, size_t index) {
  return digits[index].xor_with >= 0 || std::ranges::any_of(digits, [&](const Digit& d) {
           return index < 64 && (d.partners() >> index & 1) != 0;
         });
}

bool continues(const Digit& low, const Digit& high) {
  return low.input == high.input && low.axis == high.axis && high.stride == low.stride * low.extent;
}

}  // namespace

Layout::Layout(int rank, std::vector<Digit> digits) : rank_(rank), digits_(std::move(digits)) {
  std::vector<int64_t> covered(rank, 1);
  std::vector<Digit> by_stride = digits_;
  std::ranges::sort(by_stride, {}, &Digit::stride);
  for (const Digit& digit : by_stride) {
    ensure(digit.extent >= 1 && digit.axis < rank, "a layout digit is malformed");
    for (const int index : partners_of(digit)) {
      const Digit& partner = digits_.at(index);
      ensure(partner.xor_with < 0 && partner.axis != kReplicated && partner.extent == digit.extent &&
                 is_power_of_two(digit.extent),
             "a layout XORs digits that do not match");
    }
    if (digit.axis == kReplicated || digit.extent == 1) continue;
    ensure(digit.stride == covered[digit.axis], "a layout's digits do not tile their axis");
    covered[digit.axis] *= digit.extent;
  }
}

int64_t Layout::size(Input input) const {
  int64_t size = 1;
  for (const Digit& digit : digits_) size *= digit.input == input ? digit.extent : 1;
  return size;
}

int64_t Layout::extent(int axis) const {
  int64_t extent = 1;
  for (const Digit& digit : digits_) extent *= digit.axis == axis ? digit.extent : 1;
  return extent;
}

int64_t Layout::weight(size_t index) const {
  int64_t weight = 1;
  for (size_t i = 0; i < index; ++i)
    weight *= digits_[i].input == digits_[index].input ? digits_[i].extent : 1;
  return weight;
}

int64_t Layout::replicas() const { return extent(kReplicated); }

int64_t Layout::run(Input input, int axis) const {
  int64_t run = 1;
  for (const Digit& digit : digits_) {
    if (digit.input != input || digit.extent == 1) continue;
    if (digit.axis != axis || digit.stride != run || digit.xor_with >= 0) break;
    run *= digit.extent;
  }
  return run;
}

Layout Layout::repeat(Input input, int64_t count, int axis) const {
  if (count == 1) return *this;
  std::vector<Digit> digits = digits_;
  digits.push_back({input, count, axis, axis == kReplicated ? 0 : extent(axis)});
  return {rank_, std::move(digits)};
}

Layout Layout::project(std::span<const int> axes, int rank) const {
  std::vector<Digit> digits;
  for (Digit digit : digits_) {
    const bool vanishes = digit.axis != kReplicated && axes[digit.axis] == kReplicated;
    if (digit.axis != kReplicated) digit.axis = axes[digit.axis];
    if (vanishes) {
      ensure(digit.input != Input::Offset, "a memory layout cannot lose an axis");
      digit = {digit.input, digit.input == Input::Register ? 1 : digit.extent};
    }
    digits.push_back(digit);
  }
  return Layout(rank, std::move(digits)).canonical();
}

Layout Layout::canonical() const {
  std::vector<Digit> merged;
  std::vector<int> new_index(digits_.size(), -1);
  for (const Input input : kInputs) {
    bool may_merge = false;
    for (size_t i = 0; i < digits_.size(); ++i) {
      const Digit& digit = digits_[i];
      if (digit.input != input || digit.extent == 1) continue;
      const bool plain = !takes_part_in_xor(digits_, i);
      if (may_merge && plain && continues(merged.back(), digit)) {
        merged.back().extent *= digit.extent;
      } else {
        new_index[i] = static_cast<int>(merged.size());
        merged.push_back(digit);
      }
      may_merge = plain;
    }
  }
  for (Digit& digit : merged) {
    if (digit.xor_with < 0) continue;
    uint64_t partners = 0;
    for (const int index : partners_of(digit)) partners |= uint64_t{1} << new_index[index];
    digit.xor_with = std::countr_zero(partners);
    digit.also_xor_with = partners & (partners - 1);
  }
  return {rank_, std::move(merged)};
}

bool Layout::operator==(const Layout& other) const {
  return rank_ == other.rank_ && canonical().digits_ == other.canonical().digits_;
}

std::string Layout::text() const {
  constexpr std::array kNames{"register", "thread", "offset"};
  std::string text;
  for (const Input input : kInputs) {
    std::string part;
    for (const Digit& digit : digits_) {
      if (digit.input != input) continue;
      part += fmt::format("{}{}", part.empty() ? "" : ", ", digit.extent);
      for (const int index : partners_of(digit)) part += fmt::format("^#{}", index);
      part +=
          digit.axis == kReplicated ? " copies" : fmt::format(" -> axis{} * {}", digit.axis, digit.stride);
    }
    if (part.empty()) continue;
    text += fmt::format("{}{}({})", text.empty() ? "" : " ", kNames.at(static_cast<size_t>(input)), part);
  }
  return text;
}

}  // namespace tilewright::layout
