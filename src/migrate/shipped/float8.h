// e4m3 and e5m2, alone and packed.
#pragma once

#include "half.h"

using __nv_fp8_storage_t = unsigned char;
using __nv_fp8x2_storage_t = unsigned short;
using __nv_fp8x4_storage_t = unsigned;
enum __nv_saturation_t { __NV_NOSAT, __NV_SATFINITE };
enum __nv_fp8_interpretation_t { __NV_E4M3, __NV_E5M2 };

namespace tilewright::cuda {

template <class T>
constexpr uint8_t to_float8(T value, __nv_saturation_t saturation, __nv_fp8_interpretation_t format) {
  const Exact x = exact(value);
  if (format == __NV_E5M2) return encode<5, 2>(x, Round::Nearest, saturation == __NV_SATFINITE);
  // e4m3 has no infinity, and only its last code is a NaN.
  const uint64_t limit = saturation == __NV_SATFINITE ? 0x7e : 0x7f;
  const uint64_t magnitude = rounded_magnitude<4, 3>(x, Round::Nearest);
  return x.nan ? 0x7f : x.negative << 7 | (magnitude < limit ? magnitude : limit);
}

constexpr half from_float8(uint8_t x, __nv_fp8_interpretation_t format) {
  if (format == __NV_E5M2) return float(__ushort_as_half(x << 8));
  if ((x & 0x7f) == 0x7f) return CUDART_NAN_FP16;
  return float(__ushort_as_half((x & 0x80) << 8 | (x & 0x7f) << 7)) * 256;
}

}  // namespace tilewright::cuda

namespace tilewright::cuda::types {

template <__nv_fp8_interpretation_t Format>
struct Float8 {
  __nv_fp8_storage_t __x;

  Float8() = default;
  template <class T, std::enable_if_t<std::is_arithmetic_v<T>, int> = 0>
  constexpr explicit Float8(T x) : __x(to_float8(x, __NV_SATFINITE, Format)) {}
  template <int E>
  constexpr explicit Float8(Narrow<E> x) : Float8(float(x)) {}
  template <class T, std::enable_if_t<std::is_floating_point_v<T> || kIsNarrow<T>, int> = 0>
  constexpr explicit operator T() const {
    return float(from_float8(__x, Format));
  }
};

template <__nv_fp8_interpretation_t Format>
struct Float8x2 {
  __nv_fp8x2_storage_t __x;

  Float8x2() = default;
  constexpr explicit Float8x2(float2 v) : __x(Float8<Format>(v.x).__x | Float8<Format>(v.y).__x << 8) {}
  template <int E>
  constexpr explicit Float8x2(Pair<E> v) : Float8x2(float2{v.x, v.y}) {}
  constexpr explicit operator half2() const {
    return {from_float8(__x, Format), from_float8(__x >> 8, Format)};
  }
  constexpr explicit operator float2() const {
    return {from_float8(__x, Format), from_float8(__x >> 8, Format)};
  }
};

template <__nv_fp8_interpretation_t Format>
struct Float8x4 {
  __nv_fp8x4_storage_t __x;

  Float8x4() = default;
  constexpr explicit Float8x4(float4 v)
      : __x(Float8x2<Format>(float2{v.x, v.y}).__x | unsigned(Float8x2<Format>(float2{v.z, v.w}).__x) << 16) {
  }
  template <int E>
  constexpr Float8x4(Pair<E> low, Pair<E> high) : Float8x4(float4{low.x, low.y, high.x, high.y}) {}
  constexpr explicit operator float4() const {
    return {from_float8(__x, Format), from_float8(__x >> 8, Format), from_float8(__x >> 16, Format),
            from_float8(__x >> 24, Format)};
  }
};

}  // namespace tilewright::cuda::types

using __nv_fp8_e4m3 = tilewright::cuda::types::Float8<__NV_E4M3>;
using __nv_fp8_e5m2 = tilewright::cuda::types::Float8<__NV_E5M2>;
using __nv_fp8x2_e4m3 = tilewright::cuda::types::Float8x2<__NV_E4M3>;
using __nv_fp8x2_e5m2 = tilewright::cuda::types::Float8x2<__NV_E5M2>;
using __nv_fp8x4_e4m3 = tilewright::cuda::types::Float8x4<__NV_E4M3>;
using __nv_fp8x4_e5m2 = tilewright::cuda::types::Float8x4<__NV_E5M2>;

#define TW_TO_FLOAT8(one, T, two, T2, Wide)                                                                  \
  constexpr __nv_fp8_storage_t one(T x, __nv_saturation_t saturation, __nv_fp8_interpretation_t format) {    \
    return tilewright::cuda::to_float8(Wide(x), saturation, format);                                         \
  }                                                                                                          \
  constexpr __nv_fp8x2_storage_t two(T2 v, __nv_saturation_t saturation, __nv_fp8_interpretation_t format) { \
    return one(v.x, saturation, format) | one(v.y, saturation, format) << 8;                                 \
  }
TW_TO_FLOAT8(__nv_cvt_float_to_fp8, float, __nv_cvt_float2_to_fp8x2, float2, float)
TW_TO_FLOAT8(__nv_cvt_double_to_fp8, double, __nv_cvt_double2_to_fp8x2, double2, double)
TW_TO_FLOAT8(__nv_cvt_halfraw_to_fp8, half, __nv_cvt_halfraw2_to_fp8x2, half2, float)
TW_TO_FLOAT8(__nv_cvt_bfloat16raw_to_fp8, nv_bfloat16, __nv_cvt_bfloat16raw2_to_fp8x2, nv_bfloat162, float)
#undef TW_TO_FLOAT8

constexpr __half_raw __nv_cvt_fp8_to_halfraw(__nv_fp8_storage_t x, __nv_fp8_interpretation_t format) {
  return tilewright::cuda::from_float8(x, format);
}

constexpr __half2_raw __nv_cvt_fp8x2_to_halfraw2(__nv_fp8x2_storage_t x, __nv_fp8_interpretation_t format) {
  return {__nv_cvt_fp8_to_halfraw(x, format).x, __nv_cvt_fp8_to_halfraw(x >> 8, format).x};
}
