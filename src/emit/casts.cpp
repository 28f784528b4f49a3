#include "emit/casts.h"

#include <cmath>

#include "numeric/convert.h"
#include "support/diagnostics.h"

namespace tilewright::emit {
namespace {

using enum DType;

uint64_t largest_code(DType type) { return numeric::from_double(HUGE_VAL, type); }

/// fp8 or fp4.
std::string decode_small_float(DType type) {
  const DTypeInfo& format = info_of(type);
  const int sign = 1 << (format.bits - 1);
  const std::string is_nan = format.specials == Specials::FiniteUnsignedZero
                                 ? "x == 0x80"
                                 : fmt::format("code > {:#x}", largest_code(type));
  const std::string infinity =
      format.specials == Specials::Ieee
          ? fmt::format("if (code == {:#x}) return tw_bits<f32>(sign | 0x7f800000);\n",
                        largest_code(type) + 1)
          : "";
  return fmt::format(
      "const u32 sign = u32(x & {:#x}) << {}, code = x & {:#x};\n{}"
      "if ({}) return tw_bits<f32>(0x7fffffff);\n"
      "return tw_bits<f32>(sign | code << {}) * 0x1p{}f;",
      sign, 32 - format.bits, sign - 1, infinity, is_nan, 23 - format.fraction_bits, 127 - format.bias);
}

/// Adding 2^23 rounds a subnormal's count of steps to an integer, to nearest even.
std::string encode_small_float(DType type) {
  const DTypeInfo& format = info_of(type);
  const bool one_zero = format.specials == Specials::FiniteUnsignedZero;
  const int dropped = 23 - format.fraction_bits;
  return fmt::format(
      "if (x != x) return {nan:#x};\n"
      "const u32 sign = tw_bits<u32>(x) >> {shift} & {sign:#x}, bits = tw_bits<u32>(x) & 0x7fffffff;\n"
      "const f32 size = tw_bits<f32>(bits);\n"
      "u32 code = ((bits + {half:#x} + (bits >> {dropped} & 1)) >> {dropped}) - {rebias};\n"
      "if (size < 0x1p{least_normal}f) code = tw_bits<u32>(size * 0x1p{steps}f + 0x1p23f) & 0xff;\n"
      "return {zero}sign | (code < {largest:#x} ? code : {largest:#x});",
      fmt::arg("nan", numeric::from_double(NAN, type)), fmt::arg("shift", 32 - format.bits),
      fmt::arg("sign", 1 << (format.bits - 1)), fmt::arg("half", (1 << (dropped - 1)) - 1),
      fmt::arg("dropped", dropped), fmt::arg("rebias", (127 - format.bias) << format.fraction_bits),
      fmt::arg("least_normal", 1 - format.bias), fmt::arg("steps", format.bias - 1 + format.fraction_bits),
      fmt::arg("zero", one_zero ? "code == 0 ? 0 : " : ""), fmt::arg("largest", largest_code(type)));
}

/// bf16 and tf32 are float32 with fewer fraction bits.
std::string shorten_fraction(DType type) {
  const int dropped = 23 - info_of(type).fraction_bits;
  return fmt::format(
      "const u32 bits = tw_bits<u32>(x);\nreturn x != x ? {0:#x} : (bits + {1:#x} + (bits >> {2} & 1)) >> "
      "{2} << {3};",
      numeric::from_double(NAN, type), (1 << (dropped - 1)) - 1, dropped, bits_of(type) + dropped - 32);
}

std::string portable_widening(DType from) {
  if (from == Float8E8M0)
    return "return tw_bits<f32>(x == 0xff ? 0x7fffffffu : x == 0 ? 0x400000u : u32(x) << 23);";
  if (bits_of(from) <= 8) return decode_small_float(from);
  return from == BFloat16 ? "return tw_bits<f32>(u32(x) << 16);" : "return tw_bits<f32>(x & 0xffffe000);";
}

std::string portable_narrowing(DType to) {
  if (to != Float8E8M0) return bits_of(to) <= 8 ? encode_small_float(to) : shorten_fraction(to);
  return "const u32 bits = tw_bits<u32>(x) & 0x7fffffff, code = (bits + 0x7fffff) >> 23;\n"
         "return x != x ? 0xff : bits <= 0x400000 ? 0 : code < 0xfe ? code : 0xfe;";
}

/// Rounding to odd keeps what a second rounding, to a narrower float, needs to come out as one would.
std::string round_to_odd(DType from) {
  const std::string_view exact =
      is_float(from) || bits_of(from) < 64
          ? "x"
          : "x / 0x10000000000000 == 0 || (x & 0x7ff) == 0 ? x : (x >> 11 | 1) * 0x800";
  return fmt::format(
      "const double wide = {};\nconst f32 y = wide;\nif (y == wide || y != y) return y;\n"
      "return tw_bits<f32>((tw_bits<u32>(y) - (wide < 0 ? y < wide : y > wide)) | 1);",
      exact);
}

std::string saturate(DType to, const std::string& type) {
  const int digits = bits_of(to) - (is_signed(to) ? 1 : 0);
  const std::string most = fmt::format("{}({:#x})", type, ~uint64_t{0} >> (64 - digits));
  const std::string least = is_signed(to) ? fmt::format("x <= -0x1p{}f ? ~{}", digits, most) : "x <= 0 ? 0";
  return fmt::format("return x != x ? 0 : {} : x >= 0x1p{}f ? {} : {}(x);", least, digits, most, type);
}

}  // namespace

std::string bit_cast_function(Prelude& prelude) {
  return prelude.function("To", "tw_bits", "From value",
                          "union { From from; To to; } both{value};\nreturn both.to;",
                          "class To, class From");
}

std::string low_nibble(const std::string& value, DType type, Prelude& prelude) {
  const std::string name = prelude.type(type);
  return fmt::format("{}({})",
                     prelude.function(name, "tw_as_" + name, "u32 x",
                                      is_signed(type) ? "return i32((x & 15) ^ 8) - 8;" : "return x & 15;"),
                     value);
}

std::string cast_text(const std::string& value, DType from, DType to, Dialect& dialect, Prelude& prelude) {
  const auto through = [&](const std::string& operand, DType in, DType out, const std::string& body,
                           std::string_view suffix = "") {
    if (body.find("tw_bits") != std::string::npos) bit_cast_function(prelude);
    const std::string result = prelude.type(out);
    const std::string given = prelude.type(in);
    return fmt::format(
        "{}({})",
        prelude.function(result, fmt::format("tw_{}_to_{}{}", given, result, suffix), given + " x", body),
        operand);
  };
  if (from == to) return value;
  if (is_narrow_float(from)) {
    const std::string native = dialect.widening(from);
    return cast_text(through(value, from, Float32, native.empty() ? portable_widening(from) : native),
                     Float32, to, dialect, prelude);
  }
  if (is_narrow_float(to)) {
    const bool is_exact = from == Float32 || bits_of(from) <= 16;
    const std::string single = is_exact ? value : through(value, from, Float32, round_to_odd(from), "_odd");
    std::string body = dialect.narrowing(to);
    if (body.empty()) body = portable_narrowing(to);
    return through(single, Float32, to, body);
  }
  if (is_integer(to)) return through(value, from, to, saturate(to, prelude.type(to)));
  return fmt::format("{}({})", prelude.type(to), value);
}

}  // namespace tilewright::emit
