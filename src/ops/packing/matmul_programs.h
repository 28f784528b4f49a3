#pragma once

#include "ops/matmul_program.h"
#include "tilewright/packing.h"

namespace tilewright::packing {

/// Takes lhs, rhs and acc, each [batch, tiles, tiles, elements]. An operand's batch may be 1.
/// Of `problem` only the flags count.
Program packed_matmul_program(const Plan& plan, const ops::MatmulProblem& problem);

/// The next two take a plain a, the weight as [1, tiles along N, lines, kLineBytes], and a plain out.
constexpr int kLineBytes = 128;

/// Loads the weight's fragments straight from global memory.
Program direct_weight_program(const Plan& plan, const ops::MatmulProblem& problem,
                              const ops::MatmulConfig& config);

/// For an asynchronous instruction, which takes only its left operand from registers: computes the transposed
/// product, with both operands pipelined through shared memory. a is row-major.
Program staged_weight_program(const Plan& plan, const ops::MatmulProblem& problem,
                              const ops::MatmulConfig& config);

}  // namespace tilewright::packing
