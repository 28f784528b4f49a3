#pragma once

#include <cstring>

#include "numeric/multiplier.h"
#include "numeric/packed.h"
#include "numeric/vector_lanes.h"

// `dot` for W columns of D at a time, in the host's float32 and int32. That is exact, because factors have at
// most 11 significant bits and scaling by a power of two changes none. Wherever it might not be (infinities,
// NaN, the ends of the exponent range), the element is marked unsure and `dot` itself computes it.
namespace tilewright::numeric {

/// Kernels take a multiple of kRowsAtOnce rows, up to kMostRows, and K up to kLongestK.
constexpr int kRowsAtOnce = 4;
constexpr int kMostRows = 16;
constexpr int kLongestK = 128;

template <class V>
using PerRow = V[kRowsAtOnce];

/// What the vector forms of the rules share. Each adds the method
/// `add(const Factors&, PerRow<Float>& sum, Int& unsure)`, which takes `sum` from C to D.
template <int W>
struct VectorSum {
  using L = Lanes<W>;
  using Int = typename L::Int;
  using Float = typename L::Float;

  /// Added to the exponent of a zero, and of an infinity or NaN. A product's exponent then shows either.
  static constexpr int kZero = -1024;
  static constexpr int kSpecial = 4096;
  /// With the largest exponent in this range, no term or sum that counts is subnormal or overflows.
  static constexpr int kLowest = -100;
  static constexpr int kHighest = 120;

  struct Factor {
    Float value;
    Int exponent;
  };

  /// kRowsAtOnce rows of A and W columns of B.
  struct Factors {
    const float* a_values;
    const int32_t* a_exponents;
    const Factor* b;
    std::ptrdiff_t k;

    TILEWRIGHT_INLINE Float product(int row, std::ptrdiff_t i) const {
      return a_values[row * k + i] * b[i].value;
    }
    TILEWRIGHT_INLINE Int exponent(int row, std::ptrdiff_t i) const {
      return a_exponents[row * k + i] + b[i].exponent;
    }
  };

  TILEWRIGHT_INLINE static Int exponent_of(const Float& value, int least) {
    const Int field = L::exponent_field(value);
    return L::max(field - 127, L::all(least)) + (L::above(field, 254) & kSpecial) +
           (L::below(L::magnitude_bits(value), 1) & kZero);
  }

  TILEWRIGHT_INLINE static Int is_zero(const Int& exponent) { return L::below(exponent, kZero / 2); }

  TILEWRIGHT_INLINE static Int out_of_range(const Int& exponent) {
    return (L::below(exponent, kLowest) & ~is_zero(exponent)) | L::above(exponent, kHighest);
  }

  TILEWRIGHT_INLINE static Float to_nearest_float16(const Int& total, const Float& unit, Int& unsure) {
    const Float rounded = L::round_to_float16(total, unit);
    unsure |= L::above(L::exponent_field(rounded), 127 + 15);
    return rounded;
  }

  /// How `add` wants an element of A or B. A rule may hide this with its own.
  TILEWRIGHT_INLINE static Factor factor(const Float& value, const DTypeInfo& format) {
    return {value, exponent_of(value, 1 - format.bias)};
  }

  /// Times float8_e8m0fnu scales. One that might take a product out of float32's range counts as special.
  TILEWRIGHT_INLINE static Factor scaled(const Factor& x, const Int& scale) {
    constexpr int kReach = 40;
    const Int power = scale - 127;
    const Int is_far = (L::below(power, -kReach) | L::above(power, kReach)) & ~is_zero(x.exponent);
    const Int near = L::min(L::max(power, L::all(-kReach)), L::all(kReach));
    return {x.value * L::power_of_two(near),
            x.exponent + near + ((is_far | L::above(scale, 254)) & kSpecial)};
  }
};

// A template does not see the names in a base that depends on W.
#define TILEWRIGHT_VECTOR_NAMES           \
  using Base = VectorSum<W>;              \
  using Factors = typename Base::Factors; \
  using L = Lanes<W>;                     \
  using Int = typename L::Int;            \
  using Bits = typename L::Bits;          \
  using Float = typename L::Float

/// Its `sum` holds the bits of integers.
template <int W>
class VectorWrappingSum : public VectorSum<W> {
  TILEWRIGHT_VECTOR_NAMES;

 public:
  TILEWRIGHT_INLINE explicit VectorWrappingSum(const Multiplier::Plan&) {}

  // A sum of 128 products of bytes stays below 2^24.
  TILEWRIGHT_INLINE static void add(const Factors& factors, PerRow<Float>& sum, Int&) {
    PerRow<Float> products{};
    for (int k = 0; k < factors.k; ++k) {
#pragma GCC unroll 4
      for (int r = 0; r < kRowsAtOnce; ++r) products[r] += factors.product(r, k);
    }
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) sum[r] = (Float)((Bits)sum[r] + (Bits)L::truncate(products[r]));
  }
};

/// Decodes the operands for a rule's vector form, and stores its results.
template <int W, template <int> class Sum>
class VectorKernel {
 public:
  TILEWRIGHT_INLINE static void run(const Multiplier::Plan& plan, int rows, const std::byte* a,
                                    const std::byte* b, std::byte* d, Scales scales) {
    VectorKernel kernel(plan);
    kernel.decode_rows(a, rows, scales.a);
    for (int column = 0; column < plan.n; column += W) {
      const std::byte* b_columns = b + column * kernel.b_row_bytes_;
      kernel.decode_columns(b_columns);
      if (scales.b != nullptr) kernel.scale_columns(scales.from(0, column, plan.product.k).b);
      for (int row = 0; row < rows; row += kRowsAtOnce) {
        kernel.add({row, a + row * kernel.a_row_bytes_, b_columns,
                    d + (row * plan.n + column) * kernel.d_.bits / 8,
                    scales.from(row, column, plan.product.k)});
      }
    }
  }

