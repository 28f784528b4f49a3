#pragma once

#include <algorithm>

#include "numeric/vector_kernel.h"

namespace tilewright::numeric {

template <int W>
class VectorAlignedSum : public VectorSum<W> {
  TILEWRIGHT_VECTOR_NAMES;

 public:
  TILEWRIGHT_INLINE explicit VectorAlignedSum(const Multiplier::Plan& plan)
      : rule_(std::get<AlignedSum>(plan.product.rule)),
        order_(plan.order.data()),
        d_(info_of(plan.product.d_type)),
        widened_bias_(rule_.widened_to ? info_of(*rule_.widened_to).bias : 0) {}

  TILEWRIGHT_INLINE typename Base::Factor factor(const Float& value, const DTypeInfo& format) const {
    return {value, Base::exponent_of(value, 1 - std::max(format.bias, widened_bias_))};
  }

  TILEWRIGHT_INLINE void add(const Factors& factors, PerRow<Float>& sum, Int& unsure) const {
    PerRow<Float> c;
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) {
      c[r] = sum[r];
      if (rule_.adds_c_last) sum[r] = Float{};
    }
    const int step = std::min(rule_.step, static_cast<int>(factors.k));
    for (int first = 0; first < factors.k; first += step)
      add_step(factors, order_ + first, step, sum, unsure);
    if (!rule_.adds_c_last) return;
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) {
      sum[r] += c[r];
      unsure |= L::above(L::exponent_field(c[r]), 254);
    }
  }

 private:
  TILEWRIGHT_INLINE void add_step(const Factors& factors, const int* order, int count, PerRow<Float>& sum,
                                  Int& unsure) const {
    PerRow<Int> largest;
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) largest[r] = Base::exponent_of(sum[r], 1 - d_.bias);
    for (int i = 0; i < count; ++i) {
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r) largest[r] = L::max(largest[r], factors.exponent(r, order[i]));
    }
    PerRow<Float> scale;
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) {
      largest[r] = L::max(largest[r] & ~Base::is_zero(largest[r]), L::all(rule_.least_exponent));
      unsure |= L::below(largest[r], Base::kLowest) | L::above(largest[r], Base::kHighest);
      scale[r] = L::power_of_two(rule_.aligned_bits - largest[r]);
    }
    PerRow<Bits> products{};
    for (int i = 0; i < count; ++i) {
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r)
        products[r] += (Bits)L::truncate(factors.product(r, order[i]) * scale[r]);
    }
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) {
      const Bits addend = (Bits)L::truncate(sum[r] * scale[r]);
      const Bits total = products[r] + addend;
      // The products alone fit 32 bits, but C can carry them over.
      unsure |= (Int)((total ^ products[r]) & (total ^ addend)) >> 31;
      sum[r] = round((Int)total, L::power_of_two(largest[r] - rule_.aligned_bits), unsure);
    }
  }

  /// `total * unit`, rounded as the rule says.
  TILEWRIGHT_INLINE Float round(const Int& total, const Float& unit, Int& unsure) const {
    const Int magnitude = L::negate_where(total >> 31, total);
    unsure |= magnitude >> 31;
    if (d_.bits == 16) return Base::to_nearest_float16(total, unit, unsure);
    const Bits chopped = (Bits)(L::chop((Bits)magnitude) * unit);
    return (Float)((chopped & ~0U << (23 - rule_.result_bits)) | ((Bits)total & 0x80000000));
  }

  const AlignedSum& rule_;
  const int* order_;
  const DTypeInfo& d_;
  int widened_bias_;
};

}  // namespace tilewright::numeric
