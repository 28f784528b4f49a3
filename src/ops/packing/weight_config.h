#pragma once

#include "arch/target.h"
#include "ops/matmul_program.h"
#include "tilewright/packing.h"

namespace tilewright::packing {

struct WeightConfig {
  ops::MatmulConfig tile;
  /// Whether it is for staged_weight_program.
  bool staged = false;
  /// Why the target's fastest instruction is not used, if it is not.
  std::string remark;
};

WeightConfig choose_weight_config(const Plan& plan, const ops::MatmulProblem& problem, int64_t m, int64_t n,
                                  const arch::Target& target);

}  // namespace tilewright::packing
