#include "passes/gemm_plan.h"

#include <algorithm>
#include <numeric>

#include "ir/stated_layout.h"

namespace tilewright::passes {
namespace {

bool widens_to(DType given, DType taken) {
  using enum DType;
  if (given == Int4 || given == UInt4) return taken == Int8 || (given == UInt4 && taken == UInt8);
  return (is_fp8(given) && taken == Float16) ||
         (given == Float4E2M1 && (taken == Float16 || taken == BFloat16));
}

/// How well an instruction's operand type serves a buffer's: 3 as it is, 2 by ignoring digits, 1 after an
/// exact widening, else 0.
int input_fit(DType given, DType taken, bool exact) {
  if (given == taken) return 3;
  if (given == DType::Float32 && taken == DType::TFloat32 && !exact) return 2;
  return widens_to(given, taken) ? 1 : 0;
}

/// Of both operands. Scales that the instruction does not take are applied first, in bfloat16, which has
/// float32's range.
int inputs_fit(const ir::Gemm& gemm, const arch::Instruction& instruction) {
  const auto [a_type, b_type] = operand_types(instruction);
  const bool scaled = gemm.a_scale.buffer != nullptr;
  if (scaled != instruction.scales.has_value()) return scaled && a_type == DType::BFloat16 ? 1 : 0;
  return input_fit(gemm.a.buffer->dtype, a_type, gemm.exact) *
         input_fit(gemm.b.buffer->dtype, b_type, gemm.exact);
}

int result_fit(DType given, DType made) {
  if (given == made) return 2;
  return is_narrow_float(given) && made == DType::Float32 ? 1 : 0;
}

/// Larger is better.
int64_t policy_score(const ir::Gemm& gemm, const ir::GemmPlan& plan, GemmShape shape) {
  if (gemm.policy == GemmWarpPolicy::FullCol) return plan.groups_n;
  // Groups that split N all read the same A: from shared memory again, or from replicated registers.
  const bool by_rows = gemm.policy == GemmWarpPolicy::FullRow || plan.instruction->asynchronous ||
                       gemm.a.buffer->space == ir::Space::Fragment;
  return by_rows ? plan.groups_m : -(shape.m / plan.groups_m + shape.n / plan.groups_n);
}

/// An asynchronous instruction's accumulator must sit in registers, all at once, beside some working room.
bool fits_registers(const arch::Instruction& instruction, const Context& context) {
  constexpr int kWorkingRegisters = 32;
  const int64_t words = instruction.d.size(Input::Register) * bits_of(instruction.d_type) / 32;
  const int64_t with_producer =
      context.target.registers_per_multiprocessor / (context.threads + instruction.lanes);
  return words + kWorkingRegisters <= with_producer || words <= kWorkingRegisters / 2;
}

}  // namespace

int readable_panel(const ir::Region& region, bool k_innermost, int64_t step,
                   const arch::Instruction& instruction) {
  const ir::Buffer& tile = region.buffer;
  if (tile->space != ir::Space::Shared || (!k_innermost && !instruction.transposes_shared)) return 0;
  if (tile->extents().end()[-2] % 8 != 0 || !ir::is_multiple(region.origin.end()[-2], 8)) return 0;
  const int64_t element = bytes_of(tile->dtype);
  const int64_t start = region.origin.back()->multiple * element;
  int64_t panel = std::gcd<int64_t>(128, tile->extents().back() * element);
  // Along K an instruction may start inside a panel. Along M or N it starts at the edge of one.
  if (k_innermost && start % (instruction.k * element) != 0) return 0;
  if (!k_innermost) panel = std::gcd(panel, std::gcd(start, step * element));
  if (tile->stated) panel = panel >= tile->stated->panel_bytes ? tile->stated->panel_bytes : 0;
  return panel >= 32 ? static_cast<int>(panel) : 0;
}

std::optional<ir::GemmPlan> plan_gemm(const ir::Gemm& gemm, const Context& context) {
  if (gemm.instruction.empty() && context.target.has(arch::Feature::EmulatedMatrices)) return std::nullopt;
  const GemmShape shape = shape_of(gemm);
  const auto existing = context.layouts.find(gemm.c.buffer);
  std::optional<ir::GemmPlan> best;
  std::array<int64_t, 8> best_score{};
  for (const arch::Instruction* instruction : arch::instructions_for(context.target)) {
    if (!instruction->tiles_on(context.target)) continue;
    if (!gemm.instruction.empty() && gemm.instruction != instruction->name) continue;
    // A bfloat16 result is truncated after every few products, which only a user may ask for.
    if (gemm.instruction.empty() && instruction->d_type == DType::BFloat16) continue;
    const int inputs = inputs_fit(gemm, *instruction);
    const int result = result_fit(gemm.c.buffer->dtype, instruction->d_type);
    if (inputs * result == 0 || context.threads % instruction->lanes != 0 || shape.k % instruction->k != 0)
      continue;
    if (context.first_thread % instruction->lanes != 0 || (gemm.awaited_later && !instruction->asynchronous))
      continue;
    if (instruction->asynchronous) {
      const bool b_as_is = input_fit(gemm.b.buffer->dtype, instruction->b_type, gemm.exact) >= 2;
      if (!b_as_is || !fits_registers(*instruction, context)) continue;
      if (readable_panel(gemm.b, gemm.transpose_b, instruction->n, *instruction) == 0) continue;
    }
    const int64_t groups = context.threads / instruction->lanes;
    for (int64_t along_m = 1; along_m <= groups; ++along_m) {
      for (int64_t along_n = 1; along_m * along_n <= groups; ++along_n) {
        if (groups % (along_m * along_n) != 0) continue;
        if (shape.m % (along_m * instruction->m) != 0 || shape.n % (along_n * instruction->n) != 0) continue;
        const ir::GemmPlan plan{instruction, along_m, along_n};
        const bool keeps_layout = existing != context.layouts.end() &&
                                  existing->second == accumulator_layout(plan, shape, context.threads);
        const std::array<int64_t, 8> score{inputs,
                                           result,
                                           keeps_layout ? 1 : 0,
                                           instruction->asynchronous ? 1 : 0,
                                           along_m * along_n,
                                           policy_score(gemm, plan, shape),
                                           instruction->k,
                                           int64_t{instruction->m} * instruction->n};
        if (best && score <= best_score) continue;
        best = plan;
        best_score = score;
      }
    }
  }
  return best;
}

}  // namespace tilewright::passes
