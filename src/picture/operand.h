#pragma once

#include <optional>

#include "arch/instruction.h"
#include "picture/holders.h"
#include "tilewright/isa.h"

namespace tilewright::picture {

/// One register operand of a matrix instruction, seen from its lanes and from its elements.
class Operand {
 public:
  using Table = std::vector<std::vector<std::optional<isa::Element>>>;

  /// 'A', 'B' or 'D'. Throws ArgumentError for one that is never in registers.
  Operand(const isa::Instruction& instruction, char operand);
  /// The scales of 'A' or 'B'. Throws ArgumentError if the instruction takes none.
  static Operand scales(const arch::Instruction& record, char operand);

  std::string instruction;
  std::string name;
  DType dtype{};
  /// What the rows and the columns count, such as "i" and "k".
  std::string_view row_name;
  std::string_view column_name;
  int rows = 0;
  int columns = 0;
  int blocks = 1;
  /// [lane][slot].
  Table lanes;

  const std::vector<Holder>& holders(isa::Element element) const;
  /// Its size and type, and what there is to say of copies and unused slots, a line each.
  std::vector<std::string> summary() const;
  Picture picture() const;

 private:
  Operand() = default;
  size_t number_of(isa::Element element) const;
  void find_holders();

  std::vector<std::vector<Holder>> holders_;
};

}  // namespace tilewright::picture
