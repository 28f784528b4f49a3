// A half-precision GEMM in CUDA, with inline cp.async, ldmatrix and mma.sync. It prints the bits of its result.
//
//   nvcc -arch=sm_90 examples/mma_gemm.cu -o mma_gemm && ./mma_gemm
//
// Its migration prints what an H100 does:
//
//   tilewright migrate examples/mma_gemm.cu --to sycl -o migrated
//   cmake -S migrated -B migrated/build -DTILEWRIGHT_EXACT_MMA=ON && cmake --build migrated/build
//   migrated/build/mma_gemm
#include <cuda_fp16.h>

#include <cstdint>
#include <cstdio>
#include <cstring>
#include <vector>

constexpr int kTile = 64;  // of M, N and K
constexpr int kTileBytes = kTile * kTile * sizeof(half);
constexpr int kThreads = 128;

#define LDMATRIX_X4(r, address)                                                   \
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];" \
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])                   \
               : "r"(address))

__device__ void mma(float (&c)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
  asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
      "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
      : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// The address of a row's 16-byte chunk. The XOR spreads eight rows over the banks.
__device__ uint32_t chunk_address(uint32_t tile, int row, int chunk) {
  return (tile + row * 128 + chunk * 16) ^ (row % 8 * 16);
}

// Rows past the end of the matrix become zeros.
__device__ void load_tile(uint32_t tile, const half* matrix, int first_row, int rows, int first_k, int k) {
  for (int i = threadIdx.x; i < kTile * 8; i += kThreads) {
    const int row = first_row + i / 8;
    const half* source = matrix + min(row, rows - 1) * k + first_k + i % 8 * 8;
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(chunk_address(tile, i / 8, i % 8)),
                 "l"(source), "r"(row < rows ? 16 : 0));
  }
}

// c [m, n] = a [m, k] times the transpose of b [n, k]. Each warp owns 16 rows of a tile.
template <int kStages>
__global__ void gemm(const half* a, const half* b, float* c, int m, int n, int k) {
  extern __shared__ __align__(128) char stages[];
  const uint32_t base = __cvta_generic_to_shared(stages);
  const int lane = threadIdx.x % 32, warp = threadIdx.x / 32;
  const auto load = [&](int step) {
    const uint32_t stage = base + step % kStages * 2 * kTileBytes;
    if (step * kTile < k) {
      load_tile(stage, a, blockIdx.y * kTile, m, step * kTile, k);
      load_tile(stage + kTileBytes, b, blockIdx.x * kTile, n, step * kTile, k);
    }
    asm volatile("cp.async.commit_group;");
  };

  float sums[kTile / 8][4] = {};
  for (int step = 0; step < kStages - 1; ++step) load(step);
  for (int step = 0; step * kTile < k; ++step) {
    asm volatile("cp.async.wait_group %0;" ::"n"(kStages - 2) : "memory");
    __syncthreads();
    load(step + kStages - 1);
    const uint32_t stage = base + step % kStages * 2 * kTileBytes;
#pragma unroll
    for (int chunk = 0; chunk < 8; chunk += 2) {
      uint32_t left[4], right[4];
      LDMATRIX_X4(left, chunk_address(stage, warp * 16 + lane % 16, chunk + lane / 16));
#pragma unroll
      for (int j = 0; j < kTile / 8; j += 2) {
        LDMATRIX_X4(right, chunk_address(stage + kTileBytes, (j + lane / 16) * 8 + lane % 8, chunk + lane / 8 % 2));
        mma(sums[j], left, right[0], right[1]);
        mma(sums[j + 1], left, right[2], right[3]);
      }
    }
  }
  for (int j = 0; j < kTile / 8; ++j) {
    for (int i = 0; i < 4; ++i) {
      const int row = blockIdx.y * kTile + warp * 16 + lane / 4 + i / 2 * 8;
      const int column = blockIdx.x * kTile + j * 8 + lane % 4 * 2 + i % 2;
      if (row < m && column < n) c[row * n + column] = sums[j][i];
    }
  }
}

// Values of either sign from 1/32 to 8, so that the sums round.
std::vector<half> random_matrix(int size, uint32_t seed) {
  std::vector<half> matrix(size);
  for (half& element : matrix) {
    seed = seed * 1664525 + 1013904223;
    element = __half_raw{static_cast<unsigned short>((seed >> 16 & 0x9fff) + 0x2800)};
  }
  return matrix;
}

half* to_device(const std::vector<half>& matrix) {
  half* copy = nullptr;
  cudaMalloc(&copy, matrix.size() * sizeof(half));
  cudaMemcpy(copy, matrix.data(), matrix.size() * sizeof(half), cudaMemcpyHostToDevice);
  return copy;
}

int main() {
  constexpr int m = 100, n = 72, k = 320, kStages = 3;
  const std::vector<half> a = random_matrix(m * k, 1), b = random_matrix(n * k, 2);
  std::vector<float> c(m * n);
  float* result = nullptr;
  cudaMalloc(&result, c.size() * sizeof(float));
  cudaMemset(result, 0xff, c.size() * sizeof(float));
  const dim3 grid((n + kTile - 1) / kTile, (m + kTile - 1) / kTile);
  gemm<kStages><<<grid, kThreads, kStages * 2 * kTileBytes>>>(to_device(a), to_device(b), result, m, n, k);
  cudaMemcpy(c.data(), result, c.size() * sizeof(float), cudaMemcpyDeviceToHost);
  if (const cudaError_t error = cudaGetLastError()) return printf("%s\n", cudaGetErrorString(error)), 1;

  uint64_t digest = 0xcbf29ce484222325;
  int wrong = 0;
  for (int i = 0; i < m * n; ++i) {
    double expected = 0;
    for (int p = 0; p < k; ++p) expected += double(__half2float(a[i / n * k + p])) * __half2float(b[i % n * k + p]);
    wrong += !(fabs(c[i] - expected) < 1e-2);
    uint32_t bits = 0;
    memcpy(&bits, &c[i], sizeof bits);
    digest = (digest ^ bits) * 0x100000001b3;
    if (i % 1000 == 0) printf("c[%d][%d] = %a\n", i / n, i % n, c[i]);
  }
  printf("digest of all %d elements: %016llx\n", m * n, static_cast<unsigned long long>(digest));
  printf("elements that differ from a float64 product: %d\n", wrong);
  return wrong != 0;
}
