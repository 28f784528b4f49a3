// Warp-level PTX in SYCL, from Tilewright: mma.sync, ldmatrix, stmatrix, movmatrix and cp.async.
//
// A warp is a sub-group, so kernels need [[sycl::reqd_sub_group_size(32)]], and all 32 lanes must make each
// call together. Two macros may be defined first:
//   TILEWRIGHT_EXACT_MMA   mma rounds as an H100 does, rather than as a chain of fused multiply-adds.
//   TILEWRIGHT_MAX_WARPS   No work-group has more warps than this. Each takes 768 bytes of local memory.
//
// The file has three parts: arithmetic, the forms with their lane maps, and the instructions.
#pragma once

#include <cstdint>
#include <sycl/sycl.hpp>
#include <type_traits>

// It needs the main header, which does not include it.
#include <sycl/ext/oneapi/work_group_static.hpp>

#define TILEWRIGHT_INLINE inline __attribute__((always_inline))

namespace tilewright::ptx::detail {

using std::int32_t;
using std::uint32_t;
using std::uint64_t;

constexpr uint32_t kSign = 0x80000000;
constexpr uint32_t kInfinity = 0x7f800000;
constexpr uint32_t kNan = 0x7fffffff;

TILEWRIGHT_INLINE uint32_t bits_of(float x) { return sycl::bit_cast<uint32_t>(x); }
TILEWRIGHT_INLINE float float_of(uint32_t bits) { return sycl::bit_cast<float>(bits); }
TILEWRIGHT_INLINE float half_of(uint32_t bits) { return sycl::bit_cast<sycl::half>(std::uint16_t(bits)); }
TILEWRIGHT_INLINE bool is_nan(float x) { return (bits_of(x) & ~kSign) > kInfinity; }
TILEWRIGHT_INLINE bool is_zero(float x) { return (bits_of(x) & ~kSign) == 0; }
TILEWRIGHT_INLINE bool is_finite(float x) { return (bits_of(x) & kInfinity) != kInfinity; }

// ---- Element types. `value` reads the low kBits of its argument, exactly; `bits` rounds a result. ----

template <int Bits, class RegisterType, class ValueType>
struct Type {
  static constexpr int kBits = Bits;
  using Register = RegisterType;
  using Value = ValueType;
};

template <int Bits, bool Signed>
struct Integer : Type<Bits, std::conditional_t<Bits == 32, int32_t, uint32_t>, int32_t> {
  static TILEWRIGHT_INLINE int32_t value(uint32_t x) {
    return Signed ? int32_t(x << (32 - Bits)) >> (32 - Bits) : int32_t(x << (32 - Bits) >> (32 - Bits));
  }
  static TILEWRIGHT_INLINE uint32_t bits(int32_t x) { return x; }
};
using s4 = Integer<4, true>;
using u4 = Integer<4, false>;
using s8 = Integer<8, true>;
using u8 = Integer<8, false>;
using s32 = Integer<32, true>;

struct e4m3 : Type<8, uint32_t, float> {
  static TILEWRIGHT_INLINE float value(uint32_t x) {
    return (x & 0x7f) == 0x7f ? float_of(kNan) : half_of((x & 0x80) << 8 | (x & 0x7f) << 7) * 256;
  }
};
struct e5m2 : Type<8, uint32_t, float> {
  static TILEWRIGHT_INLINE float value(uint32_t x) { return half_of(x << 8); }
};
struct bf16 : Type<16, uint32_t, float> {
  static TILEWRIGHT_INLINE float value(uint32_t x) { return float_of(x << 16); }
};
struct tf32 : Type<32, uint32_t, float> {
  static TILEWRIGHT_INLINE float value(uint32_t x) { return float_of(x & 0xffffe000); }
};
struct f16 : Type<16, uint32_t, float> {
  static constexpr int kFractionBits = 10;
  static constexpr int kBias = 15;
  static TILEWRIGHT_INLINE float value(uint32_t x) { return half_of(x); }
  static TILEWRIGHT_INLINE uint32_t bits(float x) {
    return is_nan(x) ? 0x7fff : sycl::bit_cast<std::uint16_t>(sycl::half(x));
  }
};
struct f32 : Type<32, float, float> {
  static constexpr int kFractionBits = 23;
  static constexpr int kBias = 127;
  static TILEWRIGHT_INLINE float value(uint32_t x) { return float_of(x); }
  static TILEWRIGHT_INLINE uint32_t bits(float x) { return is_nan(x) ? kNan : bits_of(x); }
};
struct f64 : Type<64, double, double> {
  static TILEWRIGHT_INLINE double value(uint64_t x) { return sycl::bit_cast<double>(x); }
  static TILEWRIGHT_INLINE uint64_t bits(double x) { return sycl::bit_cast<uint64_t>(x); }
};

// ---- Ways to add. Each `dot` is c plus the sum of a(k) * b(k) for k below K, in the result type D. ----

/// Integers are exact. The products' sum always fits, so only adding C can overflow.
template <bool Saturates>
struct IntegerSum {
  template <int K, class D, class A, class B>
  static TILEWRIGHT_INLINE int32_t dot(A a, B b, int32_t c) {
    int32_t sum = 0;
#pragma unroll
    for (int k = 0; k < K; ++k) sum += a(k) * b(k);
    return Saturates ? sycl::add_sat(c, sum) : int32_t(uint32_t(c) + uint32_t(sum));
  }
};

/// The default for floats.
struct FmaChain {
  template <int K, class D, class A, class B, class Value>
  static TILEWRIGHT_INLINE Value dot(A a, B b, Value c) {
#pragma unroll
    for (int k = 0; k < K; ++k) c = sycl::fma(a(k), b(k), c);
    return c;
  }
};

/// The H100's f64: the same chain, in which B's NaN wins over C's, and C's over A's.
struct OrderedNanChain {
  template <int K, class D, class A, class B>
  static TILEWRIGHT_INLINE double dot(A a, B b, double c) {
    const auto nan_or = [](double x, uint64_t otherwise) {
      return f64::bits(x) << 1 > 0xffe0000000000000 ? f64::bits(x) | 0x8000000000000 : otherwise;
    };
    for (int k = 0; k < K; ++k) {
      const double sum = sycl::fma(a(k), b(k), c);
      const uint64_t nan = nan_or(b(k), nan_or(c, nan_or(a(k), 0xfff8000000000000)));
      c = nan_or(sum, 0) != 0 ? f64::value(nan) : sum;
    }
    return c;
  }
};

/// The H100's m8n8k4 f16, which is float32 code: each group of products is summed, and then added to C.
template <int Group, bool FromZero>
struct GroupedSum {
  template <int K, class D, class A, class B>
  static TILEWRIGHT_INLINE float dot(A a, B b, float c) {
#pragma clang fp reassociate(off) contract(off)
    for (int first = 0; first < K; first += Group) {
      float sum = FromZero ? sycl::fma(a(first), b(first), 0.0f) : a(first) * b(first);
      for (int k = first + 1; k < first + Group; ++k) sum = sycl::fma(a(k), b(k), sum);
      c += sum;
    }
    return c;
  }
};

/// A finite float is significand * 2^(exponent - 23).
TILEWRIGHT_INLINE int exponent_of(float x) { return sycl::max(int(bits_of(x) >> 23 & 0xff), 1) - 127; }
TILEWRIGHT_INLINE uint32_t significand_of(float x) {
  return (bits_of(x) & ~kSign) - (uint32_t(exponent_of(x) + 126) << 23);
}

/// The terms of one step, each cut toward zero to a multiple of 2^scale.
class ChoppedSum {
 public:
  explicit ChoppedSum(int scale) : scale_(scale) {}

