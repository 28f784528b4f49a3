#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <variant>

#include "numeric/dtype.h"
#include "numeric/float_format.h"

// How hardware computes one element of D from a row of A, a column of B and an element of C. A new way of
// adding is a new alternative of DotRule with one `evaluate` function; a new chip is only new figures.
namespace tilewright::numeric {

/// Integers: exact, modulo the width of the result.
struct WrappingSum {};

/// One float32 or float64 fused multiply-add for each k, in ascending order.
struct FmaChain {};

/// K is taken in steps. Each step aligns its exact products and the accumulator to the largest exponent among
/// them, chops them, adds them exactly and rounds once. A product's exponent is the sum of its factors', not
/// renormalised, and a zero has none.
struct AlignedSum {
  /// Products in a step, unless K is smaller.
  int step = 0;
  /// Fraction bits that a term keeps below the largest exponent.
  int aligned_bits = 0;
  /// The largest exponent counts as at least this.
  int least_exponent = 0;
  /// Fraction bits of a step's result.
  int result_bits = 0;
  Rounding rounding = Rounding::TowardZero;
  /// K is dealt to the steps in turn, this many elements at a time. Zero deals a whole step at a time.
  int deal = 0;
  /// A and B are first converted to this wider type, in which their subnormals may be normal.
  std::optional<DType> widened_to;
  /// The steps start from zero, and C joins in an ordinary float32 addition after them.
  bool adds_c_last = false;
};

/// Ordinary float32 code. Each group of products is a chain of fused multiply-adds, whose result is added to
/// the accumulator. Only the last sum is rounded to the result's type.
struct GroupedSum {
  int group = 0;
  /// A chain starts from +0, rather than from its first product.
  bool from_zero = false;
};

// AMD's rules take K in steps too. docs/numerics.md states them.

/// Rounded products, added as a balanced tree in float32 without subnormals.
struct Cdna2Sum {
  /// Products in a step, unless K is smaller.
  int step = 0;
};

/// The products are aligned and added among themselves, and then their sum and the accumulator are.
struct Cdna3Sum {
  int step = 0;
  /// As for fp8: even and odd k are aligned apart, and a far smaller accumulator is dropped.
  bool splits_by_parity = false;
};

/// Two products in a step, aligned with the accumulator in ones' complement.
struct Rdna3Sum {};

/// A step has two groups of products. Each is aligned within itself, and then both with the accumulator.
struct Rdna4Sum {
  int group = 0;
  /// As for fp8: an invalid operation gives the NaN that a NaN in A or B does.
  bool has_one_nan = false;
};

using DotRule =
    std::variant<WrappingSum, FmaChain, AlignedSum, GroupedSum, Cdna2Sum, Cdna3Sum, Rdna3Sum, Rdna4Sum>;

struct DotProduct {
  DType a_type{};
  DType b_type{};
  DType d_type{};
  int k = 0;
  DotRule rule;
};

/// Elements of K that share a scale.
constexpr int kScaleBlock = 32;

/// The float8_e8m0fnu scales of A's rows and of B's columns, k / kScaleBlock for each, or two nulls. Only
/// Cdna3Sum takes them: a scale adds to the exponent of each element in its block.
struct Scales {
  const std::byte* a = nullptr;
  const std::byte* b = nullptr;

  Scales from(int row, int column, int k) const {
    if (a == nullptr) return {};
    return {a + row * (k / kScaleBlock), b + column * (k / kScaleBlock)};
  }
};

/// Which of the `k` products is the `position`th that the steps consume.
int product_at(const AlignedSum& rule, int k, int position);

/// The definition of every rule. `a` and `b` are k packed elements each; `c` and the result are bit patterns.
std::uint64_t dot(const DotProduct& product, const std::byte* a, const std::byte* b, std::uint64_t c,
                  Scales scales = {});

}  // namespace tilewright::numeric
