#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "numeric/dtype.h"

// Vector code is written once and inlined whole into one function for each instruction set. No vector is ever
// passed in a real call, so the warning about their calling convention does not apply.
#define TILEWRIGHT_INLINE [[gnu::always_inline]]
#pragma GCC diagnostic ignored "-Wpsabi"

namespace tilewright::numeric {

template <class T, int W>
struct VectorOf {
  typedef T Type __attribute__((vector_size(W * sizeof(T))));
};

/// Operations on W 32-bit lanes. A cast between these types keeps the bits.
template <int W>
struct Lanes {
  using Int = typename VectorOf<int32_t, W>::Type;
  using Bits = typename VectorOf<uint32_t, W>::Type;
  using Float = typename VectorOf<float, W>::Type;
  using Halves = typename VectorOf<uint16_t, W>::Type;
  using Bytes = typename VectorOf<uint8_t, W>::Type;

  TILEWRIGHT_INLINE static Int all(int value) { return Int{} + value; }
  TILEWRIGHT_INLINE static Int max(const Int& x, const Int& y) { return x > y ? x : y; }
  TILEWRIGHT_INLINE static Int min(const Int& x, const Int& y) { return x < y ? x : y; }
  /// x / 2^count toward minus infinity, for any count that is not negative.
  TILEWRIGHT_INLINE static Int floor_shift(const Int& x, const Int& count) {
    return x >> min(count, all(31));
  }
  /// -x where `mask` is all ones.
  TILEWRIGHT_INLINE static Int negate_where(const Int& mask, const Int& x) {
    return (Int)((Bits)(x ^ mask) - (Bits)mask);
  }
  /// All ones where x < y, if x - y does not overflow. GCC would compare 16 lanes one by one, as it fixes the
  /// form of a comparison's mask before inlining.
  TILEWRIGHT_INLINE static Int less(const Int& x, const Int& y) { return (x - y) >> 31; }
  TILEWRIGHT_INLINE static Int below(const Int& x, int y) { return less(x, all(y)); }
  TILEWRIGHT_INLINE static Int above(const Int& x, int y) { return less(all(y), x); }
  TILEWRIGHT_INLINE static Int magnitude_bits(const Float& x) { return (Int)x & 0x7fffffff; }
  TILEWRIGHT_INLINE static Int truncate(const Float& x) { return __builtin_convertvector(x, Int); }
  TILEWRIGHT_INLINE static Float to_float(const Int& x) { return __builtin_convertvector(x, Float); }
  TILEWRIGHT_INLINE static Int exponent_field(const Float& x) { return magnitude_bits(x) >> 23; }
  /// With its hidden bit, unless x is zero or subnormal.
  TILEWRIGHT_INLINE static Int significand(const Float& x) {
    return magnitude_bits(x) - ((max(exponent_field(x), all(1)) - 1) << 23);
  }
  /// Subnormals become zeros of the same sign.
  TILEWRIGHT_INLINE static Float flush(const Float& x) {
    return (Float)((Bits)x & ~((Bits)below(magnitude_bits(x), 1 << 23) >> 1));
  }
  TILEWRIGHT_INLINE static Float power_of_two(const Int& exponent) {
    return (Float)((Bits)(exponent + 127) << 23);
  }

  TILEWRIGHT_INLINE static bool any(const Int& mask) {
    uint64_t pairs[W / 2];
    std::memcpy(pairs, &mask, sizeof(mask));
    uint64_t set = 0;
#pragma GCC unroll 8
    for (const uint64_t pair : pairs) set |= pair;
    return set != 0;
  }

  /// W elements of 8, 16 or 32 bits, one to a lane.
  TILEWRIGHT_INLINE static Bits load(const std::byte* from, int bits) {
    if (bits == 32) return read<Bits>(from);
    const Halves halves =
        bits == 16 ? read<Halves>(from) : __builtin_convertvector(read<Bytes>(from), Halves);
    return __builtin_convertvector(halves, Bits);
  }

  /// W elements of 16 or 32 bits.
  TILEWRIGHT_INLINE static void store(std::byte* to, int bits, const Bits& value) {
    if (bits == 32) {
      std::memcpy(to, &value, sizeof(value));
    } else {
      const Halves halves = __builtin_convertvector(value, Halves);
      std::memcpy(to, &halves, sizeof(halves));
    }
  }

  /// The element in each lane's low bits, exactly, except that an infinity may become NaN.
  TILEWRIGHT_INLINE static Float to_float(const Bits& bits, const DTypeInfo& format) {
    const int unused = 32 - format.bits;
    const Bits top = bits << unused;
    if (format.exponent_bits == 8) return (Float)(top & ~0U << (23 - format.fraction_bits));
    if (format.kind == DTypeInfo::Kind::Signed) return to_float((Int)top >> unused);
    if (format.kind == DTypeInfo::Kind::Unsigned) return to_float((Int)(top >> unused));
    const int fraction_bits = format.fraction_bits;
    const Int magnitude = (Int)(top << 1 >> (unused + 1));
    const Int field = max(magnitude >> fraction_bits, all(1));
    const Float value = to_float(magnitude - ((field - 1) << fraction_bits)) *
                        power_of_two(field - (format.bias + fraction_bits));
    const Bits finite = (Bits)value | (top & 0x80000000);
    if (format.specials == Specials::Finite) return (Float)finite;
    if (format.specials == Specials::FiniteUnsignedZero)
      return (Float)(finite | (Bits)(below(magnitude, 1) & (Int)top >> 31));
    const int first_special =
        (1 << (format.bits - 1)) - (format.specials == Specials::Ieee ? 1 << fraction_bits : 1);
    return (Float)(finite | (Bits)above(magnitude, first_special - 1));
  }

  /// To nearest even, for values that are not negative: the addition pushes out all but float16's bits.
  TILEWRIGHT_INLINE static Float round_to_float16(const Float& x) {
    const Float pivot = power_of_two(max(exponent_field(x) - 127, all(-14)) + 13);
    return x + pivot - pivot;
  }

  /// The magnitude's first 24 bits.
  TILEWRIGHT_INLINE static Float chop(const Bits& magnitude) {
    // With the 25th bit cleared, the conversion's rounding to nearest goes down.
    return to_float((Int)(magnitude & ~(magnitude >> 24)));
  }

  /// `total * unit`, to the nearest float16 but with no largest one. A zero is +0.
  TILEWRIGHT_INLINE static Float round_to_float16(const Int& total, const Float& unit) {
    const Bits magnitude = (Bits)negate_where(total >> 31, total);
    const Float chopped = chop(magnitude);
    // A sticky last bit keeps the second rounding from seeing a tie that is not one.
    const Bits sticky = ((Bits)truncate(chopped) - magnitude) >> 31;
    const Float rounded = round_to_float16((Float)((Bits)(chopped * unit) | sticky));
    return (Float)((Bits)rounded | ((Bits)total & 0x80000000 & (Bits)above(magnitude_bits(rounded), 0)));
  }

  /// The encoding of values that float16 holds exactly.
  TILEWRIGHT_INLINE static Bits to_float16(const Float& x) {
    const Int field = max(exponent_field(x) - (127 - 15), all(1));
    const Int significand = truncate((Float)magnitude_bits(x) * power_of_two(25 - field));
    return (Bits)(((field - 1) << 10) + significand) | (Bits)x >> 31 << 15;
  }

 private:
  template <class V>
  TILEWRIGHT_INLINE static V read(const std::byte* from) {
    V value;
    std::memcpy(&value, from, sizeof(value));
    return value;
  }
};

}  // namespace tilewright::numeric