  /// Adds significand * 2^(exponent - 25), which is below 2^(scale + 27).
  TILEWRIGHT_INLINE void add(uint32_t sign, uint32_t significand, int exponent) {
    const uint32_t chopped = significand >> sycl::clamp(scale_ + 25 - exponent, 0, 31);
    positive_ += sign == 0 ? chopped : 0;
    negative_ += sign == 0 ? 0 : chopped;
  }

  /// A NaN counts as both infinities.
  TILEWRIGHT_INLINE void add_special(uint32_t sign, bool nan) {
    infinities_ |= nan ? 3 : (sign == 0 ? 1 : 2);
  }

  /// In type D. An overflow is infinite whatever the rounding, and a zero is positive.
  template <class D, bool Nearest>
  TILEWRIGHT_INLINE float rounded() const {
    constexpr uint32_t kOverflow = 2 * D::kBias + 1;
    const uint32_t size = positive_ < negative_ ? negative_ - positive_ : positive_ - negative_;
    const int field = sycl::clamp(scale_ + 31 - int(sycl::clz(size)) + D::kBias, 1, int(kOverflow));
    const int shift = sycl::clamp(field - D::kBias - D::kFractionBits - scale_, -31, 31);
    uint32_t kept = shift > 0 ? size >> shift : size << -shift;
    if (Nearest && shift > 0 && (size << (32 - shift) | (kept & 1)) > kSign) ++kept;
    // The hidden bit, and any carry out of the fraction, add themselves to the exponent.
    uint32_t bits = (uint32_t(field - 1) << D::kFractionBits) + kept;
    if (field == kOverflow) bits = kOverflow << D::kFractionBits;
    if (positive_ < negative_) bits |= 1u << (D::kBits - 1);
    if (infinities_ != 0)
      return float_of(infinities_ == 3 ? kNan : kInfinity | (infinities_ == 2 ? kSign : 0));
    return D::value(size == 0 || (field == 1 && kept == 0) ? 0 : bits);
  }

