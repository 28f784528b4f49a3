#include "numeric/amd_dot.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

namespace tilewright::numeric {
namespace {

using Kind = Number::Kind;
using Terms = std::span<const Term>;

constexpr int kLongestStep = 16;
/// Below every real exponent.
constexpr int kNoExponent = -1000;
constexpr int kLeastExponent = -126;
constexpr uint32_t kSign = 0x80000000;
/// RDNA's mark for a NaN that came from A or B.
constexpr uint32_t kOperandPayload = 0xa3d;

const DTypeInfo& float32() { return info_of(DType::Float32); }

/// Exactly `units * 2^scale`.
struct Fixed {
  int64_t units = 0;
  int scale = kNoExponent;
};

Fixed fixed(const Number& x) {
  const auto units = static_cast<int64_t>(x.significand);
  return {x.negative ? -units : units, x.scale};
}

/// How many times 2^scale, toward minus infinity.
int64_t floored(const Fixed& x, int scale) {
  if (x.units == 0) return 0;
  return scale >= x.scale ? x.units >> std::min(scale - x.scale, 63) : x.units << (x.scale - scale);
}

/// The magnitude in units of 2^scale, toward zero.
int64_t magnitude(const Number& x, int scale) {
  return floored({static_cast<int64_t>(x.significand), x.scale}, scale);
}

int leading_exponent(const Fixed& x) {
  if (x.units == 0) return kNoExponent;
  return x.scale + static_cast<int>(std::bit_width<uint64_t>(std::abs(x.units))) - 1;
}

int largest_exponent(Terms products) {
  int largest = kNoExponent;
  for (const Term& term : products) {
    if (!term.value.is_zero()) largest = std::max(largest, term.exponent);
  }
  return largest;
}

uint32_t to_nearest(const Fixed& x, const DTypeInfo& format = float32()) {
  return encode({Kind::Finite, x.units < 0, x.scale, static_cast<uint64_t>(std::abs(x.units))}, format,
                Rounding::NearestEven);
}

uint32_t quiet_bit(const DTypeInfo& format) { return 1U << (format.fraction_bits - 1); }

uint32_t negative_nan(const DTypeInfo& format, uint32_t payload = 0) {
  return encode({Kind::Infinite, true}, format, Rounding::NearestEven) | quiet_bit(format) |
         payload % quiet_bit(format);
}

bool is_subnormal(const Number& x, const DTypeInfo& format) {
  return x.kind == Kind::Finite && x.significand >> format.fraction_bits == 0;
}

/// Subnormals become zeros of the same sign, except in float16.
Term rdna3_term(uint64_t bits, const DTypeInfo& format) {
  Term term = term_of(bits, format);
  if (format.type != DType::Float16 && is_subnormal(term.value, format)) term.value.significand = 0;
  return term;
}

/// The exact products of one step, followed by the accumulator.
class Step {
 public:
  Step(Operand a, Operand b, int first, int count, uint32_t c, const DTypeInfo& format,
       decltype(term_of) read)
      : count_(count), c_bits_(c), format_(format) {
    for (int i = 0; i < count; ++i) {
      const Term x = with_scale(read(a[first + i], a.info), a, first + i);
      const Term y = with_scale(read(b[first + i], b.info), b, first + i);
      has_nan_factor_ = has_nan_factor_ || x.value.is_nan() || y.value.is_nan();
      terms_.at(i) = multiply(x, y);
    }
    terms_.at(count) = read(c, format);
  }

  Terms products() const { return {terms_.data(), count_}; }
  Terms all() const { return {terms_.data(), count_ + 1}; }
  const Term& c() const { return terms_[count_]; }
  /// Of the accumulator and the result.
  const DTypeInfo& format() const { return format_; }

  void overflow_large_products() {
    for (Term& term : std::span(terms_).first(count_)) {
      if (leading_exponent(fixed(term.value)) >= 128) term.value.kind = Kind::Infinite;
    }
  }

  /// The result, if any term is infinite or NaN.
  std::optional<uint32_t> special(uint32_t invalid_payload = 0) const {
    const std::optional<Number> sum = special_sum(all());
    if (!sum) return std::nullopt;
    return sum->is_nan() ? negative_nan(format_, invalid_payload)
                         : encode(*sum, format_, Rounding::NearestEven);
  }

  /// The same, where each cause of a NaN has its own.
  std::optional<uint32_t> rdna_special(uint32_t invalid_payload = 0) const {
    if (has_nan_factor_) return negative_nan(format_, kOperandPayload);
    const bool valid_products = !special_sum(products()).value_or(Number{}).is_nan();
    if (valid_products && c().value.is_nan()) return c_bits_ | quiet_bit(format_);
    return special(invalid_payload);
  }

