#pragma once

#include <cstring>

#include "numeric/multiplier.h"
#include "numeric/packed.h"
#include "numeric/vector_lanes.h"

// `dot` for W columns of D at a time, in the host's float32. That is exact, because factors have at most 11
// significant bits and scaling by a power of two changes none. Wherever it might not be (infinities, NaN, the
// ends of the exponent range), the element is marked and `dot` itself computes it.
namespace tilewright::numeric {

/// Kernels take a multiple of kRowsAtOnce rows, up to kMostRows, and K up to kLongestK.
constexpr int kRowsAtOnce = 4;
constexpr int kMostRows = 16;
constexpr int kLongestK = 32;

template <int W>
class VectorKernel {
 public:
  TILEWRIGHT_INLINE static void run(const Multiplier::Plan& plan, int rows, const std::byte* a,
                                    const std::byte* b, std::byte* d) {
    VectorKernel kernel(plan);
    kernel.decode_rows(a, rows);
    for (int column = 0; column < plan.n; column += W) {
      const std::byte* b_columns = b + column * kernel.row_bytes_;
      kernel.decode_columns(b_columns);
      for (int row = 0; row < rows; row += kRowsAtOnce) {
        const Block block{row, a + row * kernel.row_bytes_, b_columns,
                          d + (row * plan.n + column) * kernel.d_.bits / 8};
        if (kernel.rule_ != nullptr) {
          kernel.add_floats(block);
        } else {
          kernel.add_integers(block);
        }
      }
    }
  }

 private:
  using L = Lanes<W>;
  using Int = typename L::Int;
  using Bits = typename L::Bits;
  using Float = typename L::Float;
  template <class V>
  using PerRow = V[kRowsAtOnce];

  /// Added to the exponent of a zero, and of an infinity or NaN. A product's exponent then shows either.
  static constexpr int kZero = -1024;
  static constexpr int kSpecial = 4096;
  /// With the largest exponent in this range, no term or sum that counts is subnormal or overflows.
  static constexpr int kLowest = -100;
  static constexpr int kHighest = 120;

  /// kRowsAtOnce x W elements of D, and their operands.
  struct Block {
    int first_row;
    const std::byte* a;
    const std::byte* b;
    std::byte* d;
  };

  TILEWRIGHT_INLINE explicit VectorKernel(const Multiplier::Plan& plan)
      : plan_(plan),
        rule_(std::get_if<AlignedSum>(&plan.product.rule)),
        d_(info_of(plan.product.d_type)),
        b_(info_of(plan.product.b_type)),
        k_(plan.product.k),
        row_bytes_(plan.product.k * b_.bits / 8),
        d_row_bytes_(plan.n * d_.bits / 8),
        b_least_exponent_(least_exponent(b_)) {}

  TILEWRIGHT_INLINE int least_exponent(const DTypeInfo& format) const {
    return 1 - (rule_ != nullptr && rule_->widened_to ? info_of(*rule_->widened_to) : format).bias;
  }

  TILEWRIGHT_INLINE static Int exponent_of(const Float& value, int least) {
    const Int field = L::exponent_field(value);
    return L::max(field - 127, L::all(least)) + (L::above(field, 254) & kSpecial) +
           (L::below(L::magnitude_bits(value), 1) & kZero);
  }

  TILEWRIGHT_INLINE void decode_rows(const std::byte* a, int rows) {
    const DTypeInfo format = info_of(plan_.product.a_type);
    const int least = least_exponent(format);
    for (int i = 0; i < rows * k_; i += W) {
      const Float value = L::to_float(L::load(a + i * format.bits / 8, format.bits), format);
      const Int exponent = exponent_of(value, least);
      std::memcpy(&a_values_[i], &value, sizeof(value));
      std::memcpy(&a_exponents_[i], &exponent, sizeof(exponent));
    }
  }

  // B is transposed in 32-bit words, each of which then yields several k.
  TILEWRIGHT_INLINE void decode_columns(const std::byte* b) {
    const DTypeInfo format = b_;
    const int words = row_bytes_ / 4;
    for (int word = 0, k = 0; word < words; ++word) {
      Bits packed{};
#pragma GCC unroll 16
      for (int lane = 0; lane < W; ++lane) packed[lane] = load_as<uint32_t>(b, lane * words + word);
      for (int shift = 0; shift < 32; shift += format.bits, ++k) {
        b_values_[k] = L::to_float(packed >> shift, format);
        b_exponents_[k] = exponent_of(b_values_[k], b_least_exponent_);
      }
    }
  }

