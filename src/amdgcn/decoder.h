#pragma once

#include <string_view>

#include "amdgcn/instruction.h"
#include "amdgcn/text.h"

namespace tilewright::amdgcn {

/// One disassembled instruction, from which its family takes operands and modifiers. Whatever cannot be
/// understood throws KernelError.
class Decoder {
 public:
  /// `word` is the first of the encoding. Uses of registers are recorded in `instruction`.
  Decoder(const Machine& machine, std::string_view text, uint32_t word, Instruction& instruction);

  const Machine& machine() const { return machine_; }
  bool is(Generation generation) const { return machine_.generation == generation; }
  Instruction& instruction() { return instruction_; }
  /// Without _e32, _e64, _sdwa or _dpp.
  std::string_view name() const { return name_; }
  /// The low half of the encoding. LLVM prints it in many ways: as a label, a register's field, a swizzle.
  uint32_t immediate() const { return word_ & 0xffff; }

  /// Operands are taken in order.
  int remaining() const { return static_cast<int>(operands_.size() - next_); }
  Operand next(Type type = {});
  void skip(int count) { next_ += count; }
  Operand source(Type type = {}) { return reads(next(type)); }
  Operand destination() { return writes(next()); }
  /// A register that the instruction does not name.
  static Operand scalar(int index, int count) { return {Operand::Kind::Scalar, index, count}; }
  Operand lane_mask(int index) const { return scalar(index, machine_.lanes / 32); }

  /// These record a use, and return the operand.
  Operand reads(const Operand& operand) { return record(operand, false, std::nullopt); }
  Operand writes(const Operand& operand) { return record(operand, true, std::nullopt); }
  Operand loads(const Operand& operand, Queue queue) { return record(operand, true, queue); }

  /// Each of these takes a modifier: "clamp", "dst_sel:WORD_1", "offset:16", "op_sel:[0,1]".
  bool flag(std::string_view name) { return text(name).has_value(); }
  std::optional<std::string_view> text(std::string_view name);
  std::optional<int64_t> number(std::string_view name);
  std::vector<int> list(std::string_view name);
  /// A list as bits, the first lowest.
  uint32_t bits(std::string_view name, uint32_t otherwise = 0);
  /// Takes the modifiers that only steer caches.
  void skip_cache_policy();
  void skip_rest();

  /// Throws if anything was not taken.
  void finish() const;

 private:
  Operand record(const Operand& operand, bool written, std::optional<Queue> queue);

  Machine machine_;
  Instruction& instruction_;
  uint32_t word_;
  std::string_view name_;
  std::vector<std::string_view> operands_;
  size_t next_ = 0;
  std::vector<std::string_view> modifiers_;
};

// The families. Each returns no action for an instruction that is not its own.
Action decode_control(Decoder& decoder);
Action decode_scalar_alu(Decoder& decoder);
Action decode_scalar_memory(Decoder& decoder);
Action decode_vector_alu(Decoder& decoder);
Action decode_cross_lane(Decoder& decoder);
Action decode_vector_memory(Decoder& decoder);
Action decode_lds(Decoder& decoder);
Action decode_matrix(Decoder& decoder);
/// RDNA's `v_dual_x :: v_dual_y`.
Action decode_dual(Decoder& first, Decoder& second);

}  // namespace tilewright::amdgcn
