// Kernels, launches, shared memory, device variables and the runtime. Each check prints its name and whether
// it held, which a loop on the host decides.
#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <vector>

#include "mirror.cuh"

#define CHECK(name, ...) printf("%s: %s\n", name, (__VA_ARGS__) ? "ok" : "WRONG")

template <class T>
T* managed(int count) {
  T* data;
  cudaMallocManaged(&data, count * sizeof(T));
  cudaMemset(data, 0, count * sizeof(T));
  return data;
}

template <class Holds>
bool for_all(int count, Holds holds) {
  bool all = cudaDeviceSynchronize() == cudaSuccess && cudaGetLastError() == cudaSuccess;
  for (int i = 0; i < count; ++i) all &= holds(i);
  return all;
}

// ---- mma.sync, with C apart from D and with C as D ----

#define MMA_F16(d, a, b, c)                                                                            \
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "       \
      "{%10,%11,%12,%13};"                                                                             \
      : "=f"(d[0]), "=f"(d[1]), "=f"(d[2]), "=f"(d[3])                                                 \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "f"(c[0]), "f"(c[1]), "f"(c[2]), "f"(c[3]))

__device__ void mma(float* d, const uint32_t* a, const uint32_t* b, const float* c) { MMA_F16(d, a, b, c); }

__device__ void mma(int* d, const uint32_t* a, const uint32_t* b, const int* c) {
  asm("mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%7,%8,%9,%10};"
      : "=r"(d[0]), "=r"(d[1]), "=r"(d[2]), "=r"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(b[0]), "r"(c[0]), "r"(c[1]), "r"(c[2]), "r"(c[3]));
}

// `out` gets D, then C as the instruction left it, then D of the instruction whose C is its D.
template <class T, class Sum>
__global__ void product(const T* a, const T* b, const Sum* c, Sum* out) {
  constexpr int kRun = 4 / sizeof(T);
  const int group = threadIdx.x / 4, member = threadIdx.x % 4;
  const auto word = [=](const T* matrix, int row, int part) {
    return *reinterpret_cast<const uint32_t*>(matrix + row * 16 + (part * 4 + member) * kRun);
  };
  const auto at = [=](int i) { return (group + i / 2 * 8) * 8 + member * 2 + i % 2; };
  uint32_t left[4], right[2];
  for (int i = 0; i < 8 / kRun; ++i) left[i] = word(a, group + i % 2 * 8, i / 2);
  for (int i = 0; i < 4 / kRun; ++i) right[i] = word(b, group, i);
  Sum addend[4], separate[4];
  for (int i = 0; i < 4; ++i) addend[i] = c[at(i)];
  mma(separate, left, right, addend);
  for (int i = 0; i < 4; ++i) out[at(i)] = separate[i], out[128 + at(i)] = addend[i];
  mma(addend, left, right, addend);
  for (int i = 0; i < 4; ++i) out[256 + at(i)] = addend[i];
}

template <class T, class Sum>
bool product_is_right(bool ones) {
  T *a = managed<T>(256), *b = managed<T>(128);
  Sum *c = managed<Sum>(128), *out = managed<Sum>(384);
  cudaDeviceSynchronize();
  uint32_t seed = 5;
  const auto value = [&](int constant) { return ones ? constant : int((seed = seed * 1664525 + 1) >> 24) - 128; };
  for (int i = 0; i < 256; ++i) a[i] = T(float(value(1)));
  for (int i = 0; i < 128; ++i) b[i] = T(float(value(1))), c[i] = value(2);
  product<<<1, 32>>>(a, b, c, out);
  return for_all(128, [&](int i) {
    Sum sum = c[i];
    for (int k = 0; k < 16; ++k) sum += float(a[i / 8 * 16 + k]) * float(b[i % 8 * 16 + k]);
    return out[i] == sum && out[128 + i] == c[i] && out[256 + i] == sum && (!ones || sum == 18);
  });
}

// ---- Launches ----

#define KERNEL __global__ void
#define LAUNCH(name, blocks, ...) kernels::name##_blocks<<<blocks, 3>>>(__VA_ARGS__)

namespace kernels {
KERNEL count_blocks(int* count, int step = 1);
KERNEL count_blocks(int* count, int step) {
  if (threadIdx.x > 0) return;
  atomicAdd(count, step);
}
}  // namespace kernels

