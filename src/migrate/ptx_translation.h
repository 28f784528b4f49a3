#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tilewright::migrate {

struct AsmOperand {
  /// One of `hrlfdn`.
  char constraint = 'r';
  bool written = false;
};

/// The C++ for the PTX from `begin` up to `end`.
struct PtxTranslation {
  size_t begin = 0;
  size_t end = 0;
  std::string code;
};

/// Statements in which operand 0 is the variable `_0`, and holds the register's bits. Throws PtxError.
std::vector<PtxTranslation> translate_ptx(std::string_view text, const std::vector<AsmOperand>& operands);

}  // namespace tilewright::migrate
