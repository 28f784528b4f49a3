#include <functional>

#include "amdgcn/operations.h"

namespace tilewright::amdgcn {
namespace {

using Carry = Flagged<U32>;

Carry carried(U64 exact) { return {static_cast<U32>(exact), exact >> 32 != 0}; }
I64 i24(U32 a) { return sign_extend(a, 24); }
U64 u24(U32 a) { return field(a, 0, 24); }

template <class T>
T saturated(I64 exact) {
  return std::clamp<I64>(exact, std::numeric_limits<T>::min(), std::numeric_limits<T>::max());
}

template <class T>
void add_saturating(Operations& t, std::string_view sums, std::string_view differences) {
  t.binary<T>(sums, [](I64 a, I64 b) { return saturated<T>(a + b); });
  t.binary<T>(differences, [](I64 a, I64 b) { return saturated<T>(a - b); });
}

Flagged<U64> multiply_add_unsigned(U64 a, U64 b, U64 c) { return {a * b + c, a * b + c < c}; }

/// The flag is bit 64 of the exact sum.
Flagged<I64> multiply_add_signed(I64 a, I64 b, I64 c) {
  I64 sum = 0;
  const bool overflows = __builtin_add_overflow(a * b, c, &sum);
  return {sum, (sum < 0) != overflows};
}

U32 permute_bytes(U32 high, U32 low, U32 selectors) {
  const U64 bytes = U64{high} << 32 | low;
  U32 result = 0;
  for (int i = 0; i < 4; ++i) {
    const int selector = field(selectors, 8 * i, 8);
    const U32 byte = selector < 8    ? field(bytes, 8 * selector, 8)
                     : selector < 12 ? 0xff * field(bytes, 16 * (selector - 8) + 15, 1)
                                     : 0xff * static_cast<U32>(selector > 12);
    result |= byte << 8 * i;
  }
  return result;
}

U32 apply_truth_table(U32 a, U32 b, U32 c, U32 table) {
  U32 result = 0;
  for (int row = 0; row < 8; ++row) {
    if (field(table, row, 1) != 0)
      result |= ((row & 4) != 0 ? a : ~a) & ((row & 2) != 0 ? b : ~b) & ((row & 1) != 0 ? c : ~c);
  }
  return result;
}

/// Bit 0 of `signs` says whether a's elements are signed, and bit 1 b's.
template <int kWidth>
U32 dot(U32 a, U32 b, U32 c, U32 signs) {
  const auto element = [](U32 word, int at, U32 is_signed) -> U32 {
    return is_signed != 0 ? extract_bits<I32>(word, at, kWidth) : extract_bits(word, at, kWidth);
  };
  for (int at = 0; at < 32; at += kWidth) c += element(a, at, signs & 1) * element(b, at, signs & 2);
  return c;
}

void add_sums(Operations& t) {
  t.binary<U32>("v_add_u32 v_add_nc_u32 v_add_i32 v_add_nc_i32", std::plus{});
  t.binary<U32>("v_sub_u32 v_sub_nc_u32 v_sub_i32 v_sub_nc_i32", std::minus{});
  t.binary<U32>("v_subrev_u32 v_subrev_nc_u32", [](U32 a, U32 b) { return b - a; });
  t.binary<U16>("v_add_u16 v_add_nc_u16 v_add_i16 v_add_nc_i16", std::plus{});
  t.binary<U16>("v_sub_u16 v_sub_nc_u16 v_sub_i16 v_sub_nc_i16", std::minus{});
  t.binary<U16>("v_subrev_u16", [](U32 a, U32 b) { return b - a; });
  add_saturating<U32>(t, "v_add_u32:clamp v_add_nc_u32:clamp", "v_sub_u32:clamp v_sub_nc_u32:clamp");
  add_saturating<I32>(t, "v_add_i32:clamp v_add_nc_i32:clamp", "v_sub_i32:clamp v_sub_nc_i32:clamp");
  add_saturating<U16>(t, "v_add_u16:clamp v_add_nc_u16:clamp", "v_sub_u16:clamp v_sub_nc_u16:clamp");
  add_saturating<I16>(t, "v_add_i16:clamp v_add_nc_i16:clamp", "v_sub_i16:clamp v_sub_nc_i16:clamp");
  t.add<Carry, U32, U32>("v_add_co_u32", [](U64 a, U64 b) { return carried(a + b); });
  t.add<Carry, U32, U32>("v_sub_co_u32", [](U64 a, U64 b) { return carried(a - b); });
  t.add<Carry, U32, U32>("v_subrev_co_u32", [](U64 a, U64 b) { return carried(b - a); });
  t.add<Carry, U32, U32, bool>("v_addc_co_u32 v_add_co_ci_u32",
                               [](U64 a, U64 b, U64 c) { return carried(a + b + c); });
  t.add<Carry, U32, U32, bool>("v_subb_co_u32 v_sub_co_ci_u32",
                               [](U64 a, U64 b, U64 c) { return carried(a - b - c); });
  t.add<Carry, U32, U32, bool>("v_subbrev_co_u32 v_subrev_co_ci_u32",
                               [](U64 a, U64 b, U64 c) { return carried(b - a - c); });
  t.ternary<U32>("v_add3_u32", [](U32 a, U32 b, U32 c) { return a + b + c; });
  t.ternary<U32>("v_xad_u32", [](U32 a, U32 b, U32 c) { return (a ^ b) + c; });
  t.ternary<U32>("v_sad_u32", [](U32 a, U32 b, U32 c) { return std::max(a, b) - std::min(a, b) + c; });
  t.ternary<U32>("v_lshl_add_u32", [](U32 a, U32 b, U32 c) { return (a << b % 32) + c; });
  t.ternary<U32>("v_add_lshl_u32", [](U32 a, U32 b, U32 c) { return (a + b) << c % 32; });
  t.add<U64, U64, U32, U64>("v_lshl_add_u64", [](U64 a, U32 b, U64 c) { return (a << b % 8) + c; });
}

void add_products(Operations& t) {
  const auto multiply_add = [](U32 a, U32 b, U32 c) { return a * b + c; };
  t.binary<U32>("v_mul_lo_u32", std::multiplies{});
  t.binary<U16>("v_mul_lo_u16", std::multiplies{});
  t.binary<U32>("v_mul_hi_u32", [](U64 a, U64 b) { return a * b >> 32; });
  t.binary<I32>("v_mul_hi_i32", [](I64 a, I64 b) { return a * b >> 32; });
  t.binary<U32>("v_mul_u32_u24", [](U32 a, U32 b) { return u24(a) * u24(b); });
  t.binary<U32>("v_mul_i32_i24", [](U32 a, U32 b) { return i24(a) * i24(b); });
  t.binary<U32>("v_mul_hi_u32_u24", [](U32 a, U32 b) { return u24(a) * u24(b) >> 32; });
  t.binary<U32>("v_mul_hi_i32_i24", [](U32 a, U32 b) { return i24(a) * i24(b) >> 32; });
  t.ternary<U32>("v_mad_u32_u24", [](U32 a, U32 b, U32 c) { return u24(a) * u24(b) + c; });
  t.ternary<U32>("v_mad_i32_i24", [](U32 a, U32 b, U32 c) { return i24(a) * i24(b) + c; });
  t.ternary<U16>("v_mad_u16 v_mad_i16 v_mad_legacy_u16 v_mad_legacy_i16", multiply_add);
  t.add<U32, U16, U16, U32>("v_mad_u32_u16", multiply_add);
  t.add<U32, I16, I16, U32>("v_mad_i32_i16", multiply_add);
  t.add<Flagged<U64>, U32, U32, U64>("v_mad_u64_u32 v_mad_co_u64_u32",
                                     [](U32 a, U32 b, U64 c) { return multiply_add_unsigned(a, b, c); });
  t.add<Flagged<I64>, I32, I32, I64>("v_mad_i64_i32 v_mad_co_i64_i32",
                                     [](I32 a, I32 b, I64 c) { return multiply_add_signed(a, b, c); });
  t.ternary<U32>("v_dot2_i32_i16 v_dot2c_i32_i16", [](U32 a, U32 b, U32 c) { return dot<16>(a, b, c, 3); });
  t.ternary<U32>("v_dot2_u32_u16", [](U32 a, U32 b, U32 c) { return dot<16>(a, b, c, 0); });
  t.ternary<U32>("v_dot4_i32_i8 v_dot4c_i32_i8", [](U32 a, U32 b, U32 c) { return dot<8>(a, b, c, 3); });
  t.ternary<U32>("v_dot4_u32_u8", [](U32 a, U32 b, U32 c) { return dot<8>(a, b, c, 0); });
  t.add<U32, U32, U32, U32, U32>("v_dot4_i32_iu8", [](auto... inputs) { return dot<8>(inputs...); });
}

void add_logic(Operations& t) {
  const auto same = [](auto a) { return a; };
  const auto select = [](U32 a, U32 b, U32 condition) { return condition != 0 ? b : a; };
  const auto truth_table = [](auto... inputs) { return apply_truth_table(inputs...); };
  t.unary<U32>("v_mov_b32 v_accvgpr_read_b32 v_accvgpr_write_b32 v_accvgpr_mov_b32", same);
  t.unary<U16>("v_mov_b16", same);
  t.unary<U64>("v_mov_b64", same);
  t.add<U32, U32, U32, bool>("v_cndmask_b32", select);
  t.add<U16, U16, U16, bool>("v_cndmask_b16", select);
  t.unary<U32>("v_not_b32", std::bit_not{});
  t.unary<U16>("v_not_b16", std::bit_not{});
  t.binary<U32>("v_and_b32", std::bit_and{});
  t.binary<U16>("v_and_b16", std::bit_and{});
  t.binary<U32>("v_or_b32", std::bit_or{});
  t.binary<U16>("v_or_b16", std::bit_or{});
  t.binary<U32>("v_xor_b32", std::bit_xor{});
  t.binary<U16>("v_xor_b16", std::bit_xor{});
  t.binary<U32>("v_xnor_b32", [](U32 a, U32 b) { return ~(a ^ b); });
  t.ternary<U32>("v_or3_b32", [](U32 a, U32 b, U32 c) { return a | b | c; });
  t.ternary<U32>("v_xor3_b32", [](U32 a, U32 b, U32 c) { return a ^ b ^ c; });
  t.ternary<U32>("v_and_or_b32", [](U32 a, U32 b, U32 c) { return (a & b) | c; });
  t.ternary<U32>("v_bfi_b32", [](U32 a, U32 b, U32 c) { return (a & b) | (~a & c); });
  t.add<U32, U32, U32, U32, U32>("v_bitop3_b32", truth_table);
  t.add<U16, U16, U16, U16, U32>("v_bitop3_b16", truth_table);
}

void add_bit_fields(Operations& t) {
  const auto extract = [](auto a, U32 first, U32 count) { return extract_bits(a, first, count % 32); };
  t.binary<U16>("v_lshlrev_b16", [](U32 a, U32 b) { return b << a % 16; });
  t.binary<U16>("v_lshrrev_b16", [](U32 a, U32 b) { return b >> a % 16; });
  t.binary<I16>("v_ashrrev_i16", [](U32 a, I32 b) { return b >> a % 16; });
  t.binary<U32>("v_lshlrev_b32", [](U32 a, U32 b) { return b << a % 32; });
  t.binary<U32>("v_lshrrev_b32", [](U32 a, U32 b) { return b >> a % 32; });
  t.binary<I32>("v_ashrrev_i32", [](U32 a, I32 b) { return b >> a % 32; });
  t.add<U64, U32, U64>("v_lshlrev_b64", [](U32 a, U64 b) { return b << a % 64; });
  t.add<U64, U32, U64>("v_lshrrev_b64", [](U32 a, U64 b) { return b >> a % 64; });
  t.add<I64, U32, I64>("v_ashrrev_i64", [](U32 a, I64 b) { return b >> a % 64; });
  t.ternary<U32>("v_lshl_or_b32", [](U32 a, U32 b, U32 c) { return a << b % 32 | c; });
  t.ternary<U32>("v_bfe_u32", extract);
  t.ternary<I32>("v_bfe_i32", extract);
  t.binary<U32>("v_bfm_b32", [](U32 a, U32 b) { return low_bits(a % 32) << b % 32; });
  t.ternary<U32>("v_alignbit_b32", [](U64 a, U64 b, U32 c) { return (a << 32 | b) >> c % 32; });
  t.ternary<U32>("v_alignbyte_b32", [](U64 a, U64 b, U32 c) { return (a << 32 | b) >> c % 4 * 8; });
  t.ternary<U32>("v_perm_b32", [](U32 a, U32 b, U32 c) { return permute_bytes(a, b, c); });
  t.unary<U32>("v_bfrev_b32", [](U32 a) { return reverse_bits(a); });
  t.binary<U32>("v_bcnt_u32_b32", [](U32 a, U32 b) { return std::popcount(a) + b; });
  t.unary<U32>("v_ffbh_u32 v_clz_i32_u32", [](U32 a) { return first_one_from_top(a); });
  t.unary<U32>("v_ffbl_b32 v_ctz_i32_b32", [](U32 a) { return first_one_from_bottom(a); });
  t.unary<I32>("v_ffbh_i32 v_cls_i32", [](I32 a) { return first_unlike_sign(a); });
}

template <class T>
void add_ordering(Operations& t, const std::string& type) {
  t.add<bool, T, T, U32>("v_cmp_" + type,
                         [](auto a, auto b, U32 relations) { return holds(a, b, relations); });
  if constexpr (sizeof(T) < 8) {
    using std::max, std::min;
    t.binary<T>("v_min_" + type, [](auto a, auto b) { return min(a, b); });
    t.binary<T>("v_max_" + type, [](auto a, auto b) { return max(a, b); });
    t.ternary<T>("v_min3_" + type, [](auto a, auto b, auto c) { return min(min(a, b), c); });
    t.ternary<T>("v_max3_" + type, [](auto a, auto b, auto c) { return max(max(a, b), c); });
    t.ternary<T>("v_med3_" + type, [](auto a, auto b, auto c) { return max(min(a, b), min(max(a, b), c)); });
    t.ternary<T>("v_minmax_" + type, [](auto a, auto b, auto c) { return max(min(a, b), c); });
    t.ternary<T>("v_maxmin_" + type, [](auto a, auto b, auto c) { return min(max(a, b), c); });
  }
}

template <class T>
U32 pack_saturated(I64 low, I64 high) {
  return field(saturated<T>(low), 0, kBits<T>) | field(saturated<T>(high), 0, kBits<T>) << kBits<T>;
}

void add_packing(Operations& t) {
  t.add<U32, U16>("v_cvt_u32_u16", [](U32 a) { return a; });
  t.add<I32, I16>("v_cvt_i32_i16", [](I32 a) { return a; });
  t.binary<U32>("v_cvt_pk_u16_u32", [](U32 a, U32 b) { return pack_saturated<U16>(a, b); });
  t.binary<I32>("v_cvt_pk_i16_i32", [](I32 a, I32 b) { return pack_saturated<I16>(a, b); });
  t.add<U16, U32>("v_sat_pk_u8_i16", [](U32 a) { return pack_saturated<uint8_t>(I16(a), I16(a >> 16)); });
  t.add<U16, I32, I32, U32>("v_ashr_pk_i8_i32", [](I32 a, I32 b, U32 c) {
    return pack_saturated<int8_t>(a >> c % 32, b >> c % 32);
  });
  t.add<U16, I32, I32, U32>("v_ashr_pk_u8_i32", [](I32 a, I32 b, U32 c) {
    return pack_saturated<uint8_t>(a >> c % 32, b >> c % 32);
  });
}

}  // namespace

void add_integer_operations(Operations& table) {
  add_sums(table);
  add_products(table);
  add_logic(table);
  add_bit_fields(table);
  add_packing(table);
  add_ordering<U16>(table, "u16");
  add_ordering<I16>(table, "i16");
  add_ordering<U32>(table, "u32");
  add_ordering<I32>(table, "i32");
  add_ordering<U64>(table, "u64");
  add_ordering<I64>(table, "i64");
}

}  // namespace tilewright::amdgcn
