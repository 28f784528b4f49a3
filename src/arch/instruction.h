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

/// D (m x n) = A (m x k) B (k x n) + C, issued by `lanes` threads together.
struct Instruction {
  /// The vendor's spelling, such as "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32".
  std::string name;
  int m = 0;
  int n = 0;
  int k = 0;
  DType a_type{};
  DType b_type{};
  DType d_type{};
  int lanes = 0;
  /// (register slot, thread) -> (row, column). A slot is one element. C is laid out as D.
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
};

/// The records live as long as the process.
std::span<const Instruction* const> instructions_for(const Target& target);

/// Throws ArgumentError for a name that the target lacks.
const Instruction& find_instruction(std::string_view name, const Target& target);

}  // namespace tilewright::arch