 private:
  int scale_;
  uint32_t positive_ = 0;
  uint32_t negative_ = 0;
  uint32_t infinities_ = 0;
};

/// The H100's tensor cores. K is taken in steps. Each aligns its exact products and the accumulator to the
/// largest exponent among them, keeps 25 bits below it, adds exactly and rounds once. A product's exponent is
/// the sum of its factors', and a zero has none.
///   Floor        The largest exponent counts as at least this.
///   LeastFactor  A factor's exponent counts as at least this, as a subnormal's does.
///   Deal         K is dealt to the steps in turn, this many elements at a time.
///   AddsCLast    The steps start from zero, and C joins in an ordinary addition.
template <int Step, int Floor, int LeastFactor, bool Nearest, int Deal, bool AddsCLast>
struct AlignedSum {
  template <int K, class D, class A, class B>
  static TILEWRIGHT_INLINE float dot(A a, B b, float c) {
    float sum = AddsCLast ? 0 : c;
#pragma unroll 1
    for (int step = 0; step < K / Step; ++step) {
      const auto k = [=](unsigned i) { return (i / Deal * (K / Step) + step) * Deal + i % Deal; };
      sum = one_step<D>([=](int i) { return a(k(i)); }, [=](int i) { return b(k(i)); }, sum);
    }
    return AddsCLast ? sum + c : sum;
  }

 private:
  template <class D, class A, class B>
  static TILEWRIGHT_INLINE float one_step(A a, B b, float c) {
    int largest = is_zero(c) ? Floor : sycl::max(exponent_of(c), 1 - D::kBias);
#pragma unroll 1
    for (int i = 0; i < Step; ++i) {
      const float x = a(i), y = b(i);
      const int exponent = sycl::max(exponent_of(x), LeastFactor) + sycl::max(exponent_of(y), LeastFactor);
      if (!is_zero(x) && !is_zero(y)) largest = sycl::max(largest, exponent);
    }
    ChoppedSum sum(largest - 25);
    sum.add(bits_of(c) & kSign, significand_of(c) << 2, exponent_of(c));
    if (!is_finite(c)) sum.add_special(bits_of(c) & kSign, is_nan(c));
#pragma unroll 1
    for (int i = 0; i < Step; ++i) {
      const float x = a(i), y = b(i);
      const uint32_t sign = (bits_of(x) ^ bits_of(y)) & kSign;
      // No factor has more than 10 fraction bits.
      sum.add(sign, (significand_of(x) >> 13) * (significand_of(y) >> 13) << 5,
              exponent_of(x) + exponent_of(y));
      if (!is_finite(x) || !is_finite(y))
        sum.add_special(sign, is_nan(x) || is_nan(y) || is_zero(x) || is_zero(y));
    }
    return sum.rounded<D, Nearest>();
  }
};

// ---- What a form is made of ----

/// A place in a matrix. Only m8n8k4 f16 has several blocks, which are independent products.
struct Element {
  unsigned row, column, block;
};

/// A place in a warp. A lane's slots count its elements, from the low bits of its first register.
struct Position {
  unsigned lane, slot;
};

template <class ElementType, class LaneMap>
struct Operand : ElementType, LaneMap {
  static constexpr int kWords = LaneMap::kSlots * ElementType::kBits / 32;
  using Registers = typename ElementType::Register[kWords * 4 / sizeof(typename ElementType::Register)];
};

/// D = A (m x K) B (K x n) + C. `Rule` is how the H100 adds.
template <int K, class OperandOfD, class OperandOfA, class OperandOfB, class OperandOfC, class Rule>
struct Form {
  static constexpr int kDepth = K;
  using OperandD = OperandOfD;
  using OperandA = OperandOfA;
  using OperandB = OperandOfB;
  using OperandC = OperandOfC;
  using ExactRule = Rule;
  /// A lane's registers, as the PTX lists them.
  using D = typename OperandD::Registers;
  using A = typename OperandA::Registers;
  using B = typename OperandB::Registers;
  using C = typename OperandC::Registers;
};

}  // namespace tilewright::ptx::detail