// Only the device sees `unused`, and before the others.
static __global__ void __launch_bounds__(256) indices(unsigned* out, char unused, unsigned scale) {
#ifdef __CUDA_ARCH__
  scale += unused;
#endif
  const unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
  out += ((blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x) * 96;
  out[thread] = scale * __shfl_xor_sync(~0u, thread, 17) + blockIdx.y;
}

void check_launches() {
  int* count = managed<int>(1);
  const std::vector<int> items(7);
  kernels::count_blocks<<<dim3(items.size(), 2), dim3(4)>>>(count);
  CHECK("a method call in dim3", for_all(1, [&](int) { return *count == 14; }));

  void (*table[])(int*, int) = {nullptr, kernels::count_blocks};
  if (items.size() > 1) (*table[1])<<<8 >> 1, 1, 0, 0>>>(count, 100);
  LAUNCH(count, 2, count, 1000);
  int step = 10000;
  void* arguments[] = {&count, &step};
  cudaLaunchKernel(kernels::count_blocks, 3, 1, arguments);
  CHECK("pointers and macros", for_all(1, [&](int) { return *count == 32414; }));

  kernels::count_blocks<<<1, 2048>>>(count);
  CHECK("a block that is too large", cudaGetLastError() != cudaSuccess && for_all(1, [&](int) { return *count == 32414; }));

  unsigned* out = managed<unsigned>(24 * 96);
  const dim3 gridDim(2, 3, 4), blockDim(6, 4, 4);
  indices<<<gridDim, blockDim>>>(out, 2, 3);
  CHECK("warps of a 3-D block", for_all(24 * 96, [&](int i) { return out[i] == 5 * (i % 96 ^ 17) + i / 96 / 2 % 3; }));
}

// ---- Shared memory and device variables ----

extern __shared__ int outside[];
__shared__ int flag;
__constant__ float weights[3];
__constant__ int primes[] = {2, 3, 5, 7};
__device__ const int kOffsets[2] = {10, 20};
__device__ unsigned visits;

template <int N>
__device__ int* scratch() {
  __shared__ int values[64];
  return values;
}

__global__ void share(float* out) {
  extern __shared__ int inside[];
  __shared__ volatile short first[64], second[64];
  const int t = threadIdx.x;
  const auto put = [=](int i) {
    first[i] = i;
    second[i] = 2 * i;
  };
  put(t);
  inside[t] = 3 * t, scratch<1>()[t] = 5 * t, scratch<2>()[t] = 7 * t;
  if (t == 0) flag = blockIdx.x;
  __syncthreads();
  const int u = 63 - t;
  const int sum = first[u] + second[u] + outside[u] + scratch<1>()[u] + scratch<2>()[u];
  out[blockIdx.x * 64 + t] = sum + flag * weights[t % 3] + primes[t % 4] + kOffsets[t % 2];
  atomicAdd(&visits, 1);
  if (t == 5 && blockIdx.x == 1) printf("printf: %s %d %.2f\n", "thread", t, weights[0]);
}

void check_memory() {
  const float host_weights[] = {0.5f, 1.5f, -4};
  const int host_primes[] = {2, 3, 5, 7};
  cudaMemcpyToSymbol(weights, host_weights, sizeof(weights));
  float* out = managed<float>(192);
  share<<<3, 64, 64 * sizeof(int)>>>(out);
  CHECK("shared and constant memory", for_all(192, [&](int i) {
          const int t = i % 64;
          return out[i] == 18 * (63 - t) + i / 64 * host_weights[t % 3] + host_primes[t % 4] + 10 + t % 2 * 10;
        }));
  unsigned seen = 0;
  cudaMemcpyFromSymbol(&seen, visits, sizeof seen);
  CHECK("a device variable", seen == 192);
}

static __global__ void fill(int* out) { out[threadIdx.x] = mirrored(threadIdx.x); }

void check_two_files() {
  int* out = managed<int>(80);
  fill<<<1, 40, 40 * sizeof(int)>>>(out);
  fill_from_other_file(out + 40);
  CHECK("two files", for_all(80, [&](int i) { return out[i] == (39 - i % 40) * (i < 40 ? 1 : 3); }));
}

__global__ void leave_early(int* out, int first, int last) {
  if (threadIdx.x < first || threadIdx.x > last) return;
  out[threadIdx.x] = mirrored(1);
}

// SYCL has no such thing, so the migration must fail aloud where CUDA succeeds.
void check_early_exits() {
#ifdef SYCL_LANGUAGE_VERSION
  const cudaError_t expected = cudaErrorLaunchFailure;
#else
  const cudaError_t expected = cudaSuccess;
#endif
  int* out = managed<int>(128);
  const auto outcome = [&](int first, int last) {
    leave_early<<<1, 128, 128 * sizeof(int)>>>(out, first, last);
    cudaDeviceSynchronize();
    return cudaGetLastError();
  };
  CHECK("a return before a barrier", outcome(0, 63) == expected && outcome(0, 125) == expected && outcome(40, 127) == expected && outcome(0, 127) == cudaSuccess && outcome(128, 128) == cudaSuccess);
}

void check_streams() {
  cudaStream_t one, two;
  cudaEvent_t start, done;
  cudaStreamCreate(&one), cudaStreamCreateWithFlags(&two, cudaStreamNonBlocking);
  cudaEventCreate(&start), cudaEventCreate(&done);
  int *count, *host;
  cudaMalloc(&count, 4), cudaMallocHost(&host, 4);
  cudaEventRecord(start, one);
  cudaMemsetAsync(count, 1, 4, one);
  kernels::count_blocks<<<5, 1, 0, one>>>(count);
  cudaEventRecord(done, one);
  cudaStreamWaitEvent(two, done);
  cudaMemcpyAsync(host, count, 4, cudaMemcpyDeviceToHost, two);
  cudaStreamSynchronize(two);
  float milliseconds = -1;
  cudaEventElapsedTime(&milliseconds, start, done);
  CHECK("streams and events", *host == 0x01010106 && milliseconds >= 0 && cudaFree(count) == cudaSuccess);
  cudaDeviceProp properties;
  int warp = 0;
  cudaGetDeviceProperties(&properties, 0), cudaDeviceGetAttribute(&warp, cudaDevAttrWarpSize, 0);
  CHECK("the device", warp == 32 && properties.major >= 8 && properties.sharedMemPerBlock >= 49152);
  CHECK("too much memory", cudaMalloc(&count, size_t(1) << 50) == cudaErrorMemoryAllocation);
}

// No kernel calls this, so it does not stop the build.
__device__ inline void never_used() { asm volatile("barrier.cluster.arrive;"); }

int main() {
  CHECK("f16 mma of ones", product_is_right<half, float>(true));
  CHECK("f16 mma", product_is_right<half, float>(false));
  CHECK("s8 mma of ones", product_is_right<int8_t, int>(true));
  CHECK("s8 mma", product_is_right<int8_t, int>(false));
  check_launches();
  check_memory();
  check_two_files();
  check_early_exits();
  check_streams();
}
