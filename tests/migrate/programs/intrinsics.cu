// Every family of intrinsics that the compatibility header has.
#include <cooperative_groups.h>
#include <cooperative_groups/reduce.h>
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>
#include <mma.h>

#include "cases.cuh"

#define X(...) record(#__VA_ARGS__, (__VA_ARGS__));
#define ROUNDED(name, ...) X(name##_rn(__VA_ARGS__)) X(name##_rz(__VA_ARGS__)) X(name##_ru(__VA_ARGS__)) X(name##_rd(__VA_ARGS__))
// The hardware approximates these, so only their first digits count.
#define NEAR(call, accurate) record(#call, fabs(double(call) - (accurate)) <= 2e-3 * (1 + fabs(accurate)));

template <class T>
__device__ T as(uint32_t bits) {
  return *reinterpret_cast<T*>(&bits);
}

__device__ __forceinline__ void scalars(const Inputs& in, Recorder& record) {
  const unsigned a = in.r[0], b = in.r[1], c = in.r[2], n = in.small[0];
  const int i = a, j = b;
  const long long l = in.l[0];
  const float x = in.f[0], y = in.f[1], z = in.f[2];
  const double d = in.d[0];
  X(__popc(a)) X(__popcll(l)) X(__clz(a)) X(__clzll(l)) X(__ffs(a)) X(__ffsll(l)) X(__brev(a)) X(__brevll(l))
  X(__byte_perm(a, b, c & 0x7777)) X(__funnelshift_l(a, b, n)) X(__funnelshift_rc(a, b, n)) X(__mul24(i, j))
  X(__umul24(a, b)) X(__mulhi(i, j)) X(__umul64hi(l, in.l[1])) X(__rhadd(i, j)) X(__uhadd(a, b)) X(__sad(i, j, c))
  X(__dp4a(i, j, int(c))) X(__dp4a(a, b, c)) X(__dp2a_hi(i, j, 3)) X(__vadd4(a, b)) X(__vsubss4(a, b))
  X(__vaddus2(a, b)) X(__vsubus4(a, b)) X(__vmaxs2(a, b)) X(__vcmpgts4(a, b)) X(__vabsdiffu4(a, b))
  X(min(i, j)) X(max(i, b)) X(min(x, y)) X(max(d, double(y))) X(__saturatef(x)) X(__double2hiint(d * 0.5 < 9 ? d : 1))
  ROUNDED(__fadd, x, y) ROUNDED(__fmul, x, y) ROUNDED(__fdiv, x, y) ROUNDED(__fmaf, x, y, z) ROUNDED(__fsqrt, x)
  ROUNDED(__float2int, x) ROUNDED(__uint2float, a) ROUNDED(__double2float, d) X(__float2ull_rn(x)) X(__ll2float_ru(l))
  X(__fadd_rn(__fmul_rn(x, y), z)) X(__frsqrt_rn(x)) X(fmaf(x, y, z)) X(floorf(x)) X(sqrtf(x))
  const float t = (n + 1) / 32.0f;
  const double u = t;
  NEAR(__expf(t), exp(u)) NEAR(__logf(t), log(u)) NEAR(__log2f(t), log2(u)) NEAR(__sinf(t), sin(u))
  NEAR(__cosf(t), cos(u)) NEAR(__powf(t, 1.5f), pow(u, 1.5)) NEAR(rsqrtf(t), 1 / sqrt(u)) NEAR(exp10f(t), pow(10., u))
  NEAR(__fdividef(3, t), 3 / u) NEAR(normcdff(t), erfc(-u / sqrt(2.)) / 2) NEAR(sinpif(t), sin(u * M_PI))
  NEAR(float(hexp(half(t))), exp(u)) NEAR(float(hrsqrt(half(t))), 1 / sqrt(u)) NEAR(exp2f(t), exp2(u))
}

template <class T2>
__device__ __forceinline__ void pairs(const uint32_t* bits, Recorder& record) {
  const T2 a = as<T2>(bits[0]), b = as<T2>(bits[1]), c = as<T2>(bits[2]);
  X(__hadd2(a, b)) X(__hsub2(a, b)) X(__hmul2(a, b)) X(__hfma2(a, b, c)) X(__hfma2_relu(a, b, c)) X(__hadd2_sat(a, b))
  X(__hmin2(a, b)) X(__hmax2_nan(a, b)) X(__hneg2(a)) X(__habs2(a)) X(h2floor(a)) X(h2rint(a)) X(__hne2(a, b))
  X(__hgeu2(a, b)) X(__hblt2(a, b)) X(__hle2_mask(a, b)) X(__hisinf(a.x)) X(__hisnan2(a)) X(__high2float(a))
  X(__lowhigh2highlow(a)) X(a.x * b.y) X(a.x < b.x) X(a - b) X(a != b) X(__shfl_xor_sync(~0u, a, 5))
}

