// The steps around the Newton iterations of a correctly rounded division: scale the operands away from the
// ends of the range, undo that in the last multiply-add, and put in the special cases.
#include "amdgcn/operations.h"

namespace tilewright::amdgcn {
namespace {

template <class T>
using Limits = std::numeric_limits<T>;

template <class T>
constexpr int kScale = sizeof(T) == 4 ? 64 : 128;

template <class T>
int biased_exponent(T value) {
  return field(std::bit_cast<BitsOf<T>>(value), Limits<T>::digits - 1, kBits<T> - Limits<T>::digits);
}

template <class T>
bool is_tiny(T value) {
  return std::abs(value) < Limits<T>::min();
}

/// `value` is one of the other two. The flag says that the quotient's size has changed.
template <class T>
Flagged<T> scale(T value, T denominator, T numerator) {
  constexpr int kHugeQuotient = sizeof(T) == 4 ? 96 : 768;
  constexpr int kSmallNumerator = sizeof(T) == 4 ? 23 : 53;
  const T up = std::ldexp(value, kScale<T>);
  const T down = std::ldexp(value, -kScale<T>);
  if (numerator == 0 || denominator == 0) return {Limits<T>::quiet_NaN(), false};
  if (biased_exponent(numerator) - biased_exponent(denominator) >= kHugeQuotient)
    return {value == denominator ? up : value, true};
  if (is_tiny(denominator)) return {up, false};
  const bool tiny_quotient = is_tiny(numerator / denominator);
  if (is_tiny(1 / denominator)) return {!tiny_quotient || value == denominator ? down : value, tiny_quotient};
  if (tiny_quotient) return {value == numerator ? up : value, true};
  return {biased_exponent(numerator) <= kSmallNumerator ? up : value, false};
}

/// It rounds once, after scaling. The manual leaves out which way: back toward the end that c came from.
template <class T>
T fma_and_unscale(T a, T b, T c, bool scaled) {
  const T sum = std::fma(a, b, c);
  if (!scaled) return sum;
  if (std::abs(c) >= 1) return std::ldexp(sum, kScale<T>);
  const T result = std::ldexp(sum, -kScale<T>);
  const T lost = sum - std::ldexp(result, kScale<T>);
  const T residue = std::fma(a, b, c - sum);
  const bool false_tie = std::abs(lost) == std::ldexp(Limits<T>::denorm_min(), kScale<T> - 1) && residue != 0;
  return false_tie ? std::ldexp(sum + std::copysign(lost, residue), -kScale<T>) : result;
}

template <class T>
T fix_up(T quotient, T denominator, T numerator) {
  constexpr int kUnderflow = Limits<T>::min_exponent - Limits<T>::digits - 1;
  if (std::isnan(numerator)) return quieted(numerator);
  if (std::isnan(denominator)) return quieted(denominator);
  const auto is_special = [](T value) { return value == 0 || std::isinf(value); };
  if (is_special(numerator) || is_special(denominator)) return numerator / denominator;
  const T sign = std::signbit(numerator) == std::signbit(denominator) ? 1 : -1;
  if (biased_exponent(numerator) - biased_exponent(denominator) < kUnderflow) return sign * 0;
  // The iterations turn a quotient that overflows into NaN.
  return std::copysign(std::isnan(quotient) ? Limits<T>::infinity() : quotient, sign);
}

}  // namespace

void add_division_operations(Operations& table) {
  const auto scaling = [](auto... inputs) { return scale(inputs...); };
  const auto unscaling = [](auto a, auto b, auto c, U32 scaled) {
    return fma_and_unscale(a, b, c, scaled != 0);
  };
  const auto fixing = [](auto... inputs) { return fix_up(inputs...); };
  table.add<Flagged<F32>, F32, F32, F32>("v_div_scale_f32", scaling);
  table.add<Flagged<F64>, F64, F64, F64>("v_div_scale_f64", scaling);
  table.add<F32, F32, F32, F32, bool>("v_div_fmas_f32", unscaling);
  table.add<F64, F64, F64, F64, bool>("v_div_fmas_f64", unscaling);
  table.ternary<F16>("v_div_fixup_f16 v_div_fixup_legacy_f16", fixing);
  table.ternary<F32>("v_div_fixup_f32", fixing);
  table.ternary<F64>("v_div_fixup_f64", fixing);
}

}  // namespace tilewright::amdgcn
