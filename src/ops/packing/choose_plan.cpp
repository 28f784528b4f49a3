// Picks an instruction and its factors from a target's figures.
#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>
#include <set>
#include <utility>

#include "compiler/options.h"
#include "numeric/dtype.h"
#include "ops/packing/tiling.h"
#include "support/diagnostics.h"

namespace tilewright::packing {
namespace {

/// The type of the arrays that feed a packable instruction.
std::optional<DType> packed_type(const arch::Instruction& record, const arch::Target& target) {
  const bool fits = record.tiles_on(target) && record.b && !record.scales && record.a_type == record.b_type &&
                    bits_of(record.a_type) >= 8 && bits_of(record.d_type) >= 32;
  if (!fits) return std::nullopt;
  return record.a_type == DType::TFloat32 ? DType::Float32 : record.a_type;
}

void check_figure(std::string_view name, int value, int least, int most) {
  if (value < least || value > most)
    fail<ArgumentError>("a target's {} must be from {} to {}, not {}", name, least, most, value);
}

void check_size(std::string_view name, const std::optional<int64_t>& size) {
  if (size && *size < 0) fail<ArgumentError>("{} cannot be {}; leave it out if it is unknown", name, *size);
}

int lane_bits(const layout::Layout& fragment, DType type) {
  return static_cast<int>(fragment.size(layout::Input::Register)) * bits_of(type);
}

/// Fills a load with K, and then the registers with a tile that is about square.
Factors fill_registers(const arch::Instruction& instruction, const Target& target) {
  const int a = lane_bits(instruction.a, instruction.a_type);
  const int b = lane_bits(instruction.b.value(), instruction.b_type);
  const double c = lane_bits(instruction.d, instruction.d_type);
  const int unroll_k = std::max(target.load_bits / std::min(a, b), 1);
  // A square of x by x instructions takes c x^2 + operands x bits.
  const double operands = unroll_k * (a + b);
  const double x =
      std::max((std::sqrt(operands * operands + 4 * c * target.register_bits) - operands) / (2 * c), 1.0);
  const int total_n = 1 << std::lround(std::log2(x));
  const int total_m = static_cast<int>(std::bit_floor(static_cast<unsigned>(std::max(x * x / total_n, 1.0))));
  const int subgroups = std::min(target.simds, total_n);
  return {
      .unroll_m = total_m, .unroll_n = total_n / subgroups, .unroll_k = unroll_k, .subgroups_n = subgroups};
}

int capped(int unroll, int64_t size, int step) {
  return static_cast<int>(std::clamp<int64_t>(ceil_div(size, step), 1, unroll));
}

/// Only the smaller of M and N counts as narrow, and the subgroups go to the other.
Factors narrowed(Factors factors, const arch::Instruction& instruction, const Problem& problem) {
  const int64_t m = problem.m.value_or(INT64_MAX);
  const int64_t n = problem.n.value_or(INT64_MAX);
  if (n < m && n < int64_t{factors.unroll_n} * factors.subgroups_n * instruction.n) {
    std::swap(factors.unroll_m, factors.unroll_n);
    std::swap(factors.subgroups_m, factors.subgroups_n);
    factors.unroll_n = capped(factors.unroll_n, n, instruction.n);
  } else {
    factors.unroll_m = capped(factors.unroll_m, m, instruction.m);
  }
  return factors;
}

}  // namespace

std::vector<const arch::Instruction*> packable_instructions(const arch::Target& target, DType dtype) {
  std::vector<const arch::Instruction*> found;
  std::set<std::string_view> offered;
  for (const arch::Instruction* record : arch::instructions_for(target)) {
    const std::optional<DType> type = packed_type(*record, target);
    if (type) offered.insert(name_of(*type));
    if (type == dtype) found.push_back(record);
  }
  if (found.empty()) {
    fail<ArgumentError>("{} has no matrix instruction to pack {} for; it packs {}", target.name,
                        name_of(dtype), fmt::join(offered, ", "));
  }
  // tf32 stands in for float32 only where nothing keeps all the digits.
  const auto is_exact = [&](const arch::Instruction* record) { return record->a_type == dtype; };
  if (std::ranges::any_of(found, is_exact)) std::erase_if(found, std::not_fn(is_exact));
  return found;
}

Target target(const std::string& name) {
  const arch::Target& record = compiler::guess_target(compiler::parse_target(name), compiler::Executor::Auto);
  return {record.name, record.load_bits, record.simds, record.registers_per_thread * 32};
}

Plan plan(const Target& target, DType dtype, const Problem& problem) {
  const arch::Target& record = arch::find_target(target.name);
  check_figure("load_bits", target.load_bits, 8, 1024);
  check_figure("simds", target.simds, 1, record.max_threads / record.lanes);
  check_figure("register_bits", target.register_bits, 32, 1 << 17);
  check_size("m", problem.m);
  check_size("n", problem.n);
  const arch::Instruction* deepest = nullptr;
  for (const arch::Instruction* instruction : packable_instructions(record, dtype)) {
    if (deepest == nullptr || instruction->k >= deepest->k) deepest = instruction;
  }
  ensure(deepest != nullptr, "no instruction was chosen");
  return {record.name, dtype, deepest->name, narrowed(fill_registers(*deepest, target), *deepest, problem)};
}

Plan plan(const std::string& target, DType dtype, const Problem& problem) {
  return plan(packing::target(target), dtype, problem);
}

}  // namespace tilewright::packing
