#include "picture/operand.h"

#include <algorithm>

#include "support/diagnostics.h"

namespace tilewright::picture {

Operand::Operand(const isa::Instruction& instruction, char operand)
    : instruction(instruction.name()),
      name(1, operand),
      dtype(operand == 'A'   ? instruction.a_type()
            : operand == 'B' ? instruction.b_type()
                             : instruction.d_type()),
      row_name(operand == 'B' ? "k" : "i"),
      column_name(operand == 'A' ? "k" : "j"),
      rows(operand == 'B' ? instruction.k() : instruction.m()),
      columns(operand == 'A' ? instruction.k() : instruction.n()),
      blocks(instruction.blocks()),
      lanes(instruction.layout(operand)) {
  find_holders();
}

Operand Operand::scales(const arch::Instruction& record, char operand) {
  if (!record.scales) fail<ArgumentError>("{} takes no scales; ask for A, B or D", record.name);
  const layout::Layout& layout = operand == 'A' ? record.scales->a : record.scales->b;
  Operand result;
  result.instruction = record.name;
  result.name = fmt::format("{}_scale", operand);
  result.dtype = parse_dtype("float8_e8m0fnu");
  result.row_name = operand == 'A' ? "i" : "group of k";
  result.column_name = operand == 'A' ? "group of k" : "j";
  result.rows = static_cast<int>(layout.extent(0));
  result.columns = static_cast<int>(layout.extent(1));
  for (int64_t lane = 0; lane < record.lanes; ++lane) {
    const std::vector<int64_t> at = layout.element_at<int64_t>({.thread = lane});
    result.lanes.push_back({isa::Element{static_cast<int>(at[0]), static_cast<int>(at[1])}});
  }
  result.find_holders();
  return result;
}

size_t Operand::number_of(isa::Element element) const {
  return (static_cast<size_t>(element.block) * rows + element.row) * columns + element.column;
}

void Operand::find_holders() {
  holders_.resize(number_of({.block = blocks}));
  for (int64_t lane = 0; lane < std::ssize(lanes); ++lane) {
    for (int64_t slot = 0; slot < std::ssize(lanes[lane]); ++slot) {
      if (const auto& element = lanes[lane][slot]) holders_[number_of(*element)].push_back({lane, slot});
    }
  }
}

const std::vector<Holder>& Operand::holders(isa::Element element) const {
  return holders_.at(number_of(element));
}

std::vector<std::string> Operand::summary() const {
  const size_t slots = lanes[0].size();
  std::vector<std::string> lines{fmt::format("{}: {}{} ({}) x {} ({}) of {}, in {} lanes of {} slot{}", name,
                                             blocks > 1 ? fmt::format("{} blocks, each ", blocks) : "", rows,
                                             row_name, columns, column_name, name_of(dtype), lanes.size(),
                                             slots, slots == 1 ? "" : "s")};
  if (const size_t copies = holders_[0].size(); copies > 1)
    lines.push_back(fmt::format("Each element is in {} lanes, and all must hold it.", copies));
  const auto is_unused = [](const auto& element) { return !element.has_value(); };
  const auto idle = std::ranges::count_if(
      lanes, [&](const auto& elements) { return std::ranges::all_of(elements, is_unused); });
  if (idle > 0) lines.push_back(fmt::format("{} of the lanes hold nothing.", idle));
  if (const auto unused = std::ranges::count_if(lanes[0], is_unused); unused > 0)
    lines.push_back(fmt::format("{} of a lane's slots are unused.", unused));
  return lines;
}

Picture Operand::picture() const {
  Picture result{.title = instruction, .notes = summary()};
  result.notes.emplace_back("A box gives the lane:slots that hold its elements.");
  for (int block = 0; block < blocks; ++block) {
    const auto holders_at = [&](int64_t row, int64_t column) {
      return holders({static_cast<int>(row), static_cast<int>(column), block});
    };
    result.panels.push_back(holders_panel(rows, columns, holders_at, {"lane", std::ssize(lanes)}));
    if (blocks > 1) result.panels.back().heading = fmt::format("block {}", block);
  }
  return result;
}

}  // namespace tilewright::picture
