#pragma once

#include "sim/simulator.h"

// What a GPU, its driver or its assembler would refuse before anything ran. A broken rule is a KernelError.
namespace tilewright::sim {

void check_launch(const ir::Function& function, const ir::Kernel& kernel, const arch::Target& target,
                  const Launch& launch);

/// Looks at `stmt` alone, not at those inside it.
void check_statement(const ir::Stmt& stmt, SourceLocation where, const ir::Kernel& kernel,
                     const arch::Target& target);

}  // namespace tilewright::sim