 private:
  using L = Lanes<W>;
  using Int = typename L::Int;
  using Bits = typename L::Bits;
  using Float = typename L::Float;
  using Factor = typename Sum<W>::Factor;

  /// kRowsAtOnce x W elements of D, and their operands.
  struct Block {
    int first_row;
    const std::byte* a;
    const std::byte* b;
    std::byte* d;
    Scales scales;
  };

  TILEWRIGHT_INLINE explicit VectorKernel(const Multiplier::Plan& plan)
      : plan_(plan),
        sum_(plan),
        d_(info_of(plan.product.d_type)),
        b_(info_of(plan.product.b_type)),
        k_(plan.product.k),
        a_row_bytes_(plan.product.k * bits_of(plan.product.a_type) / 8),
        b_row_bytes_(plan.product.k * b_.bits / 8),
        d_row_bytes_(plan.n * d_.bits / 8) {}

  /// W elements, `stride` apart.
  TILEWRIGHT_INLINE static Bits gather(const std::byte* array, size_t first, size_t stride, int bits) {
    Bits elements{};
    for (int lane = 0; lane < W; ++lane) elements[lane] = load_packed(array, first + lane * stride, bits);
    return elements;
  }

  TILEWRIGHT_INLINE void decode_rows(const std::byte* a, int rows, const std::byte* scales) {
    const DTypeInfo format = info_of(plan_.product.a_type);
    for (int i = 0; i < rows * k_; i += W) {
      const Bits bits =
          format.bits < 8 ? gather(a, i, 1, format.bits) : L::load(a + i * format.bits / 8, format.bits);
      Factor factor = sum_.factor(L::to_float(bits, format), format);
      if (scales != nullptr) factor = sum_.scaled(factor, L::all(load_as<uint8_t>(scales, i / kScaleBlock)));
      std::memcpy(&a_values_[i], &factor.value, sizeof(Float));
      std::memcpy(&a_exponents_[i], &factor.exponent, sizeof(Int));
    }
  }

  // B is transposed in 32-bit words, each of which then yields several k.
  TILEWRIGHT_INLINE void decode_columns(const std::byte* b) {
    const DTypeInfo format = b_;
    if (32 % format.bits != 0) {
      for (int k = 0; k < k_; ++k)
        b_factors_[k] = sum_.factor(L::to_float(gather(b, k, k_, format.bits), format), format);
      return;
    }
    const int words = b_row_bytes_ / 4;
    for (int word = 0, k = 0; word < words; ++word) {
      Bits packed{};
#pragma GCC unroll 16
      for (int lane = 0; lane < W; ++lane) packed[lane] = load_as<uint32_t>(b, lane * words + word);
      for (int shift = 0; shift < 32; shift += format.bits, ++k) {
        b_factors_[k] = sum_.factor(L::to_float(packed >> shift, format), format);
      }
    }
  }

  TILEWRIGHT_INLINE void scale_columns(const std::byte* scales) {
    for (int first = 0; first < k_; first += kScaleBlock) {
      const Int scale = (Int)gather(scales, first / kScaleBlock, k_ / kScaleBlock, 8);
      for (int k = first; k < first + kScaleBlock; ++k) b_factors_[k] = sum_.scaled(b_factors_[k], scale);
    }
  }

  TILEWRIGHT_INLINE void add(const Block& block) const {
    PerRow<Float> sum;
    Int unsure{};
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) {
      const Bits c = L::load(block.d + r * d_row_bytes_, d_.bits);
      sum[r] = d_.bits == 32 ? (Float)c : L::to_float(c, d_);
    }
    sum_.add({&a_values_[block.first_row * k_], &a_exponents_[block.first_row * k_], b_factors_, k_}, sum,
             unsure);
    PerRow<Bits> result;
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) {
      result[r] = d_.type == DType::Float16 ? L::to_float16(sum[r]) : (Bits)sum[r] >> (32 - d_.bits);
    }
    if (L::any(unsure)) recompute(block, unsure, result);
#pragma GCC unroll 4
    for (int r = 0; r < kRowsAtOnce; ++r) L::store(block.d + r * d_row_bytes_, d_.bits, result[r]);
  }

  TILEWRIGHT_INLINE void recompute(const Block& block, const Int& unsure, PerRow<Bits>& result) const {
    for (int lane = 0; lane < W; ++lane) {
      if (unsure[lane] == 0) continue;
      for (int r = 0; r < kRowsAtOnce; ++r) {
        const uint64_t c = load_packed(block.d + r * d_row_bytes_, lane, d_.bits);
        result[r][lane] = static_cast<uint32_t>(dot(plan_.product, block.a + r * a_row_bytes_,
                                                    block.b + lane * b_row_bytes_, c,
                                                    block.scales.from(r, lane, plan_.product.k)));
      }
    }
  }

  const Multiplier::Plan& plan_;
  const Sum<W> sum_;
  const DTypeInfo& d_;
  const DTypeInfo& b_;
  std::ptrdiff_t k_;
  int a_row_bytes_;
  int b_row_bytes_;
  int d_row_bytes_;
  Factor b_factors_[kLongestK];
  float a_values_[kMostRows * kLongestK];
  int32_t a_exponents_[kMostRows * kLongestK];
};

}  // namespace tilewright::numeric
