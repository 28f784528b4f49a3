#pragma once

#include "amdgcn/code_object.h"
#include "arch/target.h"
#include "runtime/call.h"

namespace tilewright::runtime {

/// Runs a call's AMD machine code on host tensors. `settings` gives the chip and what to count; the plan
/// gives the rest.
void run_code_object(const Plan& plan, const amdgcn::CodeObject& code, const arch::Target& target,
                     const Call& call, amdgcn::Launch settings);

}  // namespace tilewright::runtime
