#pragma once

#include "amdgcn/dpp.h"
#include "amdgcn/operations.h"

namespace tilewright::amdgcn {

/// An operation with its operands and their modifiers. Packed and dual instructions are two of these.
struct VectorStep {
  /// What becomes of the bits of the destination's register that the result does not fill.
  enum class Rest { Preserve, Zero, SignExtend };

  const Operation* operation = nullptr;
  std::array<Operand, kMostInputs> inputs;
  /// A bit for each input that is an f16 to be widened to f32.
  uint32_t widened = 0;
  std::optional<Dpp> dpp;

  Operand result;
  Rest rest = Rest::Preserve;
  double output_scale = 1;
  bool clamp = false;
  /// Where the lanes' flags go, and where else for v_cmpx.
  Operand flags;
  Operand exec;
  /// It runs once whatever EXEC holds, and writes a scalar register or SCC.
  bool is_scalar = false;
};

Action action_of(const VectorStep& step);
/// Both read their inputs before either writes.
Action action_of(const VectorStep& first, const VectorStep& second);

}  // namespace tilewright::amdgcn
