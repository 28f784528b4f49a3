#pragma once

#include <optional>
#include <span>

#include "numeric/dot.h"
#include "numeric/float_format.h"
#include "numeric/packed.h"
#include "support/integers.h"

// What the definitions of the rounding rules share.
namespace tilewright::numeric {

/// A row of A or a column of B.
struct Operand {
  const std::byte* data;
  const DTypeInfo& info;
  const std::byte* scales = nullptr;

  uint64_t operator[](int index) const { return load_packed(data, index, info.bits); }
};

/// A value with the exponent by which hardware aligns it.
struct Term {
  Number value;
  int exponent = 0;
};

inline Term term_of(uint64_t bits, const DTypeInfo& format) {
  const Number value = decode(bits, format);
  return {value, value.scale + format.fraction_bits};
}

/// Exact, and not renormalised.
inline Term multiply(const Term& a, const Term& b) {
  using Kind = Number::Kind;
  const Number& x = a.value;
  const Number& y = b.value;
  const bool negative = x.negative != y.negative;
  if (x.is_nan() || y.is_nan()) return {{Kind::Nan}};
  if (x.is_infinite() || y.is_infinite())
    return {{x.is_zero() || y.is_zero() ? Kind::Nan : Kind::Infinite, negative}};
  return {{Kind::Finite, negative, x.scale + y.scale, x.significand * y.significand},
          a.exponent + b.exponent};
}

/// `term`, which is element `index` of the operand, times the scale of its block.
inline Term with_scale(const Term& term, const Operand& operand, int index) {
  if (operand.scales == nullptr) return term;
  const auto bits = load_as<uint8_t>(operand.scales, index / kScaleBlock);
  return multiply(term, term_of(bits, info_of(DType::Float8E8M0)));
}

/// The sum, if any term is infinite or NaN.
inline std::optional<Number> special_sum(std::span<const Term> terms) {
  using Kind = Number::Kind;
  std::optional<Number> sum;
  for (const Term& term : terms) {
    if (term.value.kind == Kind::Finite) continue;
    if (term.value.is_nan() || (sum && sum->negative != term.value.negative)) return Number{Kind::Nan};
    sum = term.value;
  }
  return sum;
}

}  // namespace tilewright::numeric
