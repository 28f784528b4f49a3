#pragma once

#include <vector>

#include "arch/instruction.h"

// One function, and one file, for each family of instructions.
namespace tilewright::arch {

std::vector<Instruction> mma_sync_instructions();
std::vector<Instruction> wgmma_instructions();
std::vector<Instruction> mfma_instructions();
std::vector<Instruction> wmma_instructions();

bool has_form(const Instruction& record, const InstructionForm& form);

/// Throws InternalError unless the layouts cover the operands, in whole registers of every lane.
void check_record(const Instruction& record);

}  // namespace tilewright::arch
