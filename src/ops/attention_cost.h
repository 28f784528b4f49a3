#pragma once

#include "arch/target.h"
#include "ops/attention_program.h"

namespace tilewright::ops {

/// The lengths have no say, so that a new one needs no new kernel.
AttentionConfig choose_attention_config(const AttentionProblem& problem, const arch::Target& target);

}  // namespace tilewright::ops
