#include "numeric/multiplier.h"

#include <algorithm>

#include "numeric/packed.h"
#include "numeric/vector_kernel.h"

namespace tilewright::numeric {
namespace {

using Plan = Multiplier::Plan;

void run_baseline(const Plan& plan, int rows, const std::byte* a, const std::byte* b, std::byte* d) {
  VectorKernel<4>::run(plan, rows, a, b, d);
}

#ifdef __x86_64__
[[gnu::target("avx2")]] void run_avx2(const Plan& plan, int rows, const std::byte* a, const std::byte* b,
                                      std::byte* d) {
  VectorKernel<8>::run(plan, rows, a, b, d);
}

[[gnu::target("avx512f,avx512dq,avx512bw,avx512vl")]] void run_avx512(const Plan& plan, int rows,
                                                                      const std::byte* a, const std::byte* b,
                                                                      std::byte* d) {
  VectorKernel<16>::run(plan, rows, a, b, d);
}
#endif

Multiplier::Kernel vector_kernel([[maybe_unused]] Simd simd, int n) {
#ifdef __x86_64__
  if (simd >= Simd::Avx512 && n % 16 == 0) return run_avx512;
  if (simd >= Simd::Avx2 && n % 8 == 0) return run_avx2;
#endif
  return n % 4 == 0 ? run_baseline : nullptr;
}

bool suits_vectors(const DTypeInfo& factor) {
  return factor.bits >= 8 && factor.fraction_bits <= 10 && factor.specials != Specials::FiniteUnsignedZero;
}

// The limits within which the vector kernel is exact.
bool suits_vectors(const DotProduct& product) {
  const DTypeInfo& a = info_of(product.a_type);
  const DTypeInfo& b = info_of(product.b_type);
  if (!suits_vectors(a) || !suits_vectors(b) || a.bits != b.bits || product.k % 4 != 0 ||
      product.k > kLongestK) {
    return false;
  }
  if (std::holds_alternative<WrappingSum>(product.rule)) return a.bits == 8 && product.d_type == DType::Int32;
  const auto* rule = std::get_if<AlignedSum>(&product.rule);
  if (rule == nullptr || rule->aligned_bits > 25 || rule->step << rule->aligned_bits > 1 << 29) return false;
  return product.d_type == (rule->rounding == Rounding::TowardZero ? DType::Float32 : DType::Float16);
}

void run_scalar(const Plan& plan, int rows, const std::byte* a, const std::byte* b, std::byte* d) {
  const DotProduct& product = plan.product;
  const size_t a_row_bytes = product.k * bits_of(product.a_type) / 8;
  const size_t b_row_bytes = product.k * bits_of(product.b_type) / 8;
  const int d_bits = bits_of(product.d_type);
  for (int row = 0, index = 0; row < rows; ++row) {
    for (int column = 0; column < plan.n; ++column, ++index) {
      const uint64_t c = load_packed(d, index, d_bits);
      store_packed(d, index, d_bits, dot(product, a + row * a_row_bytes, b + column * b_row_bytes, c));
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
  if (__builtin_cpu_supports("avx2")) return {kAll, 2};
#endif
  return {kAll, 1};
}

Multiplier::Multiplier(const DotProduct& product, int n, Simd simd) : plan_{product, n} {
  if (suits_vectors(product)) vector_kernel_ = vector_kernel(simd, n);
  if (const auto* rule = std::get_if<AlignedSum>(&product.rule)) {
    for (int i = 0; i < product.k; ++i) plan_.order.push_back(product_at(*rule, product.k, i));
  }
}

void Multiplier::multiply_accumulate(int rows, const std::byte* a, const std::byte* b, std::byte* d) const {
  const size_t a_row_bytes = plan_.product.k * bits_of(plan_.product.a_type) / 8;
  const size_t d_row_bytes = plan_.n * bits_of(plan_.product.d_type) / 8;
  for (int row = 0, count = 0; row < rows; row += count) {
    const bool in_vectors = vector_kernel_ != nullptr && rows - row >= kRowsAtOnce;
    count = in_vectors ? std::min((rows - row) / kRowsAtOnce * kRowsAtOnce, kMostRows) : rows - row;
    (in_vectors ? vector_kernel_ : run_scalar)(plan_, count, a + row * a_row_bytes, b, d + row * d_row_bytes);
  }
}

}  // namespace tilewright::numeric
