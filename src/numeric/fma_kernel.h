#pragma once

#include <cmath>

#include "numeric/multiplier.h"
#include "numeric/packed.h"
#include "numeric/vector_lanes.h"

namespace tilewright::numeric {

/// FmaChain in the host's own fused multiply-add. Only a NaN's payload needs `dot`.
template <class Float>
struct FmaKernel {
  TILEWRIGHT_INLINE static void run(const Multiplier::Plan& plan, int rows, const std::byte* a,
                                    const std::byte* b, std::byte* d, Scales /*scales*/) {
    constexpr int kBits = sizeof(Float) * 8;
    const size_t k = plan.product.k;
    const size_t n = plan.n;
    for (int row = 0; row < rows; ++row, a += k * sizeof(Float), d += n * sizeof(Float)) {
      for (size_t column = 0; column < n; ++column) {
        const std::byte* const b_column = b + column * k * sizeof(Float);
        auto sum = load_as<Float>(d, column);
        for (size_t i = 0; i < k; ++i) sum = std::fma(load_as<Float>(a, i), load_as<Float>(b_column, i), sum);
        if (std::isnan(sum)) {
          store_packed(d, column, kBits, dot(plan.product, a, b_column, load_packed(d, column, kBits)));
        } else {
          std::memcpy(d + column * sizeof(Float), &sum, sizeof(sum));
        }
      }
    }
  }
};

}  // namespace tilewright::numeric
