// relu(A @ B.T + bias) in bfloat16: the kernel of gemm_bias_relu.py, in C++. Host arrays run in the
// simulator; with TILEWRIGHT_EXECUTOR=gpu they are copied to the GPU and back.
#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdio>
#include <random>

#include "tilewright/kernel.h"
#include "tilewright/language.h"

namespace {

namespace T = tilewright::lang;
using tilewright::DType;
using tilewright::Expr;
using tilewright::TensorView;

tilewright::Program gemm_bias_relu(int m, int n, int k, int block_m = 128, int block_n = 256,
                                   int block_k = 64) {
  return T::program("gemm_bias_relu", [&] {
    const T::Buffer A = T::tensor("A", {m, k}, DType::BFloat16);
    const T::Buffer B = T::tensor("B", {n, k}, DType::BFloat16);
    const T::Buffer Bias = T::tensor("Bias", {n}, DType::BFloat16);
    const T::Buffer C = T::tensor("C", {m, n}, DType::BFloat16);

    T::kernel({tilewright::ceildiv(n, block_n), tilewright::ceildiv(m, block_m)}, 256,
              [&](const Expr& bx, const Expr& by) {
                const T::Buffer a = T::alloc_shared("a", {block_m, block_k}, DType::BFloat16);
                const T::Buffer b = T::alloc_shared("b", {block_n, block_k}, DType::BFloat16);
                const T::Buffer c = T::alloc_fragment("c", {block_m, block_n}, DType::Float32);
                T::clear(c);
                T::pipelined(tilewright::ceildiv(k, block_k), 4, [&](const Expr& step) {
                  T::copy(A(by * block_m, step * block_k), a);
                  T::copy(B(bx * block_n, step * block_k), b);
                  T::gemm(a, b, c, {.transpose_b = true});
                });
                T::parallel({block_m, block_n}, [&](const Expr& i, const Expr& j) {
                  c(i, j) = max(c(i, j) + Bias(bx * block_n + j), 0);
                });
                T::copy(c, C(by * block_m, bx * block_n));
              });
  });
}

using Bf16Array = std::vector<std::uint16_t>;

double widen(std::uint16_t bits) { return std::bit_cast<float>(std::uint32_t{bits} << 16); }

Bf16Array random_array(int size, std::mt19937& random) {
  Bf16Array array(size);
  for (std::uint16_t& bits : array)
    bits = std::bit_cast<std::uint32_t>(std::normal_distribution<float>()(random)) >> 16;
  return array;
}

}  // namespace

int main() try {
  const int m = 300;
  const int n = 520;
  const int k = 256;
  std::mt19937 random(0);
  Bf16Array a = random_array(m * k, random);
  Bf16Array b = random_array(n * k, random);
  Bf16Array bias = random_array(n, random);
  Bf16Array c = random_array(m * n, random);

  const tilewright::Kernel kernel = tilewright::compile(gemm_bias_relu(m, n, k));
  kernel({TensorView{a.data(), DType::BFloat16, {m, k}}, TensorView{b.data(), DType::BFloat16, {n, k}},
          TensorView{bias.data(), DType::BFloat16, {n}}, TensorView{c.data(), DType::BFloat16, {m, n}}});

  for (int i = 0; i < m * n; ++i) {
    double sum = widen(bias[i % n]);
    for (int step = 0; step < k; ++step) sum += widen(a[i / n * k + step]) * widen(b[i % n * k + step]);
    if (std::abs(widen(c[i]) - std::max(sum, 0.0)) <= std::abs(sum) / 256 + 1e-3) continue;
    std::printf("element %d is %g, not %g\n", i, widen(c[i]), std::max(sum, 0.0));
    return 1;
  }
  std::printf("%d x %d x %d for %s matches a plain loop.\n", m, n, k, kernel.target().c_str());
} catch (const tilewright::Error& error) {
  std::printf("%s\n", error.what());
  return 1;
}
