#include "amdgcn/code.h"

#include "amdgcn/decoder.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

Action decode_single(Decoder& decoder) {
  for (const auto family : {decode_control, decode_scalar_alu, decode_scalar_memory, decode_vector_memory,
                            decode_lds, decode_matrix, decode_cross_lane, decode_vector_alu}) {
    if (Action action = family(decoder)) return action;
  }
  fail<KernelError>("the executor does not know the opcode {}", decoder.name());
}

void decode(const Machine& machine, std::string_view text, uint32_t word, Instruction& instruction) {
  constexpr std::string_view kDual = " :: ";
  const size_t join = text.find(kDual);
  Decoder first(machine, text.substr(0, join), word, instruction);
  instruction.name = first.name();
  try {
    if (join == std::string_view::npos) {
      instruction.run = decode_single(first);
    } else {
      Decoder second(machine, text.substr(join + kDual.size()), word, instruction);
      instruction.run = decode_dual(first, second);
      second.finish();
    }
    first.finish();
  } catch (const KernelError& error) {
    instruction.uses.clear();
    instruction.run = [reason = std::string(error.what())](Wave&) { throw KernelError(reason); };
  }
}

/// A line is "\ttext // address: word word <label>".
std::optional<Instruction> parse_line(const Machine& machine, std::string_view line) {
  const size_t comment = line.find("// ");
  if (!line.starts_with('\t') || comment == std::string_view::npos) return std::nullopt;
  std::vector<std::string_view> fields = split(line.substr(comment + 3), ' ');
  if (fields.size() < 2 || !strip_suffix(fields[0], ":")) return std::nullopt;
  const auto is_word = [](std::string_view text) { return text.size() == 8 && parse_integer(text, 16); };
  const std::string_view text = trim(line.substr(0, comment));

  Instruction instruction;
  instruction.address = parse_integer(fields[0], 16).value_or(0);
  instruction.bytes = 4 * (std::find_if_not(fields.begin() + 1, fields.end(), is_word) - fields.begin() - 1);
  instruction.text = text;
  decode(machine, text, parse_integer(fields[1], 16).value_or(0), instruction);
  return instruction;
}

}  // namespace

std::string describe(const Instruction& instruction) {
  return fmt::format("`{}` at {:#x}", instruction.text, instruction.address);
}

Code::Code(const Machine& machine, std::string_view listing) : machine_(machine) {
  for (const std::string_view line : split(listing, '\n')) {
    if (auto instruction = parse_line(machine, line)) instructions_.push_back(std::move(*instruction));
  }
  if (instructions_.empty()) fail<ArgumentError>("the code object holds no instructions");
  const auto ends = std::ranges::minmax_element(instructions_, {}, &Instruction::address);
  start_ = ends.min->address;
  const uint64_t words = (ends.max->address - start_) / 4 + 1;
  if (words > uint64_t{1} << 28) fail<ArgumentError>("the code object's instructions span more than 1 GiB");
  by_word_.assign(words, -1);
  for (size_t i = 0; i < instructions_.size(); ++i) by_word_[(instructions_[i].address - start_) / 4] = i;
}

}  // namespace tilewright::amdgcn
