#pragma once

#include <array>
#include <bit>
#include <span>
#include <string>
#include <vector>

#include "support/integers.h"

// A layout maps a hardware position to the element that it holds. The map runs in that direction because an
// element may be replicated in many positions.
//
// A position has three inputs: a register slot, a thread (lane + lanes * warp) and a memory offset. Each is
// written in mixed radix, and each digit adds `digit * stride` to one axis of the element, or nothing if it
// replicates. The 16x8 accumulator of mma.sync, least significant digit first:
//
//     register:  2 -> column * 1,  2 -> row * 8
//     thread:    4 -> column * 2,  8 -> row * 1          so slot 3 of thread 6 holds (9, 5)
//
// A digit may first be XORed with other digits, which is how shared tiles are swizzled. Extents need not be
// powers of two. The digits of an axis may cover more than the tile; positions beyond it are padding.
namespace tilewright::layout {

enum class Input { Register, Thread, Offset };

constexpr int kReplicated = -1;

struct Digit {
  Input input;
  int64_t extent;
  int axis = kReplicated;
  int64_t stride = 0;
  /// Index of a digit of the same power-of-two extent, itself not XORed, or -1.
  int xor_with = -1;
  /// A bit for the index of each further such digit.
  uint64_t also_xor_with = 0;

  /// A bit for every digit that it is XORed with.
  uint64_t partners() const { return xor_with < 0 ? 0 : also_xor_with | uint64_t{1} << xor_with; }
  bool operator==(const Digit&) const = default;
};

/// V is int64_t, or an expression type with the same operators.
template <class V>
struct Position {
  V slot = V(0);
  V thread = V(0);
  V offset = V(0);

  V& operator[](Input input) {
    return input == Input::Register ? slot : input == Input::Thread ? thread : offset;
  }
  const V& operator[](Input input) const {
    return input == Input::Register ? slot : input == Input::Thread ? thread : offset;
  }
};

class Layout {
 public:
  /// The layout of one element in one position.
  explicit Layout(int rank = 0) : rank_(rank) {}
  /// Within each input, `digits` run from least to most significant. The digits of an axis must tile it.
  Layout(int rank, std::vector<Digit> digits);

  int rank() const { return rank_; }
  const std::vector<Digit>& digits() const { return digits_; }
  /// How many values the input takes.
  int64_t size(Input input) const;
  /// How far the axis reaches, padding included.
  int64_t extent(int axis) const;
  /// What one step of `digits()[index]` adds to its input.
  int64_t weight(size_t index) const;
  /// How many positions hold each element.
  int64_t replicas() const;
  /// How many consecutive values of `input`, from any multiple of that count, hold consecutive elements of
  /// `axis`.
  int64_t run(Input input, int axis) const;

  /// `count` copies of this layout side by side along `axis`, chosen by a new top digit of `input`.
  /// With kReplicated they hold the same elements.
  Layout repeat(Input input, int64_t count, int axis) const;
  /// Renumbers axis a as `axes[a]` of `rank`. An axis sent to kReplicated disappears: its register digits
  /// go and its thread digits replicate.
  Layout project(std::span<const int> axes, int rank) const;
  /// The same map with adjacent digits merged, so that equal maps compare equal.
  Layout canonical() const;
  bool operator==(const Layout& other) const;

  template <class V>
  std::vector<V> element_at(const Position<V>& position) const {
    std::vector<V> element(rank_, V(0));
    for (size_t i = 0; i < digits_.size(); ++i) {
      const Digit& digit = digits_[i];
      if (digit.axis == kReplicated) continue;
      V value = digit_of(position, i);
      for (uint64_t rest = digit.partners(); rest != 0; rest &= rest - 1)
        value = value ^ digit_of(position, std::countr_zero(rest));
      element[digit.axis] = element[digit.axis] + value * V(digit.stride);
    }
    return element;
  }

  /// The position of the element's first replica.
  template <class V>
  Position<V> position_of(const std::vector<V>& element) const {
    const auto part = [&](const Digit& digit) {
      return element[digit.axis] / V(digit.stride) % V(digit.extent);
    };
    Position<V> position;
    for (size_t i = 0; i < digits_.size(); ++i) {
      const Digit& digit = digits_[i];
      if (digit.axis == kReplicated) continue;
      V value = part(digit);
      for (uint64_t rest = digit.partners(); rest != 0; rest &= rest - 1)
        value = value ^ part(digits_[std::countr_zero(rest)]);
      position[digit.input] = position[digit.input] + value * V(weight(i));
    }
    return position;
  }

  template <class V>
  V digit_of(const Position<V>& position, size_t index) const {
    return position[digits_[index].input] / V(weight(index)) % V(digits_[index].extent);
  }

  std::string text() const;

 private:
  int rank_;
  std::vector<Digit> digits_;
};

}  // namespace tilewright::layout
