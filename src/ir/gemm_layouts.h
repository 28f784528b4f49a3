#pragma once

#include <utility>

#include "ir/stmt.h"

// Where a planned matrix product keeps its operands, for gemms and for the matrix emitter.
namespace tilewright::ir {

struct GemmShape {
  int64_t m;
  int64_t n;
  int64_t k;
};
GemmShape shape_of(const Gemm& gemm);

/// Whether the instruction is issued with its operands exchanged, computing the transposed product. Where a
/// lane's results run down a column, that makes them run along a row, as memory and the next gemm want them.
bool runs_exchanged(const arch::Instruction& instruction);

/// The types that the instruction takes for the gemm's A and B.
std::pair<DType, DType> operand_types(const arch::Instruction& instruction);

/// The layout with K, which is `axis`, renumbered so that each thread's registers hold one run of it. A
/// product is the same as long as both operands are renumbered alike.
layout::Layout with_k_in_runs(const layout::Layout& operand, int axis);

/// The layouts that a plan gives whole operands: each group of lanes holds one rectangle of the accumulator,
/// and groups beyond the plan's replicate.
layout::Layout accumulator_layout(const GemmPlan& plan, GemmShape shape, int threads);
layout::Layout a_layout(const GemmPlan& plan, GemmShape shape, int threads);
layout::Layout b_layout(const GemmPlan& plan, GemmShape shape, int threads);
/// Of the scales, [M, blocks] and [N, blocks], for an instruction that takes them.
layout::Layout a_scale_layout(const GemmPlan& plan, GemmShape shape, int threads);
layout::Layout b_scale_layout(const GemmPlan& plan, GemmShape shape, int threads);

}  // namespace tilewright::ir
