#include "numeric/multiplier.h"

#include <algorithm>

#include "numeric/fma_kernel.h"
#include "numeric/packed.h"
#include "numeric/vector_aligned_sum.h"
#include "numeric/vector_amd_sums.h"
#include "numeric/vector_kernel.h"
#include "support/overloaded.h"

namespace tilewright::numeric {
namespace {

using Plan = Multiplier::Plan;

template <class Kernel>
void run_baseline(const Plan& plan, int rows, const std::byte* a, const std::byte* b, std::byte* d,
                  Scales scales) {
  Kernel::run(plan, rows, a, b, d, scales);
}

#ifdef __x86_64__
template <class Kernel>
[[gnu::target("avx2,fma")]] void run_avx2(const Plan& plan, int rows, const std::byte* a, const std::byte* b,
                                          std::byte* d, Scales scales) {
  Kernel::run(plan, rows, a, b, d, scales);
}

template <class Kernel>
[[gnu::target("avx512f,avx512dq,avx512bw,avx512vl")]] void run_avx512(const Plan& plan, int rows,
                                                                      const std::byte* a, const std::byte* b,
                                                                      std::byte* d, Scales scales) {
  Kernel::run(plan, rows, a, b, d, scales);
}
#endif

template <template <int> class Sum>
Multiplier::Kernel vector_kernel([[maybe_unused]] Simd simd, int n) {
#ifdef __x86_64__
  if (simd >= Simd::Avx512 && n % 16 == 0) return run_avx512<VectorKernel<16, Sum>>;
  if (simd >= Simd::Avx2 && n % 8 == 0) return run_avx2<VectorKernel<8, Sum>>;
#endif
  return n % 4 == 0 ? run_baseline<VectorKernel<4, Sum>> : nullptr;
}

template <class Float>
Multiplier::Kernel fma_kernel([[maybe_unused]] Simd simd) {
#ifdef __x86_64__
  if (simd >= Simd::Avx2) return run_avx2<FmaKernel<Float>>;
#endif
  return run_baseline<FmaKernel<Float>>;
}

// The limits within which the vector kernels are exact.
bool suits_vectors(const DotProduct& product) {
  const DTypeInfo& a = info_of(product.a_type);
  const DTypeInfo& b = info_of(product.b_type);
  const bool has_narrow_forms = std::holds_alternative<Cdna3Sum>(product.rule);
  if (!has_narrow_forms && (a.bits < 8 || a.bits != b.bits)) return false;
  if (std::max(a.fraction_bits, b.fraction_bits) > 10 || product.k % 4 != 0 || product.k > kLongestK) {
    return false;
  }
  if (std::holds_alternative<WrappingSum>(product.rule)) return a.bits == 8 && product.d_type == DType::Int32;
  const auto* rule = std::get_if<AlignedSum>(&product.rule);
  if (rule == nullptr) return true;
  if (rule->aligned_bits > 25 || rule->step << rule->aligned_bits > 1 << 29) return false;
  return product.d_type == (rule->rounding == Rounding::TowardZero ? DType::Float32 : DType::Float16);
}

/// Null if only the definition will do.
Multiplier::Kernel fast_kernel(const DotProduct& product, int n, Simd simd) {
  const Multiplier::Kernel kernel =
      std::visit(Overloaded{[&](const FmaChain&) {
                              return product.d_type == DType::Float64 ? fma_kernel<double>(simd)
                                                                      : fma_kernel<float>(simd);
                            },
                            [&](const WrappingSum&) { return vector_kernel<VectorWrappingSum>(simd, n); },
                            [&](const AlignedSum&) { return vector_kernel<VectorAlignedSum>(simd, n); },
                            [](const GroupedSum&) { return Multiplier::Kernel{}; },
                            [&](const Cdna2Sum&) { return vector_kernel<VectorCdna2Sum>(simd, n); },
                            [&](const Cdna3Sum&) { return vector_kernel<VectorCdna3Sum>(simd, n); },
                            [&](const Rdna3Sum&) { return vector_kernel<VectorRdna3Sum>(simd, n); },
                            [&](const Rdna4Sum&) { return vector_kernel<VectorRdna4Sum>(simd, n); }},
                 product.rule);
  return std::holds_alternative<FmaChain>(product.rule) || suits_vectors(product) ? kernel : nullptr;
}

void run_scalar(const Plan& plan, int rows, const std::byte* a, const std::byte* b, std::byte* d,
                Scales scales) {
  const DotProduct& product = plan.product;
  const size_t a_row_bytes = product.k * bits_of(product.a_type) / 8;
  const size_t b_row_bytes = product.k * bits_of(product.b_type) / 8;
  const int d_bits = bits_of(product.d_type);
  for (int row = 0, index = 0; row < rows; ++row) {
    for (int column = 0; column < plan.n; ++column, ++index) {
      const uint64_t c = load_packed(d, index, d_bits);
      store_packed(d, index, d_bits,
                   dot(product, a + row * a_row_bytes, b + column * b_row_bytes, c,
                       scales.from(row, column, product.k)));
    }
  }
}

}  // namespace

std::span<const Simd> host_simd() {
  static constexpr Simd kAll[]{Simd::Baseline, Simd::Avx2, Simd::Avx512};
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl")) {
    return kAll;
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return {kAll, 2};
#endif
  return {kAll, 1};
}

Multiplier::Multiplier(const DotProduct& product, int n, Simd simd)
    : plan_{product, n}, vector_kernel_(fast_kernel(product, n, simd)) {
  if (const auto* rule = std::get_if<AlignedSum>(&product.rule)) {
    for (int i = 0; i < product.k; ++i) plan_.order.push_back(product_at(*rule, product.k, i));
  }
}

void Multiplier::multiply_accumulate(int rows, const std::byte* a, const std::byte* b, std::byte* d,
                                     Scales scales) const {
  const size_t a_row_bytes = plan_.product.k * bits_of(plan_.product.a_type) / 8;
  const size_t d_row_bytes = plan_.n * bits_of(plan_.product.d_type) / 8;
  for (int row = 0, count = 0; row < rows; row += count) {
    const bool in_vectors = vector_kernel_ != nullptr && rows - row >= kRowsAtOnce;
    count = in_vectors ? std::min((rows - row) / kRowsAtOnce * kRowsAtOnce, kMostRows) : rows - row;
    (in_vectors ? vector_kernel_ : run_scalar)(plan_, count, a + row * a_row_bytes, b, d + row * d_row_bytes,
                                               scales.from(row, 0, plan_.product.k));
  }
}

}  // namespace tilewright::numeric