 private:
  std::array<Term, kLongestStep + 1> terms_;
  size_t count_;
  uint32_t c_bits_;
  const DTypeInfo& format_;
  bool has_nan_factor_ = false;
};

float without_subnormals(float x) {
  const auto bits = std::bit_cast<uint32_t>(x);
  return (bits & 0x7f800000) == 0 ? std::bit_cast<float>(bits & kSign) : x;
}

float cdna2_input(uint64_t bits, const DTypeInfo& format) {
  const Number value = decode(bits, format);
  if (is_subnormal(value, format) && !value.is_zero()) return 0;
  return std::bit_cast<float>(static_cast<uint32_t>(encode(value, float32(), Rounding::NearestEven)));
}

float cdna2_tree(Operand a, Operand b, int first, int count) {
  if (count == 1) return without_subnormals(cdna2_input(a[first], a.info) * cdna2_input(b[first], b.info));
  const int half = count / 2;
  return without_subnormals(cdna2_tree(a, b, first, half) + cdna2_tree(a, b, first + half, half));
}

/// Of every `stride`th product from `first`, each chopped 24 bits below the largest exponent among them.
Fixed chopped_sum(Terms products, size_t first, size_t stride) {
  Fixed sum{0, kNoExponent - 24};
  for (size_t i = first; i < products.size(); i += stride) {
    sum.scale = std::max(sum.scale, largest_exponent(products.subspan(i, 1)) - 24);
  }
  for (size_t i = first; i < products.size(); i += stride) {
    const Number& product = products[i].value;
    sum.units += (product.negative ? -1 : 1) * magnitude(product, sum.scale);
  }
  return sum;
}

uint32_t cdna3_step(const Cdna3Sum& rule, Step step) {
  step.overflow_large_products();
  if (const auto special = step.special()) return *special;
  const int largest = largest_exponent(step.products());
  const size_t parts = rule.splits_by_parity ? 2 : 1;
  Fixed products{0, largest - 24};
  for (size_t part = 0; part < parts; ++part) {
    products.units += floored(chopped_sum(step.products(), part, parts), products.scale);
  }
  const int top = std::max(largest, step.c().exponent);
  const bool drops_c = rule.splits_by_parity && step.c().exponent < top - 25;
  const int64_t c = drops_c ? 0 : floored(fixed(step.c().value), top - 24);
  const Fixed total{floored(products, top - 32) + c * 256, top - 32};
  const int kept = std::max(leading_exponent(total), kLeastExponent) - 31;
  return to_nearest({floored(total, kept), kept});
}

/// To float32's 24 bits, whatever the exponent.
Fixed rounded_to_24_bits(const Fixed& x) {
  const int excess = leading_exponent(x) - x.scale - 23;
  if (excess <= 0) return x;
  const auto units = static_cast<int64_t>(shift_right(std::abs(x.units), excess, Rounding::NearestEven));
  return {x.units < 0 ? -units : units, x.scale + excess};
}

/// A bfloat16 is the upper half of the float32 result.
uint32_t rdna_result(const Fixed& total, const DTypeInfo& format) {
  const DTypeInfo& rounded = format.type == DType::BFloat16 ? float32() : format;
  const uint32_t bits = to_nearest(total, rounded);
  return decode(bits, rounded).is_zero() ? 0 : bits >> (rounded.bits - format.bits);
}

uint32_t rdna3_step(const Step& step) {
  if (const auto special = step.rdna_special()) return *special;
  if (std::ranges::all_of(step.all(), &Number::is_zero, &Term::value)) return 0;
  const Term& c = step.c();
  const bool to_float16 = step.format().type == DType::Float16;
  const int c_exponent = c.value.is_zero() && !to_float16 ? kNoExponent : c.exponent;
  Fixed total{0, std::max(largest_exponent(step.products()) - 24, c_exponent - 26)};
  for (const Term& term : step.all()) {
    const int64_t units = magnitude(term.value, total.scale);
    total.units += term.value.negative == c.value.negative ? units : ~units;
  }
  if (c.value.negative) total.units = -total.units;
  return leading_exponent(rounded_to_24_bits(total)) < kLeastExponent ? 0 : rdna_result(total, step.format());
}

uint32_t rdna4_step(const Rdna4Sum& rule, const Step& step) {
  if (const auto special = step.rdna_special(rule.has_one_nan ? kOperandPayload : 0)) return *special;
  const Terms products = step.products();
  Fixed total{0, std::max(largest_exponent(products) - 24, step.c().exponent - 26)};
  for (size_t first = 0; first < products.size(); first += rule.group) {
    const Terms group = products.subspan(first, rule.group);
    Fixed sum{0, largest_exponent(group) - 24};
    for (const Term& product : group) sum.units += floored(fixed(product.value), sum.scale);
    total.units += floored(sum, total.scale);
  }
  const Fixed c = fixed(step.c().value);
  const bool drops_c = leading_exponent(c) < total.scale && total.scale > 1 - step.format().bias;
  if (!drops_c) total.units += floored(c, total.scale);
  return rdna_result(total, step.format());
}

/// Gives each step to `add`, whose result is the next one's accumulator.
template <class Add>
uint32_t in_steps(const DotProduct& product, int step, Operand a, Operand b, uint32_t c, Add add,
                  decltype(term_of) read = term_of) {
  const int count = std::min(step, product.k);
  for (int first = 0; first < product.k; first += count) {
    c = add(Step(a, b, first, count, c, info_of(product.d_type), read));
  }
  return c;
}

}  // namespace

uint64_t evaluate(const Cdna2Sum& rule, const DotProduct& product, Operand a, Operand b, uint64_t c) {
  const int count = std::min(rule.step, product.k);
  float sum = cdna2_input(c, float32());
  for (int first = 0; first < product.k; first += count) {
    sum = without_subnormals(cdna2_tree(a, b, first, count) + sum);
  }
  return std::isnan(sum) ? negative_nan(float32()) : std::bit_cast<uint32_t>(sum);
}

uint64_t evaluate(const Cdna3Sum& rule, const DotProduct& product, Operand a, Operand b, uint64_t c) {
  return in_steps(product, rule.step, a, b, c, [&](const Step& step) { return cdna3_step(rule, step); });
}

uint64_t evaluate(const Rdna3Sum&, const DotProduct& product, Operand a, Operand b, uint64_t c) {
  return in_steps(product, 2, a, b, c, rdna3_step, rdna3_term);
}

uint64_t evaluate(const Rdna4Sum& rule, const DotProduct& product, Operand a, Operand b, uint64_t c) {
  return in_steps(product, 2 * rule.group, a, b, c, [&](const Step& step) { return rdna4_step(rule, step); });
}

}  // namespace tilewright::numeric
