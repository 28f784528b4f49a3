#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tilewright/error.h"

namespace tilewright::migrate {

/// PTX that is malformed, or has no translation.
class PtxError : public Error {
 public:
  PtxError(size_t offset, const std::string& reason) : Error(reason), offset(offset) {}
  size_t offset;
};

struct PtxValue {
  enum Kind { kOperand, kName, kInteger, kReal, kSink };

  Kind kind = kSink;
  /// A name has no `%`. A real is as PTX writes it.
  std::string text;
  /// The integer, or the number of the asm statement's operand.
  long long number = 0;
  /// By `!`.
  bool negated = false;
};

struct PtxOperand {
  /// `a`, `{a, b}`, `a|b`, and `[a + b]`, whose values add up.
  enum Kind { kValue, kVector, kPair, kAddress };

  Kind kind = kValue;
  std::vector<PtxValue> values;
};

struct PtxStatement {
  enum Kind { kOpen, kClose, kLabel, kRegisters, kInstruction };

  Kind kind = kInstruction;
  /// Offsets in the text.
  size_t begin = 0;
  size_t end = 0;
  /// The label, the registers' type, or the instruction with its qualifiers.
  std::string name;
  /// None or one.
  std::vector<PtxValue> guard;
  std::vector<PtxOperand> operands;
  std::vector<std::string> registers;
};

/// Parses the text of an asm statement, in which `%0` is an operand. Throws PtxError.
std::vector<PtxStatement> parse_ptx(std::string_view text);

}  // namespace tilewright::migrate
