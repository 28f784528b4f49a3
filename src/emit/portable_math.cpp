// A math library in float64, since AMD code is built without ROCm. Series are Taylor's unless they say
// otherwise, and a Pair is a number held as a sum of two, for twice the digits.
#include <algorithm>
#include <array>

#include "emit/casts.h"
#include "emit/math.h"
#include "support/diagnostics.h"

namespace tilewright::emit {
namespace {

struct Routine {
  std::string_view result;
  std::string_view name;
  std::string_view parameters;
  /// `$` stands for `__builtin_`, and `@` starts the name of an earlier routine.
  std::string_view body;
};

constexpr auto kRoutines = std::to_array<Routine>({
    {"tw_Pair", "sum", "tw_Pair a, tw_Pair b", R"(const f64 sum = a.high + b.high, part = sum - a.high;
const f64 rest = (a.high - (sum - part)) + (b.high - part) + (a.low + b.low), high = sum + rest;
return {high, rest - (high - sum)};)"},
    {"tw_Pair", "product", "tw_Pair a, tw_Pair b", R"(const f64 high = a.high * b.high;
return {high, $fma(a.high, b.low, $fma(a.low, b.high, $fma(a.high, b.high, -high)))};)"},

    {"f64", "small_expm1", "f64 x", R"(f64 series = 1;
#pragma unroll
for (int n = 14; n > 2; --n) series = $fma(series, x * (1.0 / n), 1);
return $fma(0.5 * x * x, series, x);)"},
    {"f64", "minus_octaves", "f64 x, f64 k",
     "return $fma(-k, 0x1.abc9e3b39803fp-56, $fma(-k, 0x1.62e42fefa39efp-1, x));"},
    {"f64", "pair_exp", "tw_Pair x", R"(if (!($fabs(x.high) < 750)) return x.high < 0 ? 0 : x.high * $inf();
const f64 k = $rint(x.high * 0x1.71547652b82fep0);
return $ldexp(1 + @small_expm1(@minus_octaves(x.high, k) + x.low), i32(k));)"},
    {"f64", "exp", "f64 x", "return @pair_exp({x, 0});"},
    {"f64", "exp2", "f64 x",
     "return @pair_exp(@product({x, 0}, {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56}));"},
    {"f64", "exp10", "f64 x",
     "return @pair_exp(@product({x, 0}, {0x1.26bb1bbb55516p1, -0x1.f48ad494ea3e9p-53}));"},
    {"f64", "expm1", "f64 x", R"(if (!($fabs(x) < 40)) return @exp(x) - 1;
const f64 k = $rint(x * 0x1.71547652b82fep0), scale = $ldexp(1.0, i32(k));
return x == 0 ? x : $fma(scale, @small_expm1(@minus_octaves(x, k)), scale - 1);)"},

    // With x = m 2^e and s = (m - 1) / (m + 1), log m = 2 s + 2 s^3 / 3 + ...
    {"tw_Pair", "pair_log", "f64 x", R"(i32 e = $amdgcn_frexp_exp(x);
if ($ldexp(x, -e) < 0.7071067811865476) --e;
const f64 m = $ldexp(x, -e), high = (m - 1) / (m + 1);
const tw_Pair below = @sum({m, 0}, {1, 0});
const tw_Pair s = {high, ($fma(-high, below.high, m - 1) - high * below.low) / below.high};
const tw_Pair square = @product(s, s);
f64 series = 0;
#pragma unroll
for (int n = 27; n > 3; n -= 2) series = (series + 2.0 / n) * square.high;
const tw_Pair rest = @product(@product(s, square), @sum({0x1.5555555555555p-1, 0x1.5555555555555p-55}, {series, 0}));
return @sum(@product({f64(e), 0}, {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56}), @sum({2 * s.high, 2 * s.low}, rest));)"},
    {"f64", "scaled_log", "f64 x, tw_Pair scale",
     R"(if (!(x > 0 && x < $inf())) return x == 0 ? -$inf() : x > 0 ? x : $nan("");
const tw_Pair result = @product(@pair_log(x), scale);
return result.high + result.low;)"},
    {"f64", "log", "f64 x", "return @scaled_log(x, {1, 0});"},
    {"f64", "log2", "f64 x", "return @scaled_log(x, {0x1.71547652b82fep0, 0x1.777d0ffda0d24p-56});"},
    {"f64", "log10", "f64 x", "return @scaled_log(x, {0x1.bcb7b1526e50ep-2, 0x1.95355baaafad3p-57});"},
    {"f64", "log1p", "f64 x", R"(const f64 u = 1 + x;
return u == 1 ? x : @log(u) + (u > 0 && u < 0x1p53 ? (x - (u - 1)) / u : 0);)"},
    {"f64", "pow", "f64 x, f64 y", R"(const f64 size = $fabs(x);
const bool whole = $rint(y) == y, odd = whole && $rint(y / 2) != y / 2, plain = size > 0 && size < $inf();
if (y == 0 || x == 1) return 1;
if (x != x || y != y || (plain && x < 0 && !whole)) return $nan("");
const f64 result = plain ? @pair_exp(@product({$fmin($fmax(y, -0x1p70), 0x1p70), 0}, @pair_log(size)))
    : (size == 0) == (y < 0) ? $inf() : 0;
return odd ? $copysign(result, x) : result;)"},

    // A large x times 2 / pi, modulo 4, needs only 192 of that constant's bits, chosen by x's exponent.
    {"tw_Pair", "far_remainder", "f64 x, u32& quarters", R"(using u128 = unsigned __int128;
static constexpr u64 digits[] = {0, 0xa2f9836e4e441529, 0xfc2757d1f534ddc0, 0xdb6295993c439041, 0xfe5163abdebbc561,
    0xb7246e3a424dd2e0, 0x06492eea09d1921c, 0xfe1deb1cb129a73e, 0xe88235f52ebb4484, 0xe99c7026b45f7e41,
    0x3991d639835339f4, 0x9c845f8bbdf9283b, 0x1ff897ffde05980f, 0xef2f118b5a0a6d1f, 0x6d367ecf27cb09b7,
    0x4f463f669e5fea2d, 0x7527bac7ebe5f17b, 0x3d0739f78a5292ea, 0x6bfb5fb11f8d5d08, 0x56033046fc7b6bab};
const u64 bits = tw_bits<u64>(x), whole = (bits << 12 >> 12) | 1ull << 52;
const u32 first = u32(bits >> 52) - 1013, shift = first % 64;
u128 turns = 0;
for (int i = 0; i < 3; ++i) {
  const u64* const at = digits + first / 64 + i;
  const u128 part = u128(whole) * (at[0] << shift | at[1] >> 1 >> (63 - shift));
  turns += i == 0 ? part << 64 : i == 1 ? part : part >> 64;
}
quarters = u32(turns >> 125) + 1 >> 1;
const __int128 rest = turns << 2;
const tw_Pair fraction = @sum({f64((long long)(rest >> 85)) * 0x1p-43, 0},
    {f64(u64(rest >> 42) << 21 >> 21) * 0x1p-86, f64(u64(rest) << 22 >> 22) * 0x1p-128});
return @product(fraction, {0x1.921fb54442d18p0, 0x1.1a62633145c07p-54});)"},
    // The sine and the cosine.
    {"tw_Pair", "turn", "f64 x", R"(const f64 size = $fabs(x);
if (!(size < $inf())) return {x - x, x - x};
u32 quarters;
tw_Pair r;
if (size < 0x1p30) {
  const f64 k = $rint(size * 0.6366197723675814);
  quarters = u32(k);
  r = @sum({$fma(-k, 0x1.921fb54442d18p0, size), 0}, @product({-k, 0}, {0x1.1a62633145c07p-54, -0x1.f1976b7ed8fbcp-110}));
} else {
  r = @far_remainder(size, quarters);
}
const f64 square = r.high * r.high;
f64 odd = 1, even = 1;
#pragma unroll
for (int n = 18; n > 2; n -= 2) {
  odd = $fma(odd, square * (-1.0 / (n * (n + 1))), 1);
  even = $fma(even, square * (-1.0 / (n * (n - 1))), 1);
}
const f64 s = r.high + $fma(r.high * square * (-1.0 / 6), odd, r.low), c = 1 - $fma(0.5 * square, even, r.high * r.low);
const f64 sine = (quarters & 1 ? c : s) * (quarters & 2 ? -1 : 1);
return {sine * $copysign(1.0, x), (quarters & 1 ? s : c) * (quarters + 1 & 2 ? -1 : 1)};)"},
    {"f64", "sin", "f64 x", "return @turn(x).high;"},
    {"f64", "cos", "f64 x", "return @turn(x).low;"},
    {"f64", "tan", "f64 x", "const tw_Pair both = @turn(x);\nreturn both.high / both.low;"},

    // The angle is a number of eighths of a turn, plus or minus the arctangent of a t below tan(pi / 8).
    {"f64", "atan2", "f64 x, f64 y", R"(if (x != x || y != y) return x + y;
f64 less = $fmin($fabs(x), $fabs(y)), more = $fmax($fabs(x), $fabs(y));
if (less == $inf()) less = more = 1;
const bool wide = less > 0.41421356 * more;
if (wide && more > 1) less /= 2, more /= 2;
f64 t = wide ? (less - more) / (less + more) : more == 0 ? 0 : less / more, eighths = wide;
if ($fabs(x) > $fabs(y)) t = -t, eighths = 2 - eighths;
if ($copysign(1.0, y) < 0) t = -t, eighths = 4 - eighths;
f64 series = 0;
#pragma unroll
for (int n = 43; n > 1; n -= 2) series = (series + 1.0 / n) * -(t * t);
return $copysign($fma(eighths, 0x1.921fb54442d18p-1, t + $fma(t, series, eighths * 0x1.1a62633145c07p-55)), x);)"},
    {"f64", "atan", "f64 x", "return @atan2(x, 1);"},
    {"f64", "asin", "f64 x", "return @atan2(x, $sqrt($fma(-x, x, 1)));"},
    {"f64", "acos", "f64 x", "return @atan2($sqrt($fma(-x, x, 1)), x);"},

    {"f64", "cosh", "f64 x", R"(const f64 size = $fabs(x), e = @exp(size > 700 ? size / 2 : size);
return size > 700 ? e / 2 * e : e / 2 + 0.5 / e;)"},
    {"f64", "sinh", "f64 x", R"(if ($fabs(x) > 30) return $copysign(@cosh(x), x);
const f64 t = @expm1($fabs(x));
return $copysign($fabs(x) < 0x1p-30 ? x : (t + t / (t + 1)) / 2, x);)"},
    {"f64", "tanh", "f64 x", R"(const f64 t = @expm1($fabs(x) > 20 ? 40 : 2 * $fabs(x));
return $copysign(t / (t + 2), x);)"},
    {"f64", "asinh", "f64 x", R"(const f64 size = $fabs(x);
return $copysign(size > 0x1p28 ? @log(size) + 0x1.62e42fefa39efp-1
    : @log1p(size + x * x / (1 + $sqrt($fma(x, x, 1)))), x);)"},
    {"f64", "acosh", "f64 x", R"(if (x < 1) return $nan("");
return x > 0x1p28 ? @log(x) + 0x1.62e42fefa39efp-1 : @log1p(x - 1 + $sqrt($fma(x, x, -1)));)"},
    {"f64", "atanh", "f64 x",
     "return $copysign($fabs(x) > 1 ? $nan(\"\") : @log1p(2 * $fabs(x) / (1 - $fabs(x))) / 2, x);"},

    // From 1 to 6, `fit` is Chebyshev's for erfc(x) exp(x^2), in t = (x - 3) / (x + 3).
    {"f64", "erf", "f64 x", R"(const f64 size = $fabs(x);
f64 series = 0;
if (size < 1) {
#pragma unroll
  for (int n = 18; n > 0; --n) series = (series + 1.0 / (2 * n + 1)) * (x * x * (-1.0 / n));
  return $fma(x, $fma(series, 1.1283791670955126, 0x1.06eba8214db69p-3), x);
}
if (size > 6) return $copysign(1.0, x);
constexpr f64 fit[] = {1.2801900862962662e-06, 2.023603179641757e-06, -8.008021319412685e-06,
    -1.284889451252353e-05, 6.406182073530546e-05, 4.525472635483354e-05, -0.0005970623517093284,
    0.0007077464443901538, 0.004269136347508256, -0.024392499318273194, 0.07166583719774874,
    -0.15011593650078744, 0.24560380171233195, -0.32623356004303716, 0.17900115118138996};
#pragma unroll
for (const f64 c : fit) series = $fma(series, (size - 3) / (size + 3), c);
return $copysign($fma(-series, @pair_exp(@product({-x, 0}, {x, 0})), 1), x);)"},

    {"f64", "hypot", "f64 x, f64 y", R"(const f64 more = $fmax($fabs(x), $fabs(y));
const i32 e = $amdgcn_frexp_exp(more);
x = $ldexp(x, -e), y = $ldexp(y, -e);
return more == $inf() ? more : $ldexp($sqrt($fma(x, x, y * y)), e);)"},
    // Each turn takes up to 50 bits off the quotient, exactly.
    {"f64", "fmod", "f64 x, f64 y", R"(f64 rest = $fabs(x);
const f64 size = $fabs(y);
if (!(rest < $inf() && size > 0)) return $nan("");
while (rest >= size) {
  const i32 gap = $amdgcn_frexp_exp(rest) - $amdgcn_frexp_exp(size);
  const f64 step = $ldexp(size, gap > 50 ? gap - 50 : 0);
  rest = $fma(-$trunc(rest / step), step, rest);
  if (rest < 0) rest += step;
}
return $copysign(rest, x);)"},
});

const Routine& find(std::string_view name) {
  const auto* found = std::ranges::find(kRoutines, name, &Routine::name);
  ensure(found != kRoutines.end(), fmt::format("the math function {} has no spelling", name));
  return *found;
}

std::string define(const Routine& routine, Prelude& prelude) {
  std::string body;
  for (std::string_view rest = routine.body; !rest.empty();) {
    const size_t length = rest.front() == '@' ? rest.find('(') : 1;
    if (rest.front() == '@') {
      body += define(find(rest.substr(1, length - 1)), prelude);
    } else {
      body += rest.front() == '$' ? "__builtin_" : rest.substr(0, 1);
    }
    rest.remove_prefix(length);
  }
  return prelude.function(routine.result, fmt::format("tw_{}", routine.name), routine.parameters, body);
}

}  // namespace

std::string portable_function(std::string_view name, DType type, Prelude& prelude) {
  prelude.type(DType::Float64);
  bit_cast_function(prelude);
  prelude.define("tw_Pair", "struct tw_Pair { f64 high, low; };");
  const Routine& routine = find(name);
  const std::string wide = define(routine, prelude);
  const bool is_binary = routine.parameters.ends_with('y');
  // A copy for each of a thread's elements would take seconds to compile.
  const std::string function = fmt::format("tw_{}_{}", name, prelude.type(type));
  return prelude.define(
      function,
      fmt::format("static __attribute__((device, noinline)) {0} {1}({0} x{2}) {{ return {3}(x{4}); }}",
                  prelude.type(type), function, is_binary ? ", " + prelude.type(type) + " y" : "", wide,
                  is_binary ? ", y" : ""));
}

}  // namespace tilewright::emit
