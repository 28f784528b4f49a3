#include "numeric/convert.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "numeric/float_format.h"
#include "support/integers.h"

namespace tilewright::numeric {
namespace {

using Kind = DTypeInfo::Kind;

uint64_t extend(uint64_t bits, const DTypeInfo& type) {
  const int unused = 64 - type.bits;
  const uint64_t at_top = bits << unused;
  if (type.kind == Kind::Bool) return at_top != 0 ? 1 : 0;
  if (type.kind == Kind::Signed) return static_cast<uint64_t>(static_cast<int64_t>(at_top) >> unused);
  return at_top >> unused;
}

Number number_of(uint64_t bits, const DTypeInfo& type) {
  if (type.kind == Kind::Float) return decode(bits, type);
  const uint64_t value = extend(bits, type);
  const bool negative = type.kind == Kind::Signed && static_cast<int64_t>(value) < 0;
  return {Number::Kind::Finite, negative, 0, negative ? 0 - value : value};
}

uint64_t truncated_magnitude(const Number& number) {
  if (number.is_infinite()) return UINT64_MAX;
  if (number.scale < 0) return shift_right(number.significand, -number.scale, Rounding::TowardZero);
  if (number.significand == 0) return 0;
  return number.scale > std::countl_zero(number.significand) ? UINT64_MAX
                                                             : number.significand << number.scale;
}

uint64_t to_integer(const Number& number, const DTypeInfo& type) {
  if (number.is_nan()) return 0;
  const bool is_signed = type.kind == Kind::Signed;
  const uint64_t largest = UINT64_MAX >> (64 - type.bits + (is_signed ? 1 : 0));
  if (!number.negative) return std::min(truncated_magnitude(number), largest);
  return is_signed ? 0 - std::min(truncated_magnitude(number), largest + 1) : 0;
}

uint64_t to_float(const Number& number, const DTypeInfo& type) {
  const uint64_t bits = encode(number, type, Rounding::NearestEven);
  return type.bits == 8 && decode(bits, type).is_infinite() ? bits - 1 : bits;
}

// Kernels mostly cast between float32 and a narrower float, and mostly values that are normal in both. Such a
// value only needs its fields moved.
template <int kExponentBits, int kFractionBits>
struct NarrowFloat {
  static constexpr int kSignShift = kExponentBits + kFractionBits;
  static constexpr int kDropped = 23 - kFractionBits;
  static constexpr uint32_t kRebias = (128U - (1U << (kExponentBits - 1))) << 23;
  static constexpr uint32_t kLeastNormal = 1U << kFractionBits;
  static constexpr uint32_t kTopExponent = ((1U << kExponentBits) - 1) << kFractionBits;

  static std::optional<uint32_t> widen(uint32_t bits) {
    const uint32_t sign = (bits >> kSignShift) << 31;
    const uint32_t magnitude = bits & ((1U << kSignShift) - 1);
    if (magnitude == 0) return sign;
    if (magnitude < kLeastNormal || magnitude >= kTopExponent) return std::nullopt;
    return sign | ((magnitude << kDropped) + kRebias);
  }

  static std::optional<uint32_t> narrow(uint32_t bits) {
    const uint32_t sign = (bits >> 31) << kSignShift;
    const uint32_t magnitude = bits & 0x7fffffff;
    if (magnitude == 0) return sign;
    if (magnitude < (kLeastNormal << kDropped) + kRebias) return std::nullopt;
    const uint32_t almost_half = (1U << (kDropped - 1)) - 1;
    const uint32_t rounded = (magnitude - kRebias + almost_half + (magnitude >> kDropped & 1)) >> kDropped;
    if (rounded >= kTopExponent) return std::nullopt;
    return sign | rounded;
  }

  static std::optional<uint32_t> convert(uint32_t bits, DType to) {
    return to == DType::Float32 ? widen(bits) : narrow(bits);
  }
};

std::optional<uint32_t> convert_normal(uint32_t bits, DType from, DType to) {
  if (from != DType::Float32 && to != DType::Float32) return std::nullopt;
  switch (from == DType::Float32 ? to : from) {
    case DType::BFloat16: return NarrowFloat<8, 7>::convert(bits, to);
    case DType::Float16: return NarrowFloat<5, 10>::convert(bits, to);
    case DType::Float8E5M2: return NarrowFloat<5, 2>::convert(bits, to);
    case DType::Float8E4M3: return NarrowFloat<4, 3>::convert(bits, to);
    default: return std::nullopt;
  }
}

}  // namespace

uint64_t extend(uint64_t bits, DType type) { return extend(bits, info_of(type)); }

uint64_t convert(uint64_t bits, DType from, DType to) {
  if (const auto quick = convert_normal(static_cast<uint32_t>(bits), from, to)) return *quick;
  const DTypeInfo& source = info_of(from);
  if (from == to) return extend(bits, source);
  const DTypeInfo& result = info_of(to);
  if (result.kind == Kind::Float) return to_float(number_of(bits, source), result);
  if (result.kind == Kind::Bool) return number_of(bits, source).is_zero() ? 0 : 1;
  if (source.kind == Kind::Float) return to_integer(decode(bits, source), result);
  return extend(extend(bits, source), result);
}

double to_double(uint64_t bits, DType type) {
  return std::bit_cast<double>(convert(bits, type, DType::Float64));
}

uint64_t from_double(double value, DType type) {
  return convert(std::bit_cast<uint64_t>(value), DType::Float64, type);
}

}  // namespace tilewright::numeric
