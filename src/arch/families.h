#pragma once

#include <vector>

#include "arch/instruction.h"

// One function, and one file, for each family of instructions.
namespace tilewright::arch {

std::vector<Instruction> mma_sync_instructions();
std::vector<Instruction> wgmma_instructions();

/// Throws InternalError unless the layouts cover exactly the operands, in whole registers of every lane.
void check_record(const Instruction& instruction);

}  // namespace tilewright::arch
