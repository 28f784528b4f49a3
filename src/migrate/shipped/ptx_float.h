// PTX's float arithmetic, comparisons and conversions. An approximation becomes the accurate function.
#pragma once

#include "integers.h"
#include "ptx_name.h"

namespace tilewright::cuda {

/// The type in which T's arithmetic is done.
template <class T>
using Wide = std::conditional_t<kIsNarrow<T>, float, T>;

/// Under .ftz, a subnormal becomes a zero of its sign.
template <class I, class T>
T flushed(T x) {
  if constexpr (I::has("ftz") && !std::is_integral_v<T> && sizeof(T) <= 4) {
    constexpr int kFraction = std::is_same_v<T, float> ? 23 : std::is_same_v<T, half> ? 10 : 7;
    const BitsOf<T> sign = bits_of(x) & BitsOf<T>(1) << (kWidth<T> - 1);
    if ((bits_of(x) ^ sign) >> kFraction == 0) return bit_cast<T>(sign);
  }
  return x;
}

/// Applies .relu and .sat.
template <class I, class T>
T limited(T x) {
  if constexpr (I::has("relu")) return Wide<T>(x) <= 0 ? T(0) : x;
  if constexpr (I::has("sat")) return saturate<Wide<T>>(x);
  return x;
}

template <class I, class W>
W float_result(W a) {
  if constexpr (I::has("abs"))
    return sycl::fabs(a);
  else if constexpr (I::has("neg"))
    return -a;
  else if constexpr (I::has("rcp"))
    return I::round() == Round::Nearest ? 1 / a : W(divide(1, a, I::round()));
  else if constexpr (I::has("sqrt"))
    return I::round() == Round::Nearest ? sycl::sqrt(a) : W(root(a, I::round()));
  else if constexpr (I::has("rsqrt"))
    return 1 / sycl::sqrt(a);
  else if constexpr (I::has("ex2"))
    return sycl::exp2(a);
  else if constexpr (I::has("lg2"))
    return sycl::log2(a);
  else if constexpr (I::has("sin"))
    return sycl::sin(a);
  else if constexpr (I::has("cos"))
    return sycl::cos(a);
  else
    return sycl::tanh(a);
}

template <class I, class W>
W float_result(W a, W b) {
  constexpr Round kRound = I::round();
  if constexpr (I::has("NaN")) {
    if (a != a || b != b) return a + b;
  }
  if constexpr (I::has("min"))
    return least(a, b);
  else if constexpr (I::has("max"))
    return greatest(a, b);
  else if constexpr (I::has("copysign"))
    return sycl::copysign(b, a);
  else if constexpr (kRound == Round::Nearest)
    return I::has("add") ? a + b : I::has("sub") ? a - b : I::has("mul") ? a * b : a / b;
  else if constexpr (I::has("add sub"))
    return add(a, I::has("add") ? b : -b, kRound);
  else
    return I::has("mul") ? multiply(a, b, kRound) : divide(a, b, kRound);
}

template <class I, class W>
W float_result(W a, W b, W c) {
  using T = typename I::First;
  if constexpr (std::is_same_v<T, float>)
    return fused(a, b, c, I::round());
  else if constexpr (std::is_same_v<T, double>)
    return sycl::fma(a, b, c);
  else if constexpr (I::has("f16 f16x2"))
    return fused(half(a), half(b), half(c));
  else
    return fused(nv_bfloat16(a), nv_bfloat16(b), nv_bfloat16(c));
}

template <class I, class T, class... Rest>
T float_instruction(T a, Rest... rest) {
  if constexpr (kIsPair<T>) {
    return {float_instruction<I>(a.x, rest.x...), float_instruction<I>(a.y, rest.y...)};
  } else {
    const T result = float_result<I>(Wide<T>(flushed<I>(a)), Wide<T>(flushed<I>(rest))...);
    return limited<I>(flushed<I>(result));
  }
}

template <class I, class T>
bool compare(T x, T y) {
  const Wide<T> a = flushed<I>(x), b = flushed<I>(y);
  if (a != a || b != b) return I::has("equ neu ltu leu gtu geu nan");
  if (a == b) return I::has("eq equ le leu ls ge geu hs num");
  return a < b ? I::has("ne neu lt ltu lo le leu ls num") : I::has("ne neu gt gtu hi ge geu hs num");
}

template <class I, class To, class From>
To convert(From source) {
  constexpr Round kRound = I::round();
  // cvt's .ftz is for float32 alone.
  Wide<From> x = source;
  if constexpr (std::is_same_v<From, float>) x = flushed<I>(x);
  if constexpr (std::is_integral_v<To> && std::is_integral_v<From>) {
    return I::has("sat") ? clamp_to<To>(x) : To(x);
  } else if constexpr (std::is_integral_v<To>) {
    return to_integer<To>(x, kRound);
  } else if constexpr (std::is_same_v<To, Tf32>) {
    return {to_tf32(limited<I>(x), kRound, I::has("satfinite"))};
  } else {
    if constexpr (I::has("rni rzi rmi rpi")) x = to_whole(x, kRound);
    if constexpr (kIsNarrow<To>)
      return limited<I>(To::from(x, kRound, I::has("satfinite")));
    else
      return limited<I>(flushed<I>(to_float<To>(x, kRound)));
  }
}

/// The first source goes to the upper half.
template <class I, class To>
To convert_pair(float high, float low) {
  if constexpr (kIsPair<To>)
    return {convert<I, decltype(To::x)>(low), convert<I, decltype(To::x)>(high)};
  else
    return To(float2{limited<I>(low), limited<I>(high)});
}

template <class I, class From, class... Rest>
auto convert_instruction(From a, Rest... rest) {
  using To = typename I::First;
  if constexpr (sizeof...(Rest) == 1) {
    return convert_pair<I, To>(a, rest...);
  } else if constexpr (I::has("e4m3x2 e5m2x2")) {
    const half2 pair = static_cast<half2>(a);
    return convert_pair<I, To>(pair.y, pair.x);
  } else {
    return convert<I, To>(a);
  }
}

}  // namespace tilewright::cuda
