// The arithmetic, comparisons and mathematics of half, bfloat16 and their pairs.
#pragma once

#include "half.h"

// Each of these defines one function for both scalar types and one for both pairs. They are overloads, as in
// CUDA, so that arguments convert.
#define TW_BOTH(define, ...) define(half, half2, __VA_ARGS__) define(nv_bfloat16, nv_bfloat162, __VA_ARGS__)

#define TW_UNARY(T, T2, one, two, ...) \
  inline T one(T x) {                  \
    const float a = x;                 \
    return __VA_ARGS__;                \
  }                                    \
  inline T2 two(T2 a) { return {one(a.x), one(a.y)}; }

#define TW_BINARY(T, T2, one, two, ...) \
  inline T one(T x, T y) {              \
    const float a = x, b = y;           \
    return __VA_ARGS__;                 \
  }                                     \
  inline T2 two(T2 a, T2 b) { return {one(a.x, b.x), one(a.y, b.y)}; }

#define TW_FUSED(T, T2, one, two, ...)                  \
  inline T one(T a, T b, T c) {                         \
    const float sum = tilewright::cuda::fused(a, b, c); \
    return __VA_ARGS__;                                 \
  }                                                     \
  inline T2 two(T2 a, T2 b, T2 c) { return {one(a.x, b.x, c.x), one(a.y, b.y, c.y)}; }

#define TW_COMPARISON(T, T2, one, two, both, mask, ...)                              \
  inline bool one(T a, T b) { return __VA_ARGS__; }                                  \
  inline T2 two(T2 a, T2 b) { return {float(one(a.x, b.x)), float(one(a.y, b.y))}; } \
  inline bool both(T2 a, T2 b) { return one(a.x, b.x) && one(a.y, b.y); }            \
  inline unsigned mask(T2 a, T2 b) { return one(a.x, b.x) * 0xffffu | one(a.y, b.y) * 0xffff0000u; }

#define TW_CLASSES(T, T2, unused)                                              \
  inline bool __hisnan(T a) { return a != a; }                                 \
  inline T2 __hisnan2(T2 a) { return {float(a.x != a.x), float(a.y != a.y)}; } \
  inline int __hisinf(T a) { return sycl::isinf(float(a)) ? (float(a) < 0 ? -1 : 1) : 0; }

TW_BOTH(TW_UNARY, __hneg, __hneg2, -a)
TW_BOTH(TW_UNARY, __habs, __habs2, sycl::fabs(a))
TW_BOTH(TW_UNARY, hceil, h2ceil, sycl::ceil(a))
TW_BOTH(TW_UNARY, hfloor, h2floor, sycl::floor(a))
TW_BOTH(TW_UNARY, hrint, h2rint, sycl::rint(a))
TW_BOTH(TW_UNARY, htrunc, h2trunc, sycl::trunc(a))
TW_BOTH(TW_UNARY, hrcp, h2rcp, 1 / a)
TW_BOTH(TW_UNARY, hsqrt, h2sqrt, sycl::sqrt(a))
TW_BOTH(TW_UNARY, hrsqrt, h2rsqrt, sycl::rsqrt(a))
TW_BOTH(TW_UNARY, hexp, h2exp, sycl::exp(a))
TW_BOTH(TW_UNARY, hexp2, h2exp2, sycl::exp2(a))
TW_BOTH(TW_UNARY, hexp10, h2exp10, sycl::exp10(a))
TW_BOTH(TW_UNARY, hlog, h2log, sycl::log(a))
TW_BOTH(TW_UNARY, hlog2, h2log2, sycl::log2(a))
TW_BOTH(TW_UNARY, hlog10, h2log10, sycl::log10(a))
TW_BOTH(TW_UNARY, hsin, h2sin, sycl::sin(a))
TW_BOTH(TW_UNARY, hcos, h2cos, sycl::cos(a))
TW_BOTH(TW_UNARY, htanh, h2tanh, sycl::tanh(a))

TW_BOTH(TW_BINARY, __hadd, __hadd2, a + b)
TW_BOTH(TW_BINARY, __hsub, __hsub2, a - b)
TW_BOTH(TW_BINARY, __hmul, __hmul2, a* b)
TW_BOTH(TW_BINARY, __hdiv, __h2div, a / b)
TW_BOTH(TW_BINARY, __hadd_rn, __hadd2_rn, a + b)
TW_BOTH(TW_BINARY, __hsub_rn, __hsub2_rn, a - b)
TW_BOTH(TW_BINARY, __hmul_rn, __hmul2_rn, a* b)
TW_BOTH(TW_BINARY, __hadd_sat, __hadd2_sat, tilewright::cuda::saturate(a + b))
TW_BOTH(TW_BINARY, __hsub_sat, __hsub2_sat, tilewright::cuda::saturate(a - b))
TW_BOTH(TW_BINARY, __hmul_sat, __hmul2_sat, tilewright::cuda::saturate(a* b))
TW_BOTH(TW_BINARY, __hmin, __hmin2, tilewright::cuda::least(a, b))
TW_BOTH(TW_BINARY, __hmax, __hmax2, tilewright::cuda::greatest(a, b))
TW_BOTH(TW_BINARY, __hmin_nan, __hmin2_nan, a != a || b != b ? a + b : tilewright::cuda::least(a, b))
TW_BOTH(TW_BINARY, __hmax_nan, __hmax2_nan, a != a || b != b ? a + b : tilewright::cuda::greatest(a, b))

TW_BOTH(TW_FUSED, __hfma, __hfma2, sum)
TW_BOTH(TW_FUSED, __hfma_sat, __hfma2_sat, tilewright::cuda::saturate(sum))
TW_BOTH(TW_FUSED, __hfma_relu, __hfma2_relu, sum <= 0 ? 0 : sum)

TW_BOTH(TW_COMPARISON, __heq, __heq2, __hbeq2, __heq2_mask, a == b)
TW_BOTH(TW_COMPARISON, __hne, __hne2, __hbne2, __hne2_mask, a < b || b < a)
TW_BOTH(TW_COMPARISON, __hlt, __hlt2, __hblt2, __hlt2_mask, a < b)
TW_BOTH(TW_COMPARISON, __hle, __hle2, __hble2, __hle2_mask, a <= b)
TW_BOTH(TW_COMPARISON, __hgt, __hgt2, __hbgt2, __hgt2_mask, a > b)
TW_BOTH(TW_COMPARISON, __hge, __hge2, __hbge2, __hge2_mask, a >= b)
TW_BOTH(TW_COMPARISON, __hequ, __hequ2, __hbequ2, __hequ2_mask, !(a < b || b < a))
TW_BOTH(TW_COMPARISON, __hneu, __hneu2, __hbneu2, __hneu2_mask, a != b)
TW_BOTH(TW_COMPARISON, __hltu, __hltu2, __hbltu2, __hltu2_mask, !(a >= b))
TW_BOTH(TW_COMPARISON, __hleu, __hleu2, __hbleu2, __hleu2_mask, !(a > b))
TW_BOTH(TW_COMPARISON, __hgtu, __hgtu2, __hbgtu2, __hgtu2_mask, !(a <= b))
TW_BOTH(TW_COMPARISON, __hgeu, __hgeu2, __hbgeu2, __hgeu2_mask, !(a < b))
TW_BOTH(TW_CLASSES, )

#undef TW_BOTH
#undef TW_UNARY
#undef TW_BINARY
#undef TW_FUSED
#undef TW_COMPARISON
#undef TW_CLASSES
