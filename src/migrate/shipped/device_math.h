// The float intrinsics, and what CUDA adds to <math.h>. A fast approximation becomes the accurate function.
#pragma once

#include "rounding.h"

TW_ROUNDED(__fadd, (float a, float b), add(a, b, round))
TW_ROUNDED(__fsub, (float a, float b), subtract(a, b, round))
TW_ROUNDED(__fmul, (float a, float b), multiply(a, b, round))
TW_ROUNDED(__fdiv, (float a, float b), divide(a, b, round))
TW_ROUNDED(__fmaf, (float a, float b, float c), fused(a, b, c, round))
TW_ROUNDED(__fmaf_ieee, (float a, float b, float c), fused(a, b, c, round))
TW_ROUNDED(__frcp, (float a), divide(1, a, round))
TW_ROUNDED(__fsqrt, (float a), root(a, round))
inline float __frsqrt_rn(float a) { return 1 / sycl::sqrt(double(a)); }
inline float __fdividef(float a, float b) { return a / b; }
inline float fdividef(float a, float b) { return a / b; }
inline float __saturatef(float a) { return tilewright::cuda::saturate(a); }

inline double __dadd_rn(double a, double b) { return a + b; }
inline double __dsub_rn(double a, double b) { return a - b; }
inline double __dmul_rn(double a, double b) { return a * b; }
inline double __ddiv_rn(double a, double b) { return a / b; }
inline double __drcp_rn(double a) { return 1 / a; }
inline double __dsqrt_rn(double a) { return sycl::sqrt(a); }
inline double __fma_rn(double a, double b, double c) { return sycl::fma(a, b, c); }

#define TW_CONVERSIONS(Float, Integer, to, from)           \
  TW_ROUNDED(to, (Float x), to_integer<Integer>(x, round)) \
  TW_ROUNDED(from, (Integer x), to_float<Float>(x, round))
TW_CONVERSIONS(float, int, __float2int, __int2float)
TW_CONVERSIONS(float, unsigned, __float2uint, __uint2float)
TW_CONVERSIONS(float, long long, __float2ll, __ll2float)
TW_CONVERSIONS(float, unsigned long long, __float2ull, __ull2float)
TW_CONVERSIONS(double, int, __double2int, __int2double)
TW_CONVERSIONS(double, unsigned, __double2uint, __uint2double)
TW_CONVERSIONS(double, long long, __double2ll, __ll2double)
TW_CONVERSIONS(double, unsigned long long, __double2ull, __ull2double)
#undef TW_CONVERSIONS
TW_ROUNDED(__double2float, (double x), to_float<float>(x, round))

constexpr int __float_as_int(float x) { return std::bit_cast<int>(x); }
constexpr unsigned __float_as_uint(float x) { return std::bit_cast<unsigned>(x); }
constexpr float __int_as_float(int x) { return std::bit_cast<float>(x); }
constexpr float __uint_as_float(unsigned x) { return std::bit_cast<float>(x); }
constexpr long long __double_as_longlong(double x) { return std::bit_cast<long long>(x); }
constexpr double __longlong_as_double(long long x) { return std::bit_cast<double>(x); }
constexpr int __double2hiint(double x) { return int(__double_as_longlong(x) >> 32); }
constexpr int __double2loint(double x) { return int(__double_as_longlong(x)); }
constexpr double __hiloint2double(int high, int low) {
  return std::bit_cast<double>(uint64_t(high) << 32 | unsigned(low));
}

// As templates these give way to the overloads of std, and to a program's own.
template <class A, class B, class T = decltype(+A() + +B()),
          std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
constexpr T min(A a, B b) {
  if constexpr (std::is_floating_point_v<T>) return tilewright::cuda::least<T>(a, b);
  return T(b) < T(a) ? T(b) : T(a);
}

template <class A, class B, class T = decltype(+A() + +B()),
          std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
constexpr T max(A a, B b) {
  if constexpr (std::is_floating_point_v<T>) return tilewright::cuda::greatest<T>(a, b);
  return T(a) < T(b) ? T(b) : T(a);
}

// Some C libraries declare these names, for the host only. Renaming them avoids both a clash and that.
#define TW_FUNCTION(name, ...)                               \
  inline float tw_##name##f(float x) { return __VA_ARGS__; } \
  inline float tw_##name(float x) { return __VA_ARGS__; }    \
  inline double tw_##name(double x) { return __VA_ARGS__; }
TW_FUNCTION(rsqrt, sycl::rsqrt(x))
TW_FUNCTION(rcbrt, 1 / sycl::cbrt(x))
TW_FUNCTION(exp10, sycl::exp10(x))
TW_FUNCTION(sinpi, sycl::sinpi(x))
TW_FUNCTION(cospi, sycl::cospi(x))
TW_FUNCTION(normcdf, sycl::erfc(x* decltype(x)(-0.70710678118654752440)) / 2)
#undef TW_FUNCTION
inline float tw_expf(float x) { return sycl::exp(x); }
inline float tw_exp2f(float x) { return sycl::exp2(x); }
inline float tw_logf(float x) { return sycl::log(x); }
inline float tw_log2f(float x) { return sycl::log2(x); }
inline float tw_log10f(float x) { return sycl::log10(x); }
inline float tw_sinf(float x) { return sycl::sin(x); }
inline float tw_cosf(float x) { return sycl::cos(x); }
inline float tw_tanf(float x) { return sycl::tan(x); }
inline float tw_tanhf(float x) { return sycl::tanh(x); }
inline float tw_powf(float x, float y) { return sycl::pow(x, y); }

template <class Float>
void tw_sincos(std::type_identity_t<Float> x, Float* sine, Float* cosine) {
  *sine = sycl::sin(x);
  *cosine = sycl::cos(x);
}

#define rsqrt tw_rsqrt
#define rsqrtf tw_rsqrtf
#define rcbrt tw_rcbrt
#define rcbrtf tw_rcbrtf
#define exp10 tw_exp10
#define exp10f tw_exp10f
#define sinpi tw_sinpi
#define sinpif tw_sinpif
#define cospi tw_cospi
#define cospif tw_cospif
#define normcdf tw_normcdf
#define normcdff tw_normcdff
#define sincos tw_sincos
#define sincosf tw_sincos
#define __sincosf tw_sincos
#define __expf tw_expf
#define __exp2f tw_exp2f
#define __exp10f tw_exp10f
#define __logf tw_logf
#define __log2f tw_log2f
#define __log10f tw_log10f
#define __sinf tw_sinf
#define __cosf tw_cosf
#define __tanf tw_tanf
#define __tanhf tw_tanhf
#define __powf tw_powf

#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN_F __int_as_float(0x7fffffff)
#define CUDART_MAX_NORMAL_F __FLT_MAX__
#define CUDART_PI_F 3.141592654f
#define CUDART_L2E_F 1.442695041f
#define CUDART_LN2_F 0.693147181f
#define CUDART_INF __builtin_inf()
#define CUDART_NAN __builtin_nan("")
#define CUDART_PI 3.1415926535897931
