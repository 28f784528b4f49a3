#pragma once

#include <string_view>

#include "amdgcn/instruction.h"

namespace tilewright::amdgcn {

/// All the instructions of a code object. One that cannot be decoded throws KernelError when a wave reaches
/// it.
class Code {
 public:
  /// `listing` is what llvm-objdump prints.
  Code(const Machine& machine, std::string_view listing);

  const Machine& machine() const { return machine_; }
  const std::vector<Instruction>& instructions() const { return instructions_; }

  /// Null unless an instruction starts there.
  const Instruction* at(uint64_t address) const {
    const uint64_t word = (address - start_) / 4;
    return address % 4 == 0 && word < by_word_.size() && by_word_[word] >= 0 ? &instructions_[by_word_[word]]
                                                                             : nullptr;
  }

 private:
  Machine machine_;
  std::vector<Instruction> instructions_;
  uint64_t start_ = 0;
  /// For each word of code, the index of the instruction that starts there, or -1.
  std::vector<int> by_word_;
};

}  // namespace tilewright::amdgcn
