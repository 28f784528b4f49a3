#pragma once

#include "ops/matmul_program.h"
#include "tilewright/packing.h"

namespace tilewright::packing {

/// Takes lhs, rhs and acc, each [batch, tiles, tiles, elements]. An operand's batch may be 1.
/// Of `problem` only the flags count.
Program packed_matmul_program(const Plan& plan, const ops::MatmulProblem& problem);

/// Takes a plain a, the weight as [1, tiles, tiles, elements], and a plain out.
Program weight_matmul_program(const Plan& plan, const ops::MatmulProblem& problem,
                              const ops::MatmulConfig& config);

}  // namespace tilewright::packing