  // A sum of 32 products of bytes stays below 2^24.
  TILEWRIGHT_INLINE void add_integers(const Block& block) const {
    const float* a = &a_values_[block.first_row * k_];
    PerRow<Float> sum{};
    for (int k = 0; k < k_; ++k) {
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r) sum[r] += a[r * k_ + k] * b_values_[k];
    }
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) {
      std::byte* d = block.d + r * d_row_bytes_;
      L::store(d, 32, L::load(d, 32) + (Bits)L::truncate(sum[r]));
    }
  }

  TILEWRIGHT_INLINE void add_floats(const Block& block) const {
    PerRow<Float> c;
    PerRow<Float> sum;
    Int unsure{};
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) {
      c[r] = L::to_float(L::load(block.d + r * d_row_bytes_, d_.bits), d_);
      sum[r] = rule_->adds_c_last ? Float{} : c[r];
    }
    const int step = std::min(rule_->step, plan_.product.k);
    for (int first = 0; first < k_; first += step)
      add_step(block.first_row, &plan_.order[first], step, sum, unsure);
    PerRow<Bits> result;
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) {
      if (rule_->adds_c_last) {
        sum[r] += c[r];
        unsure |= L::above(L::exponent_field(c[r]), 254);
      }
      result[r] = d_.bits == 16 ? L::to_float16(sum[r]) : (Bits)sum[r];
    }
    if (L::any(unsure)) recompute(block, unsure, result);
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) L::store(block.d + r * d_row_bytes_, d_.bits, result[r]);
  }

  TILEWRIGHT_INLINE void add_step(int first_row, const int* order, int count, PerRow<Float>& sum,
                                  Int& unsure) const {
    PerRow<Int> largest;
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) largest[r] = exponent_of(sum[r], 1 - d_.bias);
    raise_to_products(first_row, order, count, largest);
    PerRow<Float> scale;
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) {
      const Int all_zero = L::below(largest[r], kZero / 2);
      largest[r] = L::max(largest[r] & ~all_zero, L::all(rule_->least_exponent));
      unsure |= L::below(largest[r], kLowest) | L::above(largest[r], kHighest);
      scale[r] = L::power_of_two(rule_->aligned_bits - largest[r]);
    }
    PerRow<Bits> products{};
    add_chopped_products(first_row, order, count, scale, products);
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) {
      const Bits addend = (Bits)L::truncate(sum[r] * scale[r]);
      const Bits total = products[r] + addend;
      // The products alone fit 32 bits, but C can carry them over.
      unsure |= (Int)((total ^ products[r]) & (total ^ addend)) >> 31;
      sum[r] = round((Int)total, L::power_of_two(largest[r] - rule_->aligned_bits), unsure);
    }
  }

  TILEWRIGHT_INLINE void raise_to_products(int first_row, const int* order, int count,
                                           PerRow<Int>& largest) const {
    const int32_t* a = &a_exponents_[first_row * k_];
    for (int i = 0; i < count; ++i) {
      const std::ptrdiff_t k = order[i];
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r) largest[r] = L::max(largest[r], a[r * k_ + k] + b_exponents_[k]);
    }
  }

  TILEWRIGHT_INLINE void add_chopped_products(int first_row, const int* order, int count,
                                              const PerRow<Float>& scale, PerRow<Bits>& total) const {
    const float* a = &a_values_[first_row * k_];
    for (int i = 0; i < count; ++i) {
      const std::ptrdiff_t k = order[i];
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r)
        total[r] += (Bits)L::truncate(a[r * k_ + k] * b_values_[k] * scale[r]);
    }
  }

  /// `total * unit`, rounded as the rule says.
  TILEWRIGHT_INLINE Float round(const Int& total, const Float& unit, Int& unsure) const {
    const Bits negative = (Bits)(total >> 31);
    const Bits magnitude = ((Bits)total ^ negative) - negative;
    unsure |= (Int)magnitude >> 31;
    // With the 25th bit cleared, the conversion's rounding to nearest goes down.
    const Float chopped = L::to_float((Int)(magnitude & ~(magnitude >> 24)));
    const Bits sign = (Bits)total & 0x80000000;
    if (d_.bits == 32) return (Float)(((Bits)(chopped * unit) & ~0U << (23 - rule_->result_bits)) | sign);
    // A sticky last bit keeps the second rounding from seeing a tie that is not one.
    const Bits sticky = ((Bits)L::truncate(chopped) - magnitude) >> 31;
    const Float rounded = L::round_to_float16((Float)((Bits)(chopped * unit) | sticky));
    unsure |= L::above(L::exponent_field(rounded), 127 + 15);
    return (Float)((Bits)rounded | (sign & (Bits)L::above(L::magnitude_bits(rounded), 0)));
  }

  TILEWRIGHT_INLINE void recompute(const Block& block, const Int& unsure, PerRow<Bits>& result) const {
    for (int lane = 0; lane < W; ++lane) {
      if (unsure[lane] == 0) continue;
      for (int r = 0; r < kRowsAtOnce; ++r) {
        const uint64_t c = load_packed(block.d + r * d_row_bytes_, lane, d_.bits);
        result[r][lane] = static_cast<uint32_t>(
            dot(plan_.product, block.a + r * row_bytes_, block.b + lane * row_bytes_, c));
      }
    }
  }

  const Multiplier::Plan& plan_;
  /// Null for integers.
  const AlignedSum* rule_;
  const DTypeInfo& d_;
  const DTypeInfo& b_;
  std::ptrdiff_t k_;
  int row_bytes_;
  int d_row_bytes_;
  int b_least_exponent_;
  Float b_values_[kLongestK];
  Int b_exponents_[kLongestK];
  float a_values_[kMostRows * kLongestK];
  int32_t a_exponents_[kMostRows * kLongestK];
};

}  // namespace tilewright::numeric
