#pragma once

#include <algorithm>

#include "numeric/vector_kernel.h"

// The vector forms of the rules that amd_dot.cpp defines.
namespace tilewright::numeric {

template <int W>
class VectorCdna2Sum : public VectorSum<W> {
  TILEWRIGHT_VECTOR_NAMES;

 public:
  TILEWRIGHT_INLINE explicit VectorCdna2Sum(const Multiplier::Plan& plan)
      : step_(std::get<Cdna2Sum>(plan.product.rule).step) {}

  TILEWRIGHT_INLINE static typename Base::Factor factor(const Float& value, const DTypeInfo& format) {
    return {input(value, format.bias), Int{}};
  }

  TILEWRIGHT_INLINE void add(const Factors& factors, PerRow<Float>& sum, Int& unsure) const {
#pragma GCC unroll 4
    for (Float& row : sum) row = input(row, 127);
    for (int k = 0; k < factors.k; k += step_) {
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r) {
        Float tree = pair(factors, r, k);
        if (step_ == 4) tree = L::flush(tree + pair(factors, r, k + 2));
        sum[r] = L::flush(tree + sum[r]);
      }
    }
#pragma GCC unroll 4
    for (const Float& row : sum) unsure |= L::above(L::exponent_field(row), 254);
  }

 private:
  TILEWRIGHT_INLINE static Float input(const Float& value, int bias) {
    const Int subnormal =
        L::below(L::exponent_field(value), 128 - bias) & L::above(L::magnitude_bits(value), 0);
    return (Float)((Int)value & ~subnormal);
  }

  TILEWRIGHT_INLINE static Float pair(const Factors& factors, int row, int k) {
    return L::flush(L::flush(factors.product(row, k)) + L::flush(factors.product(row, k + 1)));
  }

  int step_;
};

template <int W>
class VectorCdna3Sum : public VectorSum<W> {
  TILEWRIGHT_VECTOR_NAMES;

 public:
  TILEWRIGHT_INLINE explicit VectorCdna3Sum(const Multiplier::Plan& plan)
      : rule_(std::get<Cdna3Sum>(plan.product.rule)) {}

  TILEWRIGHT_INLINE void add(const Factors& factors, PerRow<Float>& sum, Int& unsure) const {
    const int step = std::min(rule_.step, static_cast<int>(factors.k));
    for (int first = 0; first < factors.k; first += step) {
      PerRow<Partial> products;
      add_chopped(factors, first, first + step, products, unsure);
      if (rule_.splits_by_parity) {
        PerRow<Partial> odd;
        add_chopped(factors, first + 1, first + step, odd, unsure);
#pragma GCC unroll 4
        for (int r = 0; r < kRowsAtOnce; ++r) products[r] = join(products[r], odd[r]);
      }
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r) sum[r] = accumulate(products[r], sum[r], unsure);
    }
  }

 private:
  /// `units * 2^(exponent - 24)`.
  struct Partial {
    Int units;
    Int exponent;
  };

  TILEWRIGHT_INLINE void add_chopped(const Factors& factors, int first, int end, PerRow<Partial>& sum,
                                     Int& unsure) const {
    const int stride = rule_.splits_by_parity ? 2 : 1;
    PerRow<Int> largest;
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) largest[r] = factors.exponent(r, first);
    for (int k = first + stride; k < end; k += stride) {
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r) largest[r] = L::max(largest[r], factors.exponent(r, k));
    }
    PerRow<Float> scale;
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) {
      unsure |= Base::out_of_range(largest[r]);
      largest[r] = L::max(largest[r], L::all(Base::kLowest));
      scale[r] = L::power_of_two(24 - largest[r]);
    }
    PerRow<Bits> units{};
    for (int k = first; k < end; k += stride) {
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r) units[r] += (Bits)L::truncate(factors.product(r, k) * scale[r]);
    }
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) sum[r] = {(Int)units[r], largest[r]};
  }

  TILEWRIGHT_INLINE static Bits floored(const Partial& x, const Int& exponent) {
    return (Bits)L::floor_shift(x.units, exponent - x.exponent);
  }

  TILEWRIGHT_INLINE static Partial join(const Partial& x, const Partial& y) {
    const Int exponent = L::max(x.exponent, y.exponent);
    return {(Int)(floored(x, exponent) + floored(y, exponent)), exponent};
  }

  // The total has up to 39 bits, so it is kept as `whole` units and 8 bits of `fraction`.
  TILEWRIGHT_INLINE Float accumulate(const Partial& products, const Float& c, Int& unsure) const {
    const Int c_exponent = Base::exponent_of(c, -126);
    unsure |= Base::out_of_range(c_exponent);
    const Int top = L::max(products.exponent, c_exponent);
    Bits c_units = floored({L::negate_where((Int)c >> 31, L::significand(c) * 2), c_exponent}, top);
    if (rule_.splits_by_parity) c_units &= (Bits)L::below(top - c_exponent, 26);
    const Bits whole = floored(products, top) + c_units;
    const Int shift = top - products.exponent - 8;
    const Int raised = (Int)((Bits)products.units << (Bits)L::max(-shift, Int{}));
    // Cutting the total to 32 bits changes at most the last two: a longer one already ends in zeros.
    const Int magnitude = (Int)whole ^ (Int)whole >> 31;
    const Int cut = (L::above(magnitude >> 24, 0) & 1) | (L::above(magnitude >> 25, 0) & 2);
    const Int fraction = L::floor_shift(raised, L::max(shift, Int{})) & 0xff & ~cut;
    // Both parts convert exactly, so their addition is the one rounding.
    const Float high = L::to_float((Int)(whole & ~0xffU));
    const Float low = L::to_float((Int)(whole & 0xff) << 8 | fraction) * 0x1p-8F;
    return (high + low) * L::power_of_two(top - 24);
  }

  const Cdna3Sum& rule_;
};

