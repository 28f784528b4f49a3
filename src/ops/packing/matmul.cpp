// Checks and configures the products on packed operands.
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

#include "numeric/dtype.h"
#include "ops/matmul_operands.h"
#include "ops/packing/kernels.h"
#include "ops/packing/matmul_programs.h"
#include "ops/packing/operands.h"
#include "ops/packing/tiling.h"
#include "support/diagnostics.h"

namespace tilewright::packing {
namespace {

/// A target other than the plan's will do if it has the same instruction.
const arch::Target& multiplying_target(const Plan& plan, const ops::MatmulOptions& options, Device tensors) {
  const arch::Target& target = target_of_call(plan, options, tensors);
  if (std::ranges::count(arch::instructions_for(target), plan.state().instruction) == 0) {
    fail<ArgumentError>("the plan ({}) is for an instruction that {} lacks; pack again under a plan for {}",
                        plan.text(), target.name, target.name);
  }
  return target;
}

ops::MatmulProblem arithmetic(const Plan& plan, const ops::MatmulOptions& options) {
  const bool has_short_sums = is_fp8(plan.dtype()) && plan.state().target->vendor == arch::Vendor::Nvidia;
  return {.accumulate = options.accumulate,
          .exact = plan.dtype() == DType::Float32 && !options.tf32,
          .promote = has_short_sums && !options.fast_accum};
}

std::string key_of(const Plan& plan, const ops::MatmulProblem& problem) {
  return fmt::format("{} {} {} {}", plan.text(), problem.accumulate, problem.exact, problem.promote);
}

/// Few rows make the product as fast as the weight can be read, which takes many blocks and deep steps.
/// Many rows want a large tile.
ops::MatmulConfig weight_config(const Plan& plan, const ops::MatmulProblem& problem, int64_t m,
                                const arch::Target& target) {
  constexpr int kFewRows = 32;
  constexpr int kLargestTile = 128;
  const arch::Instruction& instruction = *plan.state().instruction;
  const bool few = m <= kFewRows;
  const int threads = target.simds * instruction.lanes;
  const int block_n = few ? target.simds * instruction.n : kLargestTile;
  // Half of the registers are for sums, and a quarter where the next tile of a waits in them too.
  const int words = (target.registers_per_thread + 1) / (target.has(arch::Feature::AsyncCopy) ? 2 : 4);
  const int words_per_sum = bytes_of(plan.dtype(Role::Acc)) / 4 * (problem.promote || problem.exact ? 2 : 1);
  const int most_rows = std::min(words * threads / block_n / words_per_sum, kLargestTile);
  const auto rows = static_cast<unsigned>(std::clamp<int64_t>(m, instruction.m, most_rows));
  // Lanes that repeat one another hold more of the weight for the same depth.
  const int64_t step_bytes = few ? 512 / instruction.a.replicas() : 128;
  const int64_t depth = round_up(step_bytes / bytes_of(plan.dtype()), plan.tile()[2]);
  return {static_cast<int>(std::bit_ceil(rows)), block_n, static_cast<int>(depth), threads,
          target.has(arch::Feature::AsyncCopy) ? 3 : 2};
}

void check_weight(const TensorView& a, const Packed& b, const std::optional<TensorView>& out) {
  if (b.role != Role::Rhs)
    fail<ArgumentError>("'b' was packed as {}, but matmul takes a weight packed as rhs", name_of(b.role));
  ops::check_shapes(a, {.dtype = b.plan.dtype(), .shape = b.shape}, out);
  check_dtype(b.plan, Role::Lhs, a, "a");
  const TensorView tiles = as_tiles(b.plan, b.role, b.shape, b.tensor, "b");
  if (!out) return;
  // The kernel sees the weight's tiles, which do not tell N.
  if (const Shape wanted{a.shape[0], b.shape[1]}; out->shape != wanted)
    fail<ArgumentError>("'out' must have shape {}, but has {}", wanted, out->shape);
  check_output(checked_view(*out, "out"), "out", tiles, "b");
}

}  // namespace

Kernel Plan::matmul_kernel(const ops::MatmulOptions& options, Device device) const {
  if (options.out_dtype.value_or(dtype(Role::Acc)) != dtype(Role::Acc)) {
    fail<ArgumentError>("a packed acc is {} under the plan ({}); leave out_dtype out",
                        name_of(dtype(Role::Acc)), text());
  }
  const ops::MatmulProblem problem = arithmetic(*this, options);
  return cached_kernel("packed " + key_of(*this, problem), multiplying_target(*this, options, device),
                       options, [&] { return packed_matmul_program(*this, problem); });
}

void Plan::matmul(const TensorView& lhs, const TensorView& rhs, const TensorView& acc,
                  const ops::MatmulOptions& options, void* stream) const {
  const Shape lhs_shape = padded_shape(Role::Lhs, lhs.shape);
  const Shape rhs_shape = padded_shape(Role::Rhs, rhs.shape);
  const TensorView left = as_tiles(*this, Role::Lhs, lhs_shape, lhs, "lhs");
  const TensorView right = as_tiles(*this, Role::Rhs, rhs_shape, rhs, "rhs");
  const TensorView out = as_tiles(*this, Role::Acc, product_shape(lhs_shape, rhs_shape), acc, "out");
  check_output(out, "out", left, "lhs");
  check_output(out, "out", right, "rhs");
  matmul_kernel(options, acc.device)({left, right, out}, {.stream = stream});
}

}  // namespace tilewright::packing

namespace tilewright::ops {

Kernel matmul_kernel(const TensorView& a, const packing::Packed& b, const std::optional<TensorView>& out,
                     const MatmulOptions& options) {
  packing::check_weight(a, b, out);
  if (options.accumulate && !out) fail<ArgumentError>("accumulate adds to 'out', so 'out' must be given");
  const arch::Target& target = packing::multiplying_target(b.plan, options, a.device);
  MatmulProblem problem = packing::arithmetic(b.plan, options);
  problem.a = {a.dtype, order_of(a, Order::RowMajor)};
  problem.out = {result_type(a.dtype, out, options), out ? order_of(*out, Order::RowMajor) : Order::Packed};
  const MatmulConfig config = packing::weight_config(b.plan, problem, a.shape[0], target);
  const std::string key = fmt::format("weight {} {} {} {} {} {}", packing::key_of(b.plan, problem),
                                      static_cast<int>(problem.a.order), static_cast<int>(problem.out.order),
                                      name_of(problem.out.type), config.block_m, config.block_n);
  return packing::cached_kernel(key, target, options,
                                [&] { return packing::weight_matmul_program(b.plan, problem, config); });
}

void matmul(const TensorView& a, const packing::Packed& b, const TensorView& out,
            const MatmulOptions& options, void* stream) {
  const Kernel kernel = matmul_kernel(a, b, out, options);
  kernel({a, packing::as_tiles(b.plan, b.role, b.shape, b.tensor, "b"), out}, {.stream = stream});
}

}  // namespace tilewright::ops
