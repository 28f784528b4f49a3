#pragma once

#include <string>

#include "migrate/ptx_parser.h"

namespace tilewright::migrate {

struct PtxForm {
  /// What the shipped `tw_ptx` is called with: the instruction without its hints. Empty if it has no effect.
  std::string name;
  /// How many leading operands matter, and how many of them it writes.
  size_t operands = 0;
  size_t outputs = 0;
};

/// Checks any instruction but `mma` and `bra` against what the shipped header implements. Throws PtxError.
PtxForm find_form(const PtxStatement& instruction);

}  // namespace tilewright::migrate
