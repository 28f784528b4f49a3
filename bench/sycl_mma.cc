// An f16 GEMM on emulated mma.sync.m16n8k16: the header's two modes against sub-group shuffles.
// sycl_mma.py builds and runs it.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <random>
#include <vector>

#include "tilewright_ptx.h"

namespace ptx = tilewright::ptx;

template <ptx::Mode kMode>
struct Header {
  static TILEWRIGHT_INLINE void mma(float (&d)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
    ptx::mma<ptx::m16n8k16_row_col_f32_f16_f16_f32, kMode>(d, a, b, d);
  }
};

/// The baseline. Each work-item gathers its two rows of A and its two columns of B with 32 shuffles: 8 from
/// each of the four lanes that hold a quarter of K.
struct Shuffles {
  static TILEWRIGHT_INLINE float half(uint32_t pair, int which) {
    return sycl::bit_cast<sycl::half>(uint16_t(pair >> 16 * which));
  }

  static TILEWRIGHT_INLINE void mma(float (&d)[4], const uint32_t (&a)[4], const uint32_t (&b)[2]) {
    const sycl::sub_group warp = sycl::ext::oneapi::this_work_item::get_sub_group();
    const unsigned lane = warp.get_local_linear_id();
#pragma unroll
    for (unsigned quarter = 0; quarter < 4; ++quarter) {
      uint32_t rows[4], columns[4];
#pragma unroll
      for (unsigned i = 0; i < 4; ++i) {
        rows[i] = sycl::select_from_group(warp, a[i], lane / 4 * 4 + quarter);
        columns[i] = sycl::select_from_group(warp, b[i / 2], lane % 4 * 8 + i % 2 * 4 + quarter);
      }
#pragma unroll
      for (int slot = 0; slot < 4; ++slot) {
#pragma unroll
        for (int k = 0; k < 4; ++k) {
          d[slot] = sycl::fma(half(rows[k / 2 * 2 + slot / 2], k % 2),
                              half(columns[k / 2 * 2 + slot % 2], k % 2), d[slot]);
        }
      }
    }
  }
};

/// C = A B^T, all square. A and B are pairs of halves.
struct Problem {
  unsigned size;
  const uint32_t* a;
  const uint32_t* b;
  float* c;
};

/// Each warp makes one 16 x 8 tile.
template <class Method>
void multiply(sycl::queue& queue, Problem p) {
  const sycl::nd_range<2> range({p.size / 16, p.size / 8 * 32}, {1, 128});
  queue
      .parallel_for(range,
                    [=](sycl::nd_item<2> item) [[sycl::reqd_sub_group_size(32)]] {
                      const unsigned lane = item.get_local_id(1) % 32, pairs = p.size / 2;
                      const unsigned row = item.get_global_id(0) * 16 + lane / 4,
                                     column = item.get_global_id(1) / 32 * 8;
                      float d[4] = {};
                      for (unsigned k = 0; k < pairs; k += 8) {
                        const uint32_t* a = p.a + row * pairs + k + lane % 4;
                        const uint32_t* b = p.b + (column + lane / 4) * pairs + k + lane % 4;
                        Method::mma(d, {a[0], a[8 * pairs], a[4], a[8 * pairs + 4]}, {b[0], b[4]});
                      }
                      for (unsigned slot = 0; slot < 4; ++slot)
                        p.c[(row + slot / 2 * 8) * p.size + column + lane % 4 * 2 + slot % 2] = d[slot];
                    })
      .wait_and_throw();
}

/// The median of five runs, after one that compiles.
template <class Method>
double milliseconds(sycl::queue& queue, Problem p, const std::vector<float>& expected) {
  std::vector<double> times;
  for (int run = 0; run < 6; ++run) {
    std::fill_n(p.c, expected.size(), -1e30f);
    const auto start = std::chrono::steady_clock::now();
    multiply<Method>(queue, p);
    times.push_back(
        std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    if (std::equal(expected.begin(), expected.end(), p.c)) continue;
    std::puts("wrong result");
    std::exit(1);
  }
  std::sort(times.begin() + 1, times.end());
  return times[3];
}

int main(int, char** arguments) {
  const unsigned size = std::atoi(arguments[1]), count = size * size;
  sycl::queue queue;
  auto* halves = sycl::malloc_shared<sycl::half>(2 * count, queue);
  std::vector<float> values(2 * count), expected(count);
  std::mt19937 random;
  for (unsigned i = 0; i < 2 * count; ++i) halves[i] = values[i] = int(random() % 9) - 4;
  for (unsigned i = 0; i < count; ++i) {
    for (unsigned k = 0; k < size; ++k)
      expected[i] += values[i / size * size + k] * values[count + i % size * size + k];
  }
  const auto* pairs = reinterpret_cast<const uint32_t*>(halves);
  const Problem problem{size, pairs, pairs + count / 2, sycl::malloc_shared<float>(count, queue)};

  std::printf("%s, M = N = K = %u\n", queue.get_device().get_info<sycl::info::device::name>().c_str(), size);
  const double baseline = milliseconds<Shuffles>(queue, problem, expected);
  const auto report = [&](const char* name, double time) {
    std::printf("%-14s%9.2f ms%8.2f GFLOPS%7.1fx\n", name, time, 2e-6 * count * size / time, baseline / time);
  };
  report("32 shuffles", baseline);
  report("default mode", milliseconds<Header<ptx::Mode::Fast>>(queue, problem, expected));
  report("exact mode", milliseconds<Header<ptx::Mode::Exact>>(queue, problem, expected));
}
