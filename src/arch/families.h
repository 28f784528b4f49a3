#pragma once

#include <vector>

#include "arch/instruction.h"

// One function, and one file, for each family of instructions.
namespace tilewright::arch {

std::vector<Instruction> mma_sync_instructions();
std::vector<Instruction> mma_quad_pair_instructions();
std::vector<Instruction> wgmma_instructions();
std::vector<Instruction> mfma_instructions();
std::vector<Instruction> wmma_instructions();

/// `record(row, shape, a, b)` for each of a row's `shapes`, with A and B each any of its `inputs`.
template <class Row, class Record>
std::vector<Instruction> expand_rows(const std::vector<Row>& rows, Record record) {
  std::vector<Instruction> records;
  for (const Row& row : rows) {
    for (const DType a : row.inputs) {
      for (const DType b : row.inputs) {
        for (const auto& shape : row.shapes) records.push_back(record(row, shape, a, b));
      }
    }
  }
  return records;
}

bool has_form(const Instruction& record, const InstructionForm& form);

/// Throws InternalError unless the layouts cover the operands, in whole registers of every lane.
void check_record(const Instruction& record);

}  // namespace tilewright::arch
