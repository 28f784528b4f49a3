#include "emit/cuda_casts.h"

#include <cmath>

#include "ir/facts.h"
#include "numeric/convert.h"
#include "support/diagnostics.h"

namespace tilewright::emit {
namespace {

using enum DType;

bool has_instruction(DType type, const arch::Target& target) {
  return target.has(arch::Feature::Fp8Conversion) && (type == Float8E4M3 || type == Float8E5M2);
}

uint64_t largest_code(DType fp8) { return numeric::from_double(HUGE_VAL, fp8); }

std::string decode_fp8(DType type) {
  const DTypeInfo& format = info_of(type);
  std::string special =
      fmt::format("if (code > {:#x}) return __uint_as_float(0x7fffffff);", largest_code(type));
  if (format.specials == Specials::FiniteUnsignedZero)
    special = "if (x == 0x80) return __uint_as_float(0x7fffffff);";
  if (format.specials == Specials::Ieee) {
    special.insert(0, fmt::format("if (code == {:#x}) return __uint_as_float(sign | 0x7f800000);\n",
                                  largest_code(type) + 1));
  }
  return fmt::format(
      "const u32 sign = u32(x & 0x80) << 24, code = x & 0x7f;\n{}\nreturn __uint_as_float(sign | code << {}) "
      "* 0x1p{}f;",
      special, 23 - format.fraction_bits, 127 - format.bias);
}

std::string encode_fp8(DType type) {
  const DTypeInfo& format = info_of(type);
  const bool one_zero = format.specials == Specials::FiniteUnsignedZero;
  const int dropped = 23 - format.fraction_bits;
  return fmt::format(
      "if (x != x) return {nan:#x};\n"
      "const u32 sign = __float_as_uint(x) >> 24 & 0x80, bits = __float_as_uint(x) & 0x7fffffff;\n"
      "u32 code = ((bits + {half:#x} + (bits >> {dropped} & 1)) >> {dropped}) - {rebias};\n"
      "if (::fabsf(x) < 0x1p{least_normal}f) code = __float2uint_rn(::fabsf(x) * 0x1p{steps}f);\n"
      "return {zero}sign | (code < {largest:#x} ? code : {largest:#x});",
      fmt::arg("nan", one_zero ? 0x80 : 0x7f), fmt::arg("half", (1 << (dropped - 1)) - 1),
      fmt::arg("dropped", dropped), fmt::arg("rebias", (127 - format.bias) << format.fraction_bits),
      fmt::arg("least_normal", 1 - format.bias), fmt::arg("steps", format.bias - 1 + format.fraction_bits),
      fmt::arg("zero", one_zero ? "code == 0 ? 0 : " : ""), fmt::arg("largest", largest_code(type)));
}

std::string widening_body(DType from, const arch::Target& target) {
  if (from == Float16) return "f32 y;\nasm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(y) : \"h\"(x));\nreturn y;";
  if (from == BFloat16) return "return __uint_as_float(u32(x) << 16);";
  if (from == TFloat32) return "return __uint_as_float(x & 0xffffe000);";
  if (!has_instruction(from, target)) return decode_fp8(from);
  return fmt::format(
      "u32 pair;\nasm(\"cvt.rn.f16x2.{}x2 %0, %1;\" : \"=r\"(pair) : \"h\"(u16(x)));\n"
      "f32 y;\nasm(\"cvt.f32.f16 %0, %1;\" : \"=f\"(y) : \"h\"(u16(pair)));\nreturn y;",
      info_of(from).short_name);
}

std::string narrowing_body(DType to, const arch::Target& target) {
  const std::string_view name = info_of(to).short_name;
  if (to == TFloat32) {
    return fmt::format(
        "const u32 bits = __float_as_uint(x);\nreturn x != x ? {:#x} : (bits + 0xfff + (bits >> 13 & 1)) & "
        "0xffffe000;",
        numeric::from_double(NAN, to));
  }
  if (!is_fp8(to))
    return fmt::format("u16 y;\nasm(\"cvt.rn.{}.f32 %0, %1;\" : \"=h\"(y) : \"f\"(x));\nreturn y;", name);
  if (!has_instruction(to, target)) return encode_fp8(to);
  return fmt::format(
      "u16 pair;\nasm(\"cvt.rn.satfinite.{}x2.f32 %0, %1, %1;\" : \"=h\"(pair) : \"f\"(x));\nreturn pair;",
      name);
}

/// Rounding to odd keeps what a second rounding, to a narrower float, needs to come out as one would.
std::string round_to_odd_body(DType from) {
  const std::string_view truncate = from == Float64 ? "double" : (is_signed(from) ? "ll" : "ull");
  return fmt::format(
      "const f32 y = __{}2float_rz(x);\nreturn decltype(x)(y) == x ? y : __uint_as_float(__float_as_uint(y) "
      "| 1);",
      truncate);
}

std::string float_to_integer_body(DType from, DType to) {
  const std::string_view source = from == Float64 ? "double" : "float";
  if (bits_of(to) < 32) {
    const ir::Bounds limits = ir::bounds_of(to);
    return fmt::format("return x != x ? 0 : ::max({}, ::min({}, __{}2int_rz(x)));", limits.min, limits.max,
                       source);
  }
  return fmt::format("return x != x ? 0 : __{}2{}{}_rz(x);", source, is_signed(to) ? "" : "u",
                     bits_of(to) == 64 ? "ll" : "int");
}

}  // namespace

std::string cuda_cast(const std::string& value, DType from, DType to, const arch::Target& target,
                      Prelude& prelude) {
  const auto through = [&](const std::string& operand, DType in, DType out, const std::string& body,
                           std::string_view suffix = "") {
    const std::string result = prelude.type(out);
    const std::string given = prelude.type(in);
    return fmt::format(
        "{}({})",
        prelude.function(result, fmt::format("tw_{}_to_{}{}", given, result, suffix), given + " x", body),
        operand);
  };
  if (from == to) return value;
  if (is_narrow_float(from))
    return cuda_cast(through(value, from, Float32, widening_body(from, target)), Float32, to, target,
                     prelude);
  if (is_narrow_float(to)) {
    const bool is_exact = from == Float32 || bits_of(from) <= 16;
    const std::string single =
        is_exact ? value : through(value, from, Float32, round_to_odd_body(from), "_odd");
    return through(single, Float32, to, narrowing_body(to, target));
  }
  if (is_integer(to)) return through(value, from, to, float_to_integer_body(from, to));
  return fmt::format("{}({})", prelude.type(to), value);
}

}  // namespace tilewright::emit
