#include <functional>
#include <numbers>

#include "amdgcn/operations.h"

namespace tilewright::amdgcn {
namespace {

/// Appends the type to each of the space-separated stems.
std::string typed(std::string_view stems, std::string_view type) {
  std::string names;
  for (const std::string_view stem : split(stems, ' '))
    names.append(stem).append("_").append(type).append(" ");
  return names;
}

/// The bit of v_cmp_class's mask that an encoding falls under.
template <int kExponentBits, int kFractionBits>
bool in_class(U64 bits, U32 classes) {
  const bool negative = field(bits, kExponentBits + kFractionBits, 1) != 0;
  const U32 exponent = field(bits, kFractionBits, kExponentBits);
  const bool has_fraction = (bits & low_bits(kFractionBits)) != 0;
  const bool at_top = exponent == low_bits(kExponentBits);
  if (at_top && has_fraction) return field(classes, field(bits, kFractionBits - 1, 1), 1) != 0;
  // Zero, subnormal, normal and infinite run outward from the middle of the mask.
  const int size = at_top ? 3 : exponent != 0 ? 2 : static_cast<int>(has_fraction);
  return field(classes, negative ? 5 - size : 6 + size, 1) != 0;
}

template <class T>
T mantissa_of(T value) {
  int exponent = 0;
  return std::frexp(value, &exponent);
}

int exponent_of(double value) { return std::isfinite(value) && value != 0 ? std::ilogb(value) + 1 : 0; }

template <class T>
T fraction_of(T value, T below_one) {
  return std::min(value - std::floor(value), below_one);
}

/// Whole quarter turns give exact results.
double sine_of_turns(double turns, int quarters_ahead) {
  if (!std::isfinite(turns)) return turns * 0;
  int quarters = 0;
  const double angle = 2 * std::numbers::pi * std::remquo(turns, 0.25, &quarters);
  quarters += quarters_ahead;
  const double value = (quarters & 1) != 0 ? std::cos(angle) : std::sin(angle);
  return (quarters & 2) != 0 ? 0 - value : value;
}

template <Nans kNans, class T>
T median(T a, T b, T c) {
  const auto least = extreme<kNans, false, T>;
  const auto most = extreme<kNans, true, T>;
  if (std::isnan(a) || std::isnan(b) || std::isnan(c)) return least(least(a, b), c);
  return most(least(a, b), least(most(a, b), c));
}

template <class T, Nans kNans>
void add_extremes(Operations& t, const std::string& min, const std::string& max, const std::string& type) {
  t.binary<T>("v_" + min + "_" + type, [](auto a, auto b) { return extreme<kNans, false>(a, b); });
  t.binary<T>("v_" + max + "_" + type, [](auto a, auto b) { return extreme<kNans, true>(a, b); });
  if constexpr (!std::is_same_v<T, F64>) {
    t.ternary<T>("v_" + min + "3_" + type, [](auto a, auto b, auto c) {
      return extreme<kNans, false>(extreme<kNans, false>(a, b), c);
    });
    t.ternary<T>("v_" + max + "3_" + type,
                 [](auto a, auto b, auto c) { return extreme<kNans, true>(extreme<kNans, true>(a, b), c); });
    t.ternary<T>("v_" + min + max + "_" + type,
                 [](auto a, auto b, auto c) { return extreme<kNans, true>(extreme<kNans, false>(a, b), c); });
    t.ternary<T>("v_" + max + min + "_" + type,
                 [](auto a, auto b, auto c) { return extreme<kNans, false>(extreme<kNans, true>(a, b), c); });
    if constexpr (kNans != Nans::All)
      t.ternary<T>("v_med3_" + type, [](auto a, auto b, auto c) { return median<kNans>(a, b, c); });
  }
}

template <class T>
void add_arithmetic(Operations& t, const std::string& type) {
  using Integer = std::conditional_t<std::is_same_v<T, F16>, I16, I32>;
  t.binary<T>(typed("v_add", type), std::plus{});
  t.binary<T>(typed("v_sub", type), std::minus{});
  t.binary<T>(typed("v_subrev", type), [](auto a, auto b) { return b - a; });
  t.binary<T>(typed("v_mul", type), std::multiplies{});
  t.ternary<T>(typed("v_fma v_fmac v_fmamk v_fmaak", type),
               [](auto a, auto b, auto c) { return std::fma(a, b, c); });
  t.unary<T>(typed("v_trunc", type), [](auto a) { return std::trunc(a); });
  t.unary<T>(typed("v_floor", type), [](auto a) { return std::floor(a); });
  t.unary<T>(typed("v_ceil", type), [](auto a) { return std::ceil(a); });
  t.unary<T>(typed("v_rndne", type), [](auto a) { return std::nearbyint(a); });
  t.unary<T>(typed("v_frexp_mant", type), [](auto a) { return mantissa_of(a); });
  t.add<Integer, T>(typed("v_frexp_exp_i16 v_frexp_exp_i32", type), [](double a) { return exponent_of(a); });
  t.add<T, T, Integer>(typed("v_ldexp", type), [](auto a, I32 b) { return std::ldexp(a, b); });
  t.add<bool, T, T, U32>(typed("v_cmp", type),
                         [](auto a, auto b, U32 relations) { return holds(a, b, relations); });
  add_extremes<T, Nans::Signalling>(t, "min", "max", type);
  add_extremes<T, Nans::None>(t, "min", "max", "num_" + type);
  add_extremes<T, Nans::All>(t, "minimum", "maximum", type);
}

/// The hardware's results are within 1 ULP, by rules that are not published. These are correctly rounded, or
/// as near as a double gets. In f32 the hardware flushes subnormals whatever the mode.
template <class F>
void add_approximate(Operations& t, std::string_view stems, F function) {
  t.unary<F16>(typed(stems, "f16"), function);
  t.unary<F32>(typed(stems, "f32"), [](F32 a) { return flushed(static_cast<F32>(F{}(flushed(a)))); });
  t.unary<F64>(typed(stems, "f64"), function);
}

void add_transcendentals(Operations& t) {
  add_approximate(t, "v_rcp v_rcp_iflag", [](double a) { return 1 / a; });
  add_approximate(t, "v_sqrt", [](double a) { return std::sqrt(a); });
  add_approximate(t, "v_rsq", [](double a) { return 1 / std::sqrt(a); });
  add_approximate(t, "v_exp", [](double a) { return std::exp2(a); });
  add_approximate(t, "v_log", [](double a) { return std::log2(a); });
  const auto sine = [](double a) { return sine_of_turns(a, 0); };
  const auto cosine = [](double a) { return sine_of_turns(a, 1); };
  t.unary<F16>("v_sin_f16", sine);
  t.unary<F32>("v_sin_f32", sine);
  t.unary<F16>("v_cos_f16", cosine);
  t.unary<F32>("v_cos_f32", cosine);
}

void add_others(Operations& t) {
  t.ternary<F32>("v_mad_f32 v_mac_f32 v_madmk_f32 v_madak_f32",
                 [](F32 a, F32 b, F32 c) { return flushed(flushed(flushed(a) * flushed(b)) + flushed(c)); });
  t.add<F16, F32, F32, F32>("v_fma_mixlo_f16 v_fma_mixhi_f16",
                            [](F32 a, F32 b, F32 c) { return std::fma(a, b, c); });
  t.ternary<F32>("v_fma_mix_f32", [](F32 a, F32 b, F32 c) { return std::fma(a, b, c); });
  t.unary<F16>("v_fract_f16", [](double a) { return fraction_of(a, 1 - 0x1p-11); });
  t.unary<F32>("v_fract_f32", [](F32 a) { return fraction_of(a, 1 - 0x1p-24F); });
  t.unary<F64>("v_fract_f64", [](F64 a) { return fraction_of(a, 1 - 0x1p-53); });
  t.add<bool, U16, U32>("v_cmp_class_f16", [](U64 a, U32 b) { return in_class<5, 10>(a, b); });
  t.add<bool, U32, U32>("v_cmp_class_f32", [](U64 a, U32 b) { return in_class<8, 23>(a, b); });
  t.add<bool, U64, U32>("v_cmp_class_f64", [](U64 a, U32 b) { return in_class<11, 52>(a, b); });
}

}  // namespace

void add_float_operations(Operations& table) {
  add_arithmetic<F16>(table, "f16");
  add_arithmetic<F32>(table, "f32");
  add_arithmetic<F64>(table, "f64");
  add_transcendentals(table);
  add_others(table);
}

}  // namespace tilewright::amdgcn
