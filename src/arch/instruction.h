#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "arch/target.h"
#include "layout/layout.h"
#include "numeric/dtype.h"

namespace tilewright::arch {

/// How HIP source spells an instruction.
struct Builtin {
  /// An expression that gives D, such as "__builtin_amdgcn_mfma_f32_16x16x16f16({a}, {b}, {c}, 0, 0, 0)".
  /// A scaled instruction's also has {a_scale} and {b_scale}, which are ints.
  std::string call;
  /// The C scalar type of each operand, such as "_Float16". Its bits are those of the lane's slots.
  std::string a_element;
  std::string b_element;
  std::string d_element;
  /// 1 means a scalar, and more an ext_vector_type.
  int a_count = 0;
  int b_count = 0;
  int d_count = 0;
};

/// The float8_e8m0fnu factors that an instruction applies to blocks of K. Each lane supplies one for each
/// operand.
struct BlockScales {
  /// Elements of K that share a factor.
  int block = 0;
  /// (register slot, thread) -> (row, block) and (block, column).
  layout::Layout a;
  layout::Layout b;
};

/// D (m x n) = A (m x k) B (k x n) + C, issued by `lanes` threads together.
struct Instruction {
  /// The vendor's spelling, such as "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32".
  std::string name;
  int m = 0;
  int n = 0;
  int k = 0;
  /// How many independent products it computes. If several, the layouts have the block as a third axis.
  int blocks = 1;
  DType a_type{};
  DType b_type{};
  DType d_type{};
  int lanes = 0;
  /// (register slot, thread) -> (row, column). A slot is one element. C is laid out as D.
  /// A slot whose element lies outside the matrix is unused.
  layout::Layout a;
  /// Absent when B is never in registers.
  std::optional<layout::Layout> b;
  layout::Layout d;
  /// It runs in the background and reads B, and A unless that is in registers, from shared memory (wgmma).
  bool asynchronous = false;
  /// Its shared operands may have M or N innermost rather than K.
  bool transposes_shared = false;
  std::vector<std::string> targets;
  /// How long it holds the matrix cores that its lanes use, at the dense rate of its first target's chip.
  int cycles = 0;
  /// Empty for NVIDIA.
  Builtin builtin;
  std::optional<BlockScales> scales;

  /// Whether tiles can be built from it: one block, no unused slots, and the target's own warps.
  bool tiles_on(const Target& target) const;
};

/// Tells apart the records that share a name. RDNA has one for each lane count and, for integers, each sign.
/// f8f6f4 has one for each pair of formats.
struct InstructionForm {
  /// 0 prefers the target's own.
  int lanes = 0;
  /// Absent prefers signed, or float8_e4m3fn.
  std::optional<DType> a_type;
  std::optional<DType> b_type;
};

/// The records live as long as the process.
std::span<const Instruction* const> instructions_for(const Target& target);

/// Throws ArgumentError for a name or a form that the target lacks.
const Instruction& find_instruction(std::string_view name, const Target& target,
                                    const InstructionForm& form = {});

/// The record of a disassembled AMD instruction, or null. The signs matter only to RDNA's iu8 and iu4 forms,
/// which take them from neg_lo.
const Instruction* instruction_of_mnemonic(const Target& target, std::string_view mnemonic, int lanes,
                                           bool a_signed = true, bool b_signed = true);

}  // namespace tilewright::arch