/// RDNA rounds terms toward minus infinity, so even the tiniest counts. Factors are therefore scaled to
/// [0, 4), and terms are aligned as integers.
template <int W>
class VectorRdnaSum : public VectorSum<W> {
  TILEWRIGHT_VECTOR_NAMES;

 public:
  TILEWRIGHT_INLINE explicit VectorRdnaSum(const Multiplier::Plan& plan) : d_(info_of(plan.product.d_type)) {}

  TILEWRIGHT_INLINE static typename Base::Factor factor(const Float& value, const DTypeInfo& format) {
    const Int exponent = L::max(L::exponent_field(value) - 127, L::all(1 - format.bias));
    return {value * L::power_of_two(1 - exponent), Base::exponent_of(value, 1 - format.bias)};
  }

 protected:
  /// In units of 2^(its exponent - 24).
  TILEWRIGHT_INLINE static Int units_of(const Float& product) { return L::truncate(product * 0x1p22F); }

  /// The step's terms are aligned to 2^(this - 24).
  TILEWRIGHT_INLINE Int top_exponent(const Int& products, const Float& c, Int& unsure) const {
    const Int c_exponent = Base::exponent_of(c, -126);
    const Int least = L::all(d_.type == DType::Float16 ? -14 : Base::kZero);
    const Int top = L::max(products, L::max(c_exponent, least) - 2);
    unsure |= Base::out_of_range(top);
    return L::max(top, L::all(Base::kLowest));
  }

  /// How far c's significand, times 8, is shifted to align it.
  TILEWRIGHT_INLINE static Int c_shift(const Float& c, const Int& top) {
    return top + 2 - (L::exponent_field(c) - 127);
  }

  TILEWRIGHT_INLINE Float round(const Int& total, const Int& top, Int& unsure) const {
    const Float unit = L::power_of_two(top - 24);
    if (d_.type == DType::Float16) return Base::to_nearest_float16(total, unit, unsure);
    return (Float)((Bits)(L::to_float(total) * unit) & ~0U << (32 - d_.bits));
  }

  TILEWRIGHT_INLINE const DTypeInfo& result_format() const { return d_; }

 private:
  const DTypeInfo& d_;
};

