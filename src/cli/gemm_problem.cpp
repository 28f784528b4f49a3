#include "cli/gemm_problem.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "numeric/convert.h"

namespace tilewright::cli {
namespace {

constexpr uint64_t kPaletteSize = 4096;
constexpr int64_t kReferenceProducts = int64_t{1} << 26;

/// SplitMix64, so that any element can be had without the ones before it.
uint64_t random_at(uint64_t index) {
  uint64_t x = (index + 1) * 0x9e3779b97f4a7c15;
  x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
  x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
  return x ^ (x >> 31);
}

/// What accumulation may lose, as a share of the sum of the products' magnitudes.
double accumulation_error(DType operands, int64_t k) {
  // Matrix cores keep only about 13 bits of an fp8 sum.
  return is_fp8(operands) ? 0x1p-9 : 0x1p-22 * (4 + std::sqrt(static_cast<double>(k)));
}

/// One unit in the last place.
double rounding_error(double value, DType type) {
  const DTypeInfo& info = info_of(type);
  return std::ldexp(std::max(std::abs(value), std::ldexp(1.0, 1 - info.bias)), -info.fraction_bits);
}

}  // namespace

GemmProblem::GemmProblem(int64_t m, int64_t n, int64_t k, DType operands, DType result)
    : m_(m), n_(n), k_(k), operands_(operands), result_(result) {
  for (uint64_t i = 0; i < kPaletteSize; ++i) {
    const uint64_t random = random_at(~i);
    const double within_one = static_cast<double>(static_cast<int64_t>(random)) * 0x1p-63;
    const uint64_t bits =
        is_float(operands) ? numeric::from_double(within_one, operands) : numeric::extend(random, operands);
    palette_.push_back({bits, numeric::to_double(bits, operands)});
  }
}

const GemmProblem::Entry& GemmProblem::element(int64_t index) const {
  return palette_[random_at(index) % kPaletteSize];
}

void GemmProblem::write(std::byte* target, int64_t first, int64_t count) const {
  const int bytes = bytes_of(operands_);
  for (int64_t i = 0; i < count; ++i) std::memcpy(target + i * bytes, &element(first + i).bits, bytes);
}

void GemmProblem::write_a(std::byte* target) const { write(target, 0, m_ * k_); }
void GemmProblem::write_b(std::byte* target) const { write(target, m_ * k_, n_ * k_); }

void GemmProblem::check_element(const std::byte* result, int64_t index, Verdict& verdict) const {
  const int64_t a_row = index / n_ * k_;
  const int64_t b_row = (m_ + index % n_) * k_;
  double expected = 0;
  double magnitude = 0;
  for (int64_t i = 0; i < k_; ++i) {
    const double product = element(a_row + i).value * element(b_row + i).value;
    expected += product;
    magnitude += std::abs(product);
  }
  uint64_t bits = 0;
  std::memcpy(&bits, result + index * bytes_of(result_), bytes_of(result_));
  const double actual = numeric::to_double(numeric::extend(bits, result_), result_);
  const double error = std::isnan(actual) ? HUGE_VAL : std::abs(actual - expected);
  const double tolerance =
      is_float(result_) ? rounding_error(expected, result_) + accumulation_error(operands_, k_) * magnitude
                        : 0;
  ++verdict.checked;
  if (error > tolerance) ++verdict.mismatches;
  verdict.max_error = std::max(verdict.max_error, error);
}

GemmProblem::Verdict GemmProblem::check(const std::byte* result) const {
  const int64_t elements = m_ * n_;
  const int64_t affordable = std::max<int64_t>(kReferenceProducts / std::max<int64_t>(k_, 16), 64);
  Verdict verdict;
  if (elements <= affordable) {
    for (int64_t index = 0; index < elements; ++index) check_element(result, index, verdict);
    return verdict;
  }
  for (const int64_t corner : {int64_t{0}, n_ - 1, elements - n_, elements - 1}) {
    check_element(result, corner, verdict);
  }
  while (verdict.checked < affordable) {
    check_element(result, static_cast<int64_t>(random_at(verdict.checked) % elements), verdict);
  }
  return verdict;
}

}  // namespace tilewright::cli
