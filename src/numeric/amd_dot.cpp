#include "numeric/amd_dot.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "numeric/convert.h"

namespace tilewright::numeric {
namespace {

using Kind = Number::Kind;
using Terms = std::span<const Term>;

constexpr int kLongestStep = 16;
/// Below every real exponent.
constexpr int kNoExponent = -1000;
constexpr int kLeastExponent = -126;
constexpr uint32_t kSign = 0x80000000;
constexpr uint32_t kQuiet = 0x00400000;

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

uint32_t to_nearest(const Fixed& x) {
  return encode({Kind::Finite, x.units < 0, x.scale, static_cast<uint64_t>(std::abs(x.units))}, float32(),
                Rounding::NearestEven);
}

bool is_subnormal(const Number& x, const DTypeInfo& format) {
  return x.kind == Kind::Finite && x.significand >> format.fraction_bits == 0;
}

/// Subnormals become zeros of the same sign.
Term flushed(uint64_t bits, const DTypeInfo& format) {
  Term term = term_of(bits, format);
  if (is_subnormal(term.value, format)) term.value.significand = 0;
  return term;
}

/// The exact products of one step, followed by the accumulator.
class Step {
 public:
  Step(Operand a, Operand b, int first, int count, uint32_t c, bool flushes = false)
      : count_(count), c_bits_(c) {
    const auto read = flushes && a.info.type == DType::BFloat16 ? flushed : term_of;
    for (int i = 0; i < count; ++i) {
      const Term x = read(a[first + i], a.info);
      const Term y = read(b[first + i], b.info);
      has_nan_factor_ = has_nan_factor_ || x.value.is_nan() || y.value.is_nan();
      terms_.at(i) = multiply(x, y);
    }
    terms_.at(count) = (flushes ? flushed : term_of)(c, float32());
  }

  Terms products() const { return {terms_.data(), count_}; }
  Terms all() const { return {terms_.data(), count_ + 1}; }
  const Term& c() const { return terms_[count_]; }

  void overflow_large_products() {
    for (Term& term : std::span(terms_).first(count_)) {
      if (leading_exponent(fixed(term.value)) >= 128) term.value.kind = Kind::Infinite;
    }
  }

  /// The result, if any term is infinite or NaN.
  std::optional<uint32_t> special(uint32_t invalid) const {
    const std::optional<Number> sum = special_sum(all());
    if (!sum) return std::nullopt;
    return sum->is_nan() ? invalid : encode(*sum, float32(), Rounding::NearestEven);
  }

  /// The same, where each cause of a NaN has its own.
  std::optional<uint32_t> rdna_special(uint32_t invalid) const {
    if (has_nan_factor_) return kRdnaOperandNan;
    const bool valid_products = !special_sum(products()).value_or(Number{}).is_nan();
    if (valid_products && c().value.is_nan()) return c_bits_ | kQuiet;
    return special(invalid);
  }

 private:
  std::array<Term, kLongestStep + 1> terms_;
  size_t count_;
  uint32_t c_bits_;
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
  if (const auto special = step.special(kInvalidNan)) return *special;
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

uint32_t rdna3_step(const Step& step) {
  if (const auto special = step.rdna_special(kInvalidNan)) return *special;
  int leading = kNoExponent;
  for (const Term& term : step.all()) leading = std::max(leading, leading_exponent(fixed(term.value)));
  if (leading == kNoExponent) return 0;
  const bool negative = step.c().value.negative;
  Fixed total{0, std::max(largest_exponent(step.products()) - 24, leading - 26)};
  for (const Term& term : step.all()) {
    const int64_t units = magnitude(term.value, total.scale);
    total.units += term.value.negative == negative ? units : ~units;
  }
  const Fixed result = rounded_to_24_bits({negative ? -total.units : total.units, total.scale});
  return leading_exponent(result) < kLeastExponent ? 0 : to_nearest(result);
}

uint32_t rdna4_step(const Rdna4Sum& rule, const Step& step) {
  if (const auto special = step.rdna_special(rule.invalid)) return *special;
  const Terms products = step.products();
  Fixed total{0, std::max(largest_exponent(products) - 24, step.c().exponent - 26)};
  for (size_t first = 0; first < products.size(); first += rule.group) {
    const Terms group = products.subspan(first, rule.group);
    Fixed sum{0, largest_exponent(group) - 24};
    for (const Term& product : group) sum.units += floored(fixed(product.value), sum.scale);
    total.units += floored(sum, total.scale);
  }
  const Fixed c = fixed(step.c().value);
  if (leading_exponent(c) >= total.scale || total.scale <= kLeastExponent)
    total.units += floored(c, total.scale);
  const uint32_t result = to_nearest(total);
  return result == kSign ? 0 : result;
}

/// Runs `add(first, count, c)` for each step. A 16-bit result is rounded from each step's float32.
template <class Add>
uint64_t in_steps(const DotProduct& product, int step, uint64_t c, Add add) {
  const int count = std::min(step, product.k);
  for (int first = 0; first < product.k; first += count) {
    const auto wide = static_cast<uint32_t>(convert(c, product.d_type, DType::Float32));
    c = convert(add(first, count, wide), DType::Float32, product.d_type);
  }
  return c;
}

}  // namespace

uint64_t evaluate(const Cdna2Sum& rule, const DotProduct& product, Operand a, Operand b, uint64_t c) {
  return in_steps(product, rule.step, c, [&](int first, int count, uint32_t addend) {
    const float sum = without_subnormals(cdna2_tree(a, b, first, count) + cdna2_input(addend, float32()));
    return std::isnan(sum) ? kInvalidNan : std::bit_cast<uint32_t>(sum);
  });
}

uint64_t evaluate(const Cdna3Sum& rule, const DotProduct& product, Operand a, Operand b, uint64_t c) {
  return in_steps(product, rule.step, c, [&](int first, int count, uint32_t addend) {
    return cdna3_step(rule, Step(a, b, first, count, addend));
  });
}

uint64_t evaluate(const Rdna3Sum&, const DotProduct& product, Operand a, Operand b, uint64_t c) {
  return in_steps(product, 2, c, [&](int first, int count, uint32_t addend) {
    return rdna3_step(Step(a, b, first, count, addend, /*flushes=*/true));
  });
}

uint64_t evaluate(const Rdna4Sum& rule, const DotProduct& product, Operand a, Operand b, uint64_t c) {
  return in_steps(product, 2 * rule.group, c, [&](int first, int count, uint32_t addend) {
    return rdna4_step(rule, Step(a, b, first, count, addend));
  });
}

}  // namespace tilewright::numeric
