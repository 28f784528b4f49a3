#include "arch/rounding.h"

#include <algorithm>
#include <vector>

#include "support/diagnostics.h"

// docs/numerics.md says where each figure comes from and which ones captures confirm.
namespace tilewright::arch {
namespace {

using enum DType;
using numeric::AlignedSum;

struct Entry {
  std::vector<std::string_view> chips;
  /// How the instruction's name starts.
  std::string_view family;
  /// A's type is one of these.
  std::vector<DType> inputs;
  DType result;
  numeric::DotRule rule;
};

constexpr AlignedSum sum(int step, int aligned_bits, int least_exponent, int result_bits = 23) {
  return {step, aligned_bits, least_exponent, result_bits};
}

constexpr AlignedSum sum_to_f16(int step, int aligned_bits, int least_exponent) {
  return {step, aligned_bits, least_exponent, 10, numeric::Rounding::NearestEven};
}

// Hopper has no fp8 mma.sync. ptxas converts the low and then the high half of every register to f16, runs
// two f16 instructions from zero, and adds C with an FADD.
constexpr AlignedSum through_f16(AlignedSum rule) {
  rule.deal = 2;
  rule.widened_to = Float16;
  rule.adds_c_last = true;
  return rule;
}

std::vector<Entry> entries() {
  const std::vector fp8{Float8E4M3, Float8E5M2};
  return {
      {{"a100", "l40", "h100"}, "", {Int4, UInt4, Int8, UInt8}, Int32, numeric::WrappingSum{}},
      {{"a100", "l40", "h100"}, "", {Float64}, Float64, numeric::FmaChain{}},

      {{"a100", "l40"}, "", {Float16, BFloat16}, Float32, sum(8, 24, -132)},
      {{"a100", "l40"}, "", {TFloat32}, Float32, sum(4, 24, -132)},
      {{"a100", "l40"}, "", {Float16}, Float16, sum_to_f16(8, 24, -20)},
      {{"l40"}, "", fp8, Float32, sum(16, 13, -132, 13)},

      {{"h100"}, "", {Float16, BFloat16}, Float32, sum(16, 25, -133)},
      {{"h100"}, "", {TFloat32}, Float32, sum(8, 25, -133)},
      {{"h100"}, "", {Float16}, Float16, sum_to_f16(16, 25, -21)},
      {{"h100"}, "wgmma.", fp8, Float32, sum(32, 13, -133, 13)},
      {{"h100"}, "mma.", fp8, Float32, through_f16(sum(16, 25, -133))},
  };
}

}  // namespace

numeric::DotProduct dot_product_of(const Instruction& instruction, std::string_view chip) {
  static const std::vector<Entry> table = entries();
  for (const Entry& entry : table) {
    if (entry.result == instruction.d_type && instruction.name.starts_with(entry.family) &&
        std::ranges::count(entry.chips, chip) > 0 &&
        std::ranges::count(entry.inputs, instruction.a_type) > 0) {
      return {instruction.a_type, instruction.b_type, instruction.d_type, instruction.k, entry.rule};
    }
  }
  internal_error(fmt::format("no rounding rule for {} on {}", instruction.name, chip));
}

}  // namespace tilewright::arch
