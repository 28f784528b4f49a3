// Runs a list of cases on 1024 sets of inputs, special values first, and prints a digest of each case's results.
// With an argument it prints the results themselves.
#pragma once

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

constexpr int kThreads = 1024;
constexpr int kMaxCases = 512;
constexpr int kNameBytes = 64;

struct Inputs {
  uint64_t l[3];
  double d[3];
  uint32_t r[3];
  float f[3];
  // Pairs of half, and of bfloat16.
  uint32_t h[3], b[3];
  uint32_t small[2];
};

struct Recorder {
  uint64_t* results;
  char* names;

  __device__ __attribute__((noinline)) static void copy(char* to, const char* name) {
    if (threadIdx.x + blockIdx.x > 0) return;
    while (*name != 0) *to++ = *name++;
  }

  template <class T>
  __device__ __forceinline__ void operator()(const char* name, T value) {
    uint64_t bits = 0;
    memcpy(&bits, &value, sizeof value);
    results[blockIdx.x * blockDim.x + threadIdx.x] = bits;
    copy(names, name);
    results += kThreads;
    names += kNameBytes;
  }

  // Which NaN a float32 or float64 operation gives is not promised.
  __device__ __forceinline__ void operator()(const char* name, float x) { (*this)(name, x != x ? -1 : __float_as_int(x)); }
  __device__ __forceinline__ void operator()(const char* name, double x) { (*this)(name, x != x ? -1 : __double_as_longlong(x)); }
};

inline std::vector<Inputs> make_inputs() {
  const uint32_t words[16] = {0, 1, 2, 31, 32, 33, 0x7f, 0x80, 0xffff, 0x800000, 0x7fffffff, 0x80000000, 0x80000001, 0xffff8000, 0xfffffffe, 0xffffffff};
  const uint32_t floats[16] = {0, 0x80000000, 1, 0x807fffff, 0x3f000000, 0x3f800000, 0xbf800000, 0xc0200000, 0x33000000, 0x3f801000, 0x477ff000, 0x4f000000, 0xff7fffff, 0x7f800000, 0xff800000, 0x7fc00000};
  const uint16_t halves[16] = {0, 0x8000, 1, 0x83ff, 0x3800, 0x3c00, 0xbc00, 0xc100, 0x0400, 0x3c01, 0x5f40, 0x7bff, 0xfbff, 0x7c00, 0xfc00, 0x7e00};
  uint64_t state = 1;
  const auto random = [&] { return uint32_t((state = state * 6364136223846793005 + 1442695040888963407) >> 32); };
  std::vector<Inputs> all(kThreads);
  for (int i = 0; i < kThreads; ++i) {
    Inputs& in = all[i];
    for (int k = 0; k < 3; ++k) {
      const int pick = k == 0 ? i % 16 : k == 1 ? i / 16 % 16 : random() % 16;
      const bool special = i < 256;
      const uint32_t x = random(), y = random(), z = random();
      const uint32_t spread = i < 640 ? 4 : 64;
      const uint32_t f = special ? floats[pick] : (x & 0x807fffff) | (128 - spread / 2 + y % spread) << 23;
      memcpy(&in.f[k], &f, 4);
      in.d[k] = special ? in.f[k] : in.f[k] * (1 + z / 4294967296.0);
      in.r[k] = special ? words[pick] : x;
      in.l[k] = !special ? uint64_t(y) << 32 | z : pick % 2 ? uint64_t(int32_t(words[pick])) : uint64_t(words[pick]) << 32;
      in.h[k] = special ? halves[pick] | z << 16 : i < 640 ? (z & 0x8fff8fff) | 0x30003000 : z;
      in.b[k] = f >> 16 | (y & 0x83ff0000) | 0x3c000000;
    }
    in.small[0] = random() % 70;
    in.small[1] = random() % 40;
  }
  return all;
}

inline int run_cases(void (*kernel)(const Inputs*, Recorder), bool print_values) {
  const std::vector<Inputs> inputs = make_inputs();
  Inputs* on_device;
  Recorder recorder;
  cudaMalloc(&on_device, kThreads * sizeof(Inputs));
  cudaMemcpy(on_device, inputs.data(), kThreads * sizeof(Inputs), cudaMemcpyHostToDevice);
  cudaMallocManaged(&recorder.results, kMaxCases * kThreads * sizeof(uint64_t));
  cudaMallocManaged(&recorder.names, kMaxCases * kNameBytes);
  cudaMemset(recorder.names, 0, kMaxCases * kNameBytes);
  kernel<<<kThreads / 128, 128>>>(on_device, recorder);
  if (cudaDeviceSynchronize() != cudaSuccess || cudaGetLastError() != cudaSuccess) return 1;
  for (int n = 0; recorder.names[n * kNameBytes] != 0; ++n) {
    uint64_t digest = 0;
    printf("%s:", recorder.names + n * kNameBytes);
    for (int i = 0; i < kThreads; ++i) {
      const uint64_t bits = recorder.results[n * kThreads + i];
      digest = (digest ^ digest >> 29 ^ bits) * 0x9e3779b97f4a7c15 + 1;
      if (print_values) printf(" %llx", (unsigned long long)bits);
    }
    printf(" %016llx\n", (unsigned long long)digest);
  }
  return 0;
}