template <int W>
class VectorRdna3Sum : public VectorRdnaSum<W> {
  TILEWRIGHT_VECTOR_NAMES;
  using Rdna = VectorRdnaSum<W>;

 public:
  TILEWRIGHT_INLINE explicit VectorRdna3Sum(const Multiplier::Plan& plan) : Rdna(plan) {}

  // Subnormals of float16 are normal in float32, so they stay.
  TILEWRIGHT_INLINE static typename Base::Factor factor(const Float& value, const DTypeInfo& format) {
    return Rdna::factor(L::flush(value), format);
  }

  TILEWRIGHT_INLINE void add(const Factors& factors, PerRow<Float>& sum, Int& unsure) const {
    for (int k = 0; k < factors.k; k += 2) {
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r) sum[r] = add_pair(factors, r, k, sum[r], unsure);
    }
  }

 private:
  TILEWRIGHT_INLINE Float add_pair(const Factors& factors, int row, int k, const Float& c,
                                   Int& unsure) const {
    const Int largest = L::max(factors.exponent(row, k), factors.exponent(row, k + 1));
    const Int top = this->top_exponent(largest, c, unsure);
    Bits total = (Bits)L::floor_shift(L::significand(c) * 8, Rdna::c_shift(c, top));
#pragma GCC unroll 2
    for (int i = k; i < k + 2; ++i) {
      const Float product = factors.product(row, i);
      const Int units = Rdna::units_of((Float)L::magnitude_bits(product));
      total += (Bits)(L::floor_shift(units, top - factors.exponent(row, i)) ^ ((Int)product ^ (Int)c) >> 31);
    }
    const Int all_zero = Base::is_zero(largest) & L::below(L::magnitude_bits(c), 1);
    return this->round(L::negate_where((Int)c >> 31, (Int)total) & ~all_zero, top, unsure);
  }
};

template <int W>
class VectorRdna4Sum : public VectorRdnaSum<W> {
  TILEWRIGHT_VECTOR_NAMES;
  using Rdna = VectorRdnaSum<W>;

 public:
  TILEWRIGHT_INLINE explicit VectorRdna4Sum(const Multiplier::Plan& plan)
      : Rdna(plan), group_(std::get<Rdna4Sum>(plan.product.rule).group) {}

  TILEWRIGHT_INLINE void add(const Factors& factors, PerRow<Float>& sum, Int& unsure) const {
    for (int k = 0; k < factors.k; k += 2 * group_) {
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r) sum[r] = add_step(factors, r, k, sum[r], unsure);
    }
  }

 private:
  /// `units * 2^(exponent - 24)`.
  struct Group {
    Int units;
    Int exponent;
  };

  TILEWRIGHT_INLINE Group add_group(const Factors& factors, int row, int first) const {
    Int largest = factors.exponent(row, first);
    for (int k = first + 1; k < first + group_; ++k) largest = L::max(largest, factors.exponent(row, k));
    Bits units{};
    for (int k = first; k < first + group_; ++k) {
      units +=
          (Bits)L::floor_shift(Rdna::units_of(factors.product(row, k)), largest - factors.exponent(row, k));
    }
    return {(Int)units, largest};
  }

  TILEWRIGHT_INLINE Float add_step(const Factors& factors, int row, int k, const Float& c,
                                   Int& unsure) const {
    const Group low = add_group(factors, row, k);
    const Group high = add_group(factors, row, k + group_);
    const Int top = this->top_exponent(L::max(low.exponent, high.exponent), c, unsure);
    const Int magnitude = L::significand(c) * 8;
    const Int shift = Rdna::c_shift(c, top);
    const Int dropped =
        L::below(L::floor_shift(magnitude, shift), 1) & L::above(top - 24, 1 - this->result_format().bias);
    const Bits total = (Bits)(L::floor_shift(L::negate_where((Int)c >> 31, magnitude), shift) & ~dropped) +
                       (Bits)L::floor_shift(low.units, top - low.exponent) +
                       (Bits)L::floor_shift(high.units, top - high.exponent);
    return this->round((Int)total, top, unsure);
  }

  int group_;
};

}  // namespace tilewright::numeric
