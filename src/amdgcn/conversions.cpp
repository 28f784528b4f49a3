#include "amdgcn/operations.h"

namespace tilewright::amdgcn {
namespace {

/// It truncates and saturates, and NaN gives 0.
template <class T>
T to_integer(double value) {
  if (std::isnan(value)) return 0;
  return static_cast<T>(
      std::clamp<double>(value, std::numeric_limits<T>::min(), std::numeric_limits<T>::max()));
}

U32 to_half_toward_zero(F32 value) {
  const U32 nearest = to_half(value);
  return std::abs(from_half(nearest)) > std::abs(value) ? nearest - 1 : nearest;
}

F32 from_fp8(U32 bits, DType type) { return static_cast<F32>(numeric::to_double(bits & 0xff, type)); }

/// It does not saturate: what rounds past the largest value is infinity, or NaN in a format without one.
U32 to_fp8(F32 value, DType type) {
  const U32 saturated = numeric::from_double(value, type);
  // Half the value is in range wherever the value itself only just overflows.
  const double rounded = 2 * numeric::to_double(numeric::from_double(value / 2.0, type), type);
  const double largest = numeric::to_double(numeric::from_double(HUGE_VAL, type), type);
  if (std::isnan(value) || std::abs(rounded) <= largest) return saturated;
  return info_of(type).specials == Specials::FiniteUnsignedZero ? 0x80 : saturated + 1;
}

U64 pair_of(F32 low, F32 high) { return std::bit_cast<U32>(low) | U64{std::bit_cast<U32>(high)} << 32; }

template <DType kType>
void add_fp8(Operations& t, const std::string& format, const std::string& tag) {
  t.add<F32, U32>("v_cvt_f32_" + format + tag, [](U32 a) { return from_fp8(a, kType); });
  t.add<U64, U16>("v_cvt_pk_f32_" + format + tag,
                  [](U32 a) { return pair_of(from_fp8(a, kType), from_fp8(a >> 8, kType)); });
  t.add<U16, F32, F32>("v_cvt_pk_" + format + "_f32" + tag,
                       [](F32 a, F32 b) { return to_fp8(a, kType) | to_fp8(b, kType) << 8; });
}

void add_between_floats(Operations& t) {
  const auto same = [](auto a) { return a; };
  t.add<F16, F32>("v_cvt_f16_f32", same);
  t.add<F32, F16>("v_cvt_f32_f16", same);
  t.add<F32, F64>("v_cvt_f32_f64", same);
  t.add<F64, F32>("v_cvt_f64_f32", same);
  t.add<F32, U32>("v_cvt_hi_f32_f16", [](U32 a) { return from_half(a >> 16); });
  t.add<F32, U16>("v_cvt_f32_bf16", [](U32 a) { return from_bfloat(a); });
  t.add<U32, F32, F32>("v_cvt_pk_bf16_f32", [](F32 a, F32 b) { return to_bfloat(a) | to_bfloat(b) << 16; });
  t.add<U32, F32, F32>("v_cvt_pk_f16_f32", [](F32 a, F32 b) { return to_half(a) | to_half(b) << 16; });
  t.add<U32, F32, F32>("v_cvt_pkrtz_f16_f32 v_cvt_pk_rtz_f16_f32",
                       [](F32 a, F32 b) { return to_half_toward_zero(a) | to_half_toward_zero(b) << 16; });
  t.add<U32, F16, F16>("v_pack_b32_f16", [](double a, double b) { return to_half(a) | to_half(b) << 16; });
  add_fp8<DType::Float8E4M3>(t, "fp8", "");
  add_fp8<DType::Float8E5M2>(t, "bf8", "");
  add_fp8<DType::Float8E4M3Fnuz>(t, "fp8", ":fnuz");
  add_fp8<DType::Float8E5M2Fnuz>(t, "bf8", ":fnuz");
}

template <class Float, class Integer>
void add_both_ways(Operations& t, const std::string& real, const std::string& integer) {
  t.add<Float, Integer>("v_cvt_" + real + "_" + integer, [](double a) { return a; });
  t.add<Integer, Float>("v_cvt_" + integer + "_" + real, [](double a) { return to_integer<Integer>(a); });
}

}  // namespace

void add_conversions(Operations& table) {
  add_between_floats(table);
  add_both_ways<F16, I16>(table, "f16", "i16");
  add_both_ways<F16, U16>(table, "f16", "u16");
  add_both_ways<F32, I32>(table, "f32", "i32");
  add_both_ways<F32, U32>(table, "f32", "u32");
  add_both_ways<F64, I32>(table, "f64", "i32");
  add_both_ways<F64, U32>(table, "f64", "u32");
  table.add<I32, F32>("v_cvt_flr_i32_f32 v_cvt_floor_i32_f32",
                      [](F32 a) { return to_integer<I32>(std::floor(a)); });
  table.add<F32, U32>("v_cvt_f32_ubyte0", [](U32 a) { return field(a, 0, 8); });
  table.add<F32, U32>("v_cvt_f32_ubyte1", [](U32 a) { return field(a, 8, 8); });
  table.add<F32, U32>("v_cvt_f32_ubyte2", [](U32 a) { return field(a, 16, 8); });
  table.add<F32, U32>("v_cvt_f32_ubyte3", [](U32 a) { return field(a, 24, 8); });
}

}  // namespace tilewright::amdgcn
