// nvcuda::wmma for 16 x 16 and 32 x 8 tiles, as mma.sync instructions of 16 x 8.
#pragma once

#include "half.h"

namespace nvcuda::wmma {

struct matrix_a;
struct matrix_b;
struct accumulator;
struct row_major;
struct col_major;
enum layout_t { mem_row_major, mem_col_major };

namespace precision {
struct tf32;
}

/// `x` holds each 16 x 8 instruction's registers in turn.
template <class Use, int M, int N, int K, class T, class Layout = void>
struct fragment {
  static_assert(M % 16 == 0 && M * N == 256, "only wmma's 16 x 16 and 32 x 8 shapes have a translation");
  using element_type = std::conditional_t<std::is_same_v<T, precision::tf32>, float, T>;
  using storage_element_type = element_type;
  static constexpr int num_elements = (std::is_same_v<Use, matrix_a>   ? M * K
                                       : std::is_same_v<Use, matrix_b> ? K * N
                                                                       : M * N) /
                                      32;
  static constexpr int num_storage_elements = num_elements;

  alignas(4) element_type x[num_elements];

  /// Where this lane's element `i` is in memory. Lane 4 * g + t has row g of A and of the result, and column
  /// g of B. Along the other axis, t picks a register's worth of A or B, or two elements of the result.
  static size_t offset(int i, size_t stride, bool by_rows = std::is_same_v<Layout, row_major>) {
    constexpr int kRun = std::is_same_v<Use, accumulator> ? 2 : 4 / sizeof(element_type);
    const int g = tilewright::ptx::lane() / 4, along = tilewright::ptx::lane() % 4 * kRun + i % kRun,
              run = i / kRun;
    constexpr int kSteps = K / (4 * kRun);
    int row = run / (N / 4) * 16 + run % 2 * 8 + g, column = run / 2 % (N / 8) * 8 + along;
    if constexpr (std::is_same_v<Use, matrix_a>) {
      row = run / (2 * kSteps) * 16 + run % 2 * 8 + g, column = run / 2 % kSteps * 4 * kRun + along;
    } else if constexpr (std::is_same_v<Use, matrix_b>) {
      row = run % kSteps * 4 * kRun + along, column = run / kSteps * 8 + g;
    }
    return by_rows ? row * stride + column : column * stride + row;
  }
};

template <class Fragment>
void fill_fragment(Fragment& f, const typename Fragment::element_type& value) {
  for (auto& element : f.x) element = value;
}

template <class Fragment>
void load_matrix_sync(Fragment& f, const typename Fragment::element_type* from, unsigned stride) {
  tilewright::ptx::sync_warp();
  for (int i = 0; i < f.num_elements; ++i) f.x[i] = from[f.offset(i, stride)];
}

template <class Fragment>
void load_matrix_sync(Fragment& f, const typename Fragment::element_type* from, unsigned stride,
                      layout_t layout) {
  tilewright::ptx::sync_warp();
  for (int i = 0; i < f.num_elements; ++i) f.x[i] = from[f.offset(i, stride, layout == mem_row_major)];
}

template <class Fragment>
void store_matrix_sync(typename Fragment::element_type* to, const Fragment& f, unsigned stride,
                       layout_t layout) {
  for (int i = 0; i < f.num_elements; ++i) to[f.offset(i, stride, layout == mem_row_major)] = f.x[i];
  tilewright::ptx::sync_warp();
}

namespace detail {

template <class Input, class Sum>
struct FormOf;
#define TW_FORM(Input, Sum, name) \
  template <>                     \
  struct FormOf<Input, Sum> : std::type_identity<tilewright::ptx::name> {};
TW_FORM(half, half, m16n8k16_row_col_f16_f16_f16_f16)
TW_FORM(half, float, m16n8k16_row_col_f32_f16_f16_f32)
TW_FORM(nv_bfloat16, float, m16n8k16_row_col_f32_bf16_bf16_f32)
TW_FORM(precision::tf32, float, m16n8k8_row_col_f32_tf32_tf32_f32)
TW_FORM(signed char, int, m16n8k16_row_col_s32_s8_s8_s32)
TW_FORM(unsigned char, int, m16n8k16_row_col_s32_u8_u8_s32)
#undef TW_FORM

}  // namespace detail

template <int M, int N, int K, class Input, class Sum, class LayoutA, class LayoutB>
TILEWRIGHT_INLINE void mma_sync(fragment<accumulator, M, N, K, Sum>& d,
                                const fragment<matrix_a, M, N, K, Input, LayoutA>& a,
                                const fragment<matrix_b, M, N, K, Input, LayoutB>& b,
                                const fragment<accumulator, M, N, K, Sum>& c) {
  using Form = typename detail::FormOf<Input, Sum>::type;
  typename Form::A left[M / 16];
  typename Form::B right[N / 8];
  typename Form::D sums[2];
  static_assert(sizeof left == sizeof a.x && sizeof right == sizeof b.x && sizeof sums == sizeof d.x);
  __builtin_memcpy(left, a.x, sizeof left);
  __builtin_memcpy(right, b.x, sizeof right);
  __builtin_memcpy(sums, c.x, sizeof sums);
#pragma unroll
  for (int i = 0; i < 2; ++i)
    tilewright::ptx::mma<Form>(sums[i], left[i % (M / 16)], right[i % (N / 8)], sums[i]);
  __builtin_memcpy(static_cast<void*>(d.x), sums, sizeof sums);
}

inline float __float_to_tf32(float x) {
  using namespace tilewright::cuda;
  return bit_cast<float>(to_tf32(x, Round::NearestAway));
}

}  // namespace nvcuda::wmma