__device__ __forceinline__ void narrow_conversions(const Inputs& in, Recorder& record) {
  const float x = in.f[0], y = in.f[1];
  const half h = as<half>(in.h[0]);
  const nv_bfloat16 b = as<nv_bfloat16>(in.b[0]);
  const int i = in.r[0] >> in.small[1] % 32;
  ROUNDED(__float2half, x) ROUNDED(__float2bfloat16, x) ROUNDED(__half2int, h) ROUNDED(__int2half, i)
  X(__bfloat162uint_rz(b)) X(__int2bfloat16_rn(i)) X(__double2half(in.d[0])) X(half(i)) X(nv_bfloat16(x))
  X(__floats2half2_rn(x, y)) X(__float22bfloat162_rn(make_float2(x, y))) X(__half2float(h)) X(float(b))
  X(__nv_fp8_e4m3(x)) X(__nv_fp8_e5m2(h)) X(float(as<__nv_fp8_e4m3>(in.h[0]))) X(float(as<__nv_fp8_e5m2>(in.h[0])))
  X(__nv_cvt_float_to_fp8(x, __NV_NOSAT, __NV_E5M2)) X(__nv_fp8x4_e4m3(make_float4(x, y, 1, -2)))
  X(nvcuda::wmma::__float_to_tf32(x == x ? x : 0))
}

__device__ __forceinline__ void warps(const Inputs& in, Recorder& record) {
  const unsigned a = in.r[0], n = in.small[1], lane = threadIdx.x % warpSize;
  const unsigned group = 0xffu << lane / 8 * 8;
  X(__shfl_sync(~0u, a, n)) X(__shfl_sync(~0u, in.d[0], n, 8)) X(__shfl_up_sync(~0u, a, 3, 16))
  X(__shfl_down_sync(~0u, in.l[0], 5)) X(__shfl_xor_sync(~0u, in.f[0], 6, 4)) X(__ballot_sync(~0u, n < 9))
  X(__any_sync(~0u, n == 0)) X(__all_sync(~0u, n > 0)) X(__match_any_sync(~0u, n)) X(__reduce_add_sync(~0u, a))
  X(__reduce_max_sync(group, int(a))) X(__syncthreads_count(n < 7)) X(__syncthreads_or(a == 31))
  unsigned some = 0;
  if (lane < 16) some = __shfl_xor_sync(0xffff, a, 3) + __ballot_sync(0xffff, n < 20);
  X(some)
  unsigned first_warp = 0;
  if (threadIdx.x < warpSize) first_warp = __shfl_down_sync(~0u, a, 1) + __ballot_sync(~0u, n < 20);
  X(first_warp)
  namespace cg = cooperative_groups;
  const auto tile = cg::tiled_partition<8>(cg::this_thread_block());
  X(tile.thread_rank() + 100 * tile.meta_group_rank()) X(tile.shfl_down(a, 3)) X(tile.ballot(n < 20))
  X(cg::reduce(tile, int(a), cg::greater<int>())) X(cg::reduce(tile, float(n), cg::plus<float>()))
}

__device__ __forceinline__ void atomics(const Inputs& in, Recorder& record) {
  __shared__ struct {
    unsigned word[8];
    int least;
    float sum;
    unsigned long long wide;
    half halves[2];
    nv_bfloat162 pair;
  } s;
  if (threadIdx.x == 0) memset(&s, 0, sizeof s);
  __syncthreads();
  const unsigned a = in.r[0], n = in.small[1];
  atomicAdd(&s.word[0], a), atomicSub(&s.word[1], 3), atomicMax(&s.word[2], a), atomicXor(&s.word[3], a);
  atomicOr(&s.word[4], 1u << n % 32), atomicInc(&s.word[5], 9), atomicDec(&s.word[6], 10), atomicCAS(&s.word[7], 0, 4);
  atomicMin(&s.least, a), atomicAdd(&s.sum, n), atomicAdd(&s.wide, in.l[0]);
  atomicAdd(&s.halves[n % 2], half(float(n % 5))), atomicAdd(&s.pair, __floats2bfloat162_rn(n % 2, n % 3));
  __syncthreads();
  X(s.word[threadIdx.x % 8]) X(s.least) X(s.sum) X(s.wide) X(s.halves[n % 2]) X(s.pair)
}

template <int M, int N, class T, class Sum, class Layout>
__device__ __forceinline__ Sum wmma_product(const Inputs& in) {
  using namespace nvcuda::wmma;
  __shared__ __align__(32) T values[1024];
  __shared__ __align__(32) Sum sums[256];
  for (int i = 0; i < 8; ++i) values[i * 128 + threadIdx.x] = T(int(in.l[2] >> 4 * i & 7) - 3);
  __syncthreads();
  if (threadIdx.x < warpSize) {
    fragment<matrix_a, M, N, 16, T, row_major> a;
    fragment<matrix_b, M, N, 16, T, Layout> b;
    fragment<accumulator, M, N, 16, Sum> c;
    fill_fragment(c, Sum(2));
    load_matrix_sync(a, values, 16);
    load_matrix_sync(b, values + 512, 32);
    mma_sync(c, a, b, c);
    store_matrix_sync(sums, c, N, mem_row_major);
  }
  __syncthreads();
  return sums[2 * threadIdx.x + blockIdx.x % 2];
}

__global__ void cases(const Inputs* all, Recorder record) {
  const Inputs& in = all[blockIdx.x * blockDim.x + threadIdx.x];
  scalars(in, record);
  pairs<half2>(in.h, record);
  pairs<nv_bfloat162>(in.b, record);
  narrow_conversions(in, record);
  warps(in, record);
  atomics(in, record);
  record("wmma half", wmma_product<16, 16, half, float, nvcuda::wmma::row_major>(in));
  record("wmma 32 x 8", wmma_product<32, 8, half, half, nvcuda::wmma::col_major>(in));
  record("wmma int8", wmma_product<16, 16, signed char, int, nvcuda::wmma::col_major>(in));
}

int main(int count, char**) { return run_cases(cases, count > 1); }
