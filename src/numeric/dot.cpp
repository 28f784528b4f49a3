#include "numeric/dot.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <span>

#include "numeric/amd_dot.h"
#include "numeric/convert.h"
#include "numeric/terms.h"
#include "support/diagnostics.h"
#include "support/integers.h"

namespace tilewright::numeric {
namespace {

using Kind = Number::Kind;

constexpr int kLongestStep = 32;

uint64_t evaluate(const WrappingSum&, const DotProduct& product, Operand a, Operand b, uint64_t c) {
  for (int i = 0; i < product.k; ++i) c += extend(a[i], product.a_type) * extend(b[i], product.b_type);
  return c & UINT64_MAX >> (64 - bits_of(product.d_type));
}

// Hosts differ in which NaN their own fma returns.
template <class Float, class Bits>
Bits fused_multiply_add(Bits a, Bits b, Bits c) {
  constexpr Bits kQuiet = Bits{1} << (std::numeric_limits<Float>::digits - 2);
  constexpr Bits kInvalid = ~(kQuiet - 1);
  const Float result = std::fma(std::bit_cast<Float>(a), std::bit_cast<Float>(b), std::bit_cast<Float>(c));
  if (!std::isnan(result)) return std::bit_cast<Bits>(result);
  for (const Bits operand : {b, c, a}) {
    if (std::isnan(std::bit_cast<Float>(operand))) return operand | kQuiet;
  }
  return kInvalid;
}

uint64_t evaluate(const FmaChain&, const DotProduct& product, Operand a, Operand b, uint64_t c) {
  for (int i = 0; i < product.k; ++i) {
    c = product.d_type == DType::Float64 ? fused_multiply_add<double>(a[i], b[i], c)
                                         : fused_multiply_add<float, uint32_t>(a[i], b[i], c);
  }
  return c;
}

Term factor(const AlignedSum& rule, Operand operand, int index) {
  if (!rule.widened_to) return term_of(operand[index], operand.info);
  return term_of(convert(operand[index], operand.info.type, *rule.widened_to), info_of(*rule.widened_to));
}

Number aligned_sum(const AlignedSum& rule, std::span<const Term> terms) {
  if (const auto special = special_sum(terms)) return *special;
  int largest = rule.least_exponent;
  for (const Term& term : terms) {
    if (!term.value.is_zero()) largest = std::max(largest, term.exponent);
  }
  const int scale = largest - rule.aligned_bits;
  int64_t sum = 0;
  for (const Term& term : terms) {
    if (term.value.is_zero()) continue;
    const int shift = scale - term.value.scale;
    const auto chopped =
        static_cast<int64_t>(shift > 0 ? shift_right(term.value.significand, shift, Rounding::TowardZero)
                                       : term.value.significand << -shift);
    sum += term.value.negative ? -chopped : chopped;
  }
  return {Kind::Finite, sum < 0, scale, static_cast<uint64_t>(std::abs(sum))};
}

uint64_t round_step(const AlignedSum& rule, const Number& sum, const DTypeInfo& format) {
  uint64_t bits = encode(sum, format, rule.rounding);
  if (sum.is_nan()) return bits;
  const int unused = format.fraction_bits - rule.result_bits;
  bits = bits >> unused << unused;
  return decode(bits, format).is_zero() ? 0 : bits;
}

uint64_t add_float32(uint64_t x, uint64_t y) {
  const float sum =
      std::bit_cast<float>(static_cast<uint32_t>(x)) + std::bit_cast<float>(static_cast<uint32_t>(y));
  return std::isnan(sum) ? 0x7fffffff : std::bit_cast<uint32_t>(sum);
}

uint64_t evaluate(const AlignedSum& rule, const DotProduct& product, Operand a, Operand b, uint64_t c) {
  const DTypeInfo& format = info_of(product.d_type);
  const int step = std::min(rule.step, product.k);
  ensure(step <= kLongestStep, "a rounding rule's step is too long");
  std::array<Term, kLongestStep + 1> terms;
  uint64_t accumulator = rule.adds_c_last ? 0 : c;
  for (int first = 0; first < product.k; first += step) {
    for (int i = 0; i < step; ++i) {
      const int index = product_at(rule, product.k, first + i);
      terms[i] = multiply(factor(rule, a, index), factor(rule, b, index));
    }
    terms[step] = term_of(accumulator, format);
    accumulator = round_step(rule, aligned_sum(rule, std::span(terms).first(step + 1)), format);
  }
  return rule.adds_c_last ? add_float32(accumulator, c) : accumulator;
}

uint64_t evaluate(const GroupedSum& rule, const DotProduct& product, Operand a, Operand b, uint64_t c) {
  const auto single = [](uint64_t bits, DType type) {
    return static_cast<uint32_t>(convert(bits, type, DType::Float32));
  };
  uint64_t accumulator = single(c, product.d_type);
  for (int first = 0; first < product.k; first += rule.group) {
    // Adding -0 changes nothing.
    uint32_t sum = rule.from_zero ? 0 : 0x80000000;
    for (int i = first; i < first + rule.group; ++i)
      sum = fused_multiply_add<float>(single(a[i], product.a_type), single(b[i], product.b_type), sum);
    accumulator = add_float32(accumulator, sum);
  }
  return convert(accumulator, DType::Float32, product.d_type);
}

}  // namespace

int product_at(const AlignedSum& rule, int k, int position) {
  if (rule.deal == 0) return position;
  const int round = position % rule.step / rule.deal;
  return (round * (k / rule.step) + position / rule.step) * rule.deal + position % rule.deal;
}

uint64_t dot(const DotProduct& product, const std::byte* a, const std::byte* b, uint64_t c, Scales scales) {
  const Operand row{a, info_of(product.a_type), scales.a};
  const Operand column{b, info_of(product.b_type), scales.b};
  return std::visit([&](const auto& rule) { return evaluate(rule, product, row, column, c); }, product.rule);
}

}  // namespace tilewright::numeric
