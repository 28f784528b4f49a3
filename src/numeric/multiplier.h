#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "numeric/dot.h"

namespace tilewright::numeric {

enum class Simd { Baseline, Avx2, Avx512 };

/// What this processor runs, slowest first.
std::span<const Simd> host_simd();

/// `dot` for every element of a matrix, in vectors where the rule allows.
class Multiplier {
 public:
  /// What a kernel knows before it sees any operand.
  struct Plan {
    DotProduct product;
    int n = 0;
    /// The k of each product, in the order that the steps consume them.
    std::vector<int> order;
  };
  using Kernel = void (*)(const Plan& plan, int rows, const std::byte* a, const std::byte* b, std::byte* d,
                          Scales scales);

  /// `simd` must be one of `host_simd()`. It changes the speed and never the result.
  Multiplier(const DotProduct& product, int n, Simd simd = host_simd().back());

  /// d (rows x n) += a (rows x k) times b (n x k), all dense and row-major.
  void multiply_accumulate(int rows, const std::byte* a, const std::byte* b, std::byte* d,
                           Scales scales = {}) const;

 private:
  Plan plan_;
  Kernel vector_kernel_ = nullptr;
};

}  // namespace tilewright::numeric
