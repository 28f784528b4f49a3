#include <algorithm>
#include <bit>
#include <cctype>
#include <charconv>
#include <ostream>
#include <sstream>

#include "cli/command.h"
#include "cli/report.h"
#include "compiler/options.h"
#include "picture/operand.h"
#include "support/diagnostics.h"

namespace tilewright::cli {
namespace {

using picture::Holder;
using picture::Operand;

constexpr size_t kTerminalColumns = 120;

int parse_number(const std::string& text, std::string_view what, int limit) {
  int number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size() || number < 0 || number >= limit)
    fail<ArgumentError>("{} must be a whole number from 0 to {}, not \"{}\"", what, limit - 1, text);
  return number;
}

/// With no --target: the default one, or else the first that has the instruction.
const arch::Target& target_for(const Arguments& arguments) {
  const arch::Target& chosen =
      compiler::guess_target(compiler::parse_target(arguments.get("target")), compiler::Executor::Sim);
  const auto has_it = [&](const arch::Target& target) {
    return std::ranges::count(arch::instructions_for(target), arguments.positionals[0],
                              &arch::Instruction::name) > 0;
  };
  if (arguments.has("target") || has_it(chosen)) return chosen;
  const auto other = std::ranges::find_if(arch::targets(), has_it);
  return other == arch::targets().end() ? chosen : *other;
}

Operand operand_for(const Arguments& arguments, const arch::Target& target) {
  const auto type = [&](const char* option) {
    return arguments.has(option) ? std::optional(parse_dtype(arguments.get(option))) : std::nullopt;
  };
  const int lanes = parse_number(arguments.get("lanes", "0"), "--lanes", target.max_threads + 1);
  const isa::Options form{.lanes = lanes, .a_type = type("a-type"), .b_type = type("b-type")};
  const std::string& instruction = arguments.positionals[0];
  std::string name = arguments.positionals.size() > 1 ? arguments.positionals[1] : "A";
  for (char& letter : name) letter = static_cast<char>(std::toupper(static_cast<unsigned char>(letter)));
  if (name == "A_SCALE" || name == "B_SCALE")
    return Operand::scales(arch::find_instruction(instruction, target, {lanes, form.a_type, form.b_type}),
                           name[0]);
  if (name != "A" && name != "B" && name != "C" && name != "D") {
    fail<ArgumentError>("the operand must be A, B, C, D, A_scale or B_scale, not \"{}\"",
                        arguments.positionals[1]);
  }
  Operand operand(isa::instruction(instruction, target.name, form), name == "C" ? 'D' : name[0]);
  operand.name = name;
  return operand;
}

Json json_of(const Operand& operand, const std::optional<isa::Element>& element) {
  if (!element) return nullptr;
  Json indices = Json::array({element->row, element->column});
  if (operand.blocks > 1) indices.push_back(element->block);
  return indices;
}

/// Registers are 32 bits wide, so a float64 runs on into the next.
Json describe(const Operand& operand, Holder holder) {
  const int64_t bits = bits_of(operand.dtype);
  const int64_t first = holder.slot * bits;
  return {{"element", json_of(operand, operand.lanes[holder.thread][holder.slot])},
          {"lane", holder.thread},
          {"slot", holder.slot},
          {"register", first / 32},
          {"bits", Json::array({first % 32, first % 32 + bits - 1})}};
}

/// With no block given, the element of every block.
std::vector<Holder> places_of_element(const Operand& operand, std::string text) {
  std::erase_if(text,
                [](char letter) { return std::string_view("()[] ").find(letter) != std::string::npos; });
  std::vector<std::string> parts;
  std::istringstream stream(text + ",");
  for (std::string part; std::getline(stream, part, ',');) parts.push_back(part);
  if (parts.size() != 2 && parts.size() != 3)
    fail<ArgumentError>("--element takes ROW,COLUMN or ROW,COLUMN,BLOCK, not \"{}\"", text);
  const int row = parse_number(parts[0], "the row of " + operand.name, operand.rows);
  const int column = parse_number(parts[1], "the column of " + operand.name, operand.columns);
  if (parts.size() == 3)
    return operand.holders({row, column, parse_number(parts[2], "the block", operand.blocks)});
  std::vector<Holder> places;
  for (int block = 0; block < operand.blocks; ++block)
    std::ranges::copy(operand.holders({row, column, block}), std::back_inserter(places));
  return places;
}

std::vector<Holder> places_of_lane(const Operand& operand, const std::string& text) {
  const int lane = parse_number(text, "--lane", static_cast<int>(operand.lanes.size()));
  std::vector<Holder> places(operand.lanes[lane].size(), {lane});
  for (int64_t slot = 0; slot < std::ssize(places); ++slot) places[slot].slot = slot;
  return places;
}

void print_places(const Operand& operand, Json places, std::ostream& out) {
  for (Json& place : places) {
    const Json& at = place["element"];
    place["element"] = at.is_null() ? "unused"
                                    : fmt::format("{}[{}, {}]{}", operand.name, at[0].dump(), at[1].dump(),
                                                  at.size() > 2 ? " of block " + at[2].dump() : "");
    place["bits"] = place["bits"][0].dump() + "-" + place["bits"][1].dump();
  }
  print_table(places, {"element", "lane", "slot", "register", "bits"}, out);
}

/// Columns that do not fit the terminal go on below.
void print_block(const Operand& operand, int block, std::ostream& out) {
  std::vector<std::string> cells;
  size_t width = 0;
  for (int cell = 0; cell < operand.rows * operand.columns; ++cell) {
    const auto& holders = operand.holders({cell / operand.columns, cell % operand.columns, block});
    cells.push_back(fmt::format("{}:{}", picture::threads_of(holders), holders[0].slot));
    width = std::max(width, cells.back().size() + 1);
  }
  const auto together = static_cast<int>(std::bit_floor((kTerminalColumns - 4) / width));
  for (int first = 0; first < operand.columns; first += together) {
    const int end = std::min(first + together, operand.columns);
    out << (operand.blocks > 1 ? fmt::format("\nblock {}", block) : "") << "\n    ";
    for (int column = first; column < end; ++column) out << fmt::format("{:>{}}", column, width);
    for (int row = 0; row < operand.rows; ++row) {
      out << fmt::format("\n{:>3} ", row);
      for (int column = first; column < end; ++column)
        out << fmt::format("{:>{}}", cells[row * operand.columns + column], width);
    }
    out << "\n";
  }
}

Json describe(const Operand& operand, const arch::Target& target) {
  Json lanes = Json::array();
  for (const auto& elements : operand.lanes) {
    Json& slots = lanes.emplace_back(Json::array());
    for (const auto& element : elements) slots.push_back(json_of(operand, element));
  }
  return {{"instruction", operand.instruction},
          {"target", target.name},
          {"operand", operand.name},
          {"dtype", name_of(operand.dtype)},
          {"rows", operand.rows},
          {"columns", operand.columns},
          {"blocks", operand.blocks},
          {"lanes", operand.lanes.size()},
          {"slots", operand.lanes[0].size()},
          {"layout", lanes}};
}

void check_usage(const Arguments& arguments) {
  if (arguments.positionals.empty() || arguments.positionals.size() > 2) {
    fail<ArgumentError>(
        "give an instruction and an operand, as in `tilewright layout v_mfma_f32_16x16x16_f16 A`; "
        "`tilewright instructions` lists them");
  }
  for (const auto& [one, other] : {std::pair("element", "lane"), std::pair("svg", "json"),
                                   std::pair("svg", "element"), std::pair("svg", "lane")}) {
    if (arguments.has(one) && arguments.has(other))
      fail<ArgumentError>("give --{} or --{}, not both", one, other);
  }
}

int answer(const Operand& operand, const Arguments& arguments, std::ostream& out) {
  Json places = Json::array();
  for (const Holder holder : arguments.has("lane") ? places_of_lane(operand, arguments.get("lane"))
                                                   : places_of_element(operand, arguments.get("element")))
    places.push_back(describe(operand, holder));
  if (arguments.has("json")) {
    print_json(places, out);
  } else {
    print_places(operand, places, out);
  }
  return 0;
}

int show_layout(const Arguments& arguments, std::ostream& out) {
  check_usage(arguments);
  const arch::Target& target = target_for(arguments);
  const Operand operand = operand_for(arguments, target);
  if (arguments.has("element") || arguments.has("lane")) return answer(operand, arguments, out);
  const std::string title = fmt::format("{} on {}", operand.instruction, target.name);
  if (arguments.has("json")) {
    print_json(describe(operand, target), out);
  } else if (arguments.has("svg")) {
    picture::Picture drawing = operand.picture();
    drawing.title = title;
    out << picture::to_svg(drawing);
  } else {
    out << title << "\n";
    for (const std::string& line : operand.summary()) out << line << "\n";
    out << "A cell gives the lane:slot that holds its element.\n";
    for (int block = 0; block < operand.blocks; ++block) print_block(operand, block, out);
  }
  return 0;
}

}  // namespace

Command layout_command() {
  return {"layout",
          "Show which lanes and registers hold an instruction's operand.",
          "INSTRUCTION [A|B|C|D|A_scale|B_scale]",
          {{"target", "NAME", "by default, one that has the instruction"},
           {"lanes", "N", "32 or 64, for RDNA"},
           {"a-type", "TYPE", "A's type, where the instruction takes several"},
           {"b-type", "TYPE", "B's type, likewise"},
           {"element", "I,K", "where is this element? A third number picks a block"},
           {"lane", "L", "what does this lane hold?"},
           kJsonOption,
           {"svg", "", "print an SVG picture"}},
          show_layout};
}

}  // namespace tilewright::cli
