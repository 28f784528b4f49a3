#include "amdgcn/decoder.h"

#include <map>

#include "numeric/convert.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

using Kind = Operand::Kind;

bool unwrap(std::string_view& text, std::string_view opening, std::string_view closing) {
  if (!text.starts_with(opening) || !text.ends_with(closing)) return false;
  text = text.substr(opening.size(), text.size() - opening.size() - closing.size());
  return true;
}

std::optional<Operand> parse_special(std::string_view text) {
  static const std::map<std::string_view, Operand> specials = {
      {"off", {}},
      {"null", {}},
      {"vcc", {Kind::Scalar, kVcc, 2}},
      {"vcc_lo", {Kind::Scalar, kVcc, 1}},
      {"vcc_hi", {Kind::Scalar, kVcc + 1, 1}},
      {"exec", {Kind::Scalar, kExec, 2}},
      {"exec_lo", {Kind::Scalar, kExec, 1}},
      {"exec_hi", {Kind::Scalar, kExec + 1, 1}},
      {"m0", {Kind::Scalar, kM0, 1}},
      {"flat_scratch", {Kind::Scalar, 102, 2}},
      {"flat_scratch_lo", {Kind::Scalar, 102, 1}},
      {"flat_scratch_hi", {Kind::Scalar, 103, 1}},
      {"src_scc", {Kind::Scc}},
      {"src_shared_base", {.value = kSharedAperture}},
      {"src_private_base", {.value = kPrivateAperture}},
  };
  const auto found = specials.find(text);
  return found == specials.end() ? std::nullopt : std::optional(found->second);
}

/// "v3", "s[4:7]", "v1.h".
std::optional<Operand> parse_register(std::string_view text) {
  Operand operand{Kind::Vector};
  if (strip_prefix(text, "ttmp")) {
    operand = {Kind::Scalar, kTtmp};
  } else if (strip_prefix(text, "s")) {
    operand.kind = Kind::Scalar;
  } else if (strip_prefix(text, "a")) {
    operand.index = kFirstAgpr;
  } else if (!strip_prefix(text, "v")) {
    return std::nullopt;
  }
  if (strip_suffix(text, ".h")) operand.shift = 16;
  if (operand.shift != 0 || strip_suffix(text, ".l")) operand.width = 16;
  unwrap(text, "[", "]");
  const auto first = parse_integer(text.substr(0, text.find(':')));
  const auto last = parse_integer(text.substr(text.find(':') + 1));
  if (!first || !last || operand.index + *last >= (operand.is_vector() ? kVectorRegisters : kScalarRegisters))
    return std::nullopt;
  operand.index += static_cast<int>(*first);
  operand.count = static_cast<int>(*last - *first + 1);
  return operand;
}

std::optional<uint64_t> parse_inline_float(std::string_view text, Type type) {
  static const std::map<std::string_view, double> values = {{"0.5", 0.5}, {"1.0", 1}, {"2.0", 2}, {"4.0", 4}};
  const double sign = strip_prefix(text, "-") ? -1 : 1;
  const bool is_inverse_turn = text.starts_with("0.15915494");
  if (!is_inverse_turn && !values.contains(text)) return std::nullopt;
  const double value = is_inverse_turn ? 0.15915494309189532 : sign * values.at(text);
  if (type.bits == 16 && type.kind == Type::Kind::Float) return numeric::from_double(value, DType::Float16);
  return numeric::from_double(value, type.bits == 64 ? DType::Float64 : DType::Float32);
}

std::optional<uint64_t> parse_constant(std::string_view text, Type type) {
  const auto integer = parse_integer(text);
  if (!integer) return parse_inline_float(text, type);
  const auto bits = static_cast<uint64_t>(*integer);
  if (type.bits < 64 || !text.starts_with("0x")) return bits;
  // A literal has 32 bits. In a double they are the high ones.
  if (type.kind == Type::Kind::Float) return bits >> 32 == 0 ? bits << 32 : bits;
  return type.kind == Type::Kind::Signed ? sign_extend(bits, 32) : field(bits, 0, 32);
}

Operand parse_operand(std::string_view text, Type type) {
  if (const auto constant = parse_constant(text, type)) return {.value = *constant};
  if (const auto named = parse_register(text)) return *named;
  if (const auto special = parse_special(text)) return *special;
  if (unwrap(text, "lit(", ")")) return parse_operand(text, type);
  const bool negate = strip_prefix(text, "-") || unwrap(text, "neg(", ")");
  const bool absolute = unwrap(text, "|", "|");
  const bool sign_extends = unwrap(text, "sext(", ")");
  if (!negate && !absolute && !sign_extends)
    fail<KernelError>("the executor does not know the operand {}", text);
  Operand operand = parse_operand(text, type);
  operand.negate = negate;
  operand.absolute = absolute;
  operand.sign_extends = sign_extends;
  return operand;
}

}  // namespace

Decoder::Decoder(const Machine& machine, std::string_view text, uint32_t word, Instruction& instruction)
    : machine_(machine), instruction_(instruction), word_(word) {
  // An operand follows the mnemonic or a comma, and the words after the last are modifiers.
  bool operand_follows = true;
  for (std::string_view token : split(text, ' ')) {
    if (name_.empty()) {
      name_ = token;
    } else if (operand_follows) {
      operand_follows = strip_suffix(token, ",");
      operands_.push_back(token);
    } else {
      modifiers_.push_back(token);
    }
  }
  for (const char* suffix : {"_dpp", "_sdwa", "_e32", "_e64"}) strip_suffix(name_, suffix);
}

Operand Decoder::next(Type type) {
  if (remaining() == 0) fail<KernelError>("the executor does not know this form of {}", name_);
  return parse_operand(operands_[next_++], type);
}

Operand Decoder::record(const Operand& operand, bool written, std::optional<Queue> queue) {
  if (operand.count == 0) return operand;
  const RegisterUse use = use_of(operand);
  instruction_.uses.push_back({use.first, use.count, written, queue});
  if (operand.is_vector()) {
    int& needed = operand.index < kFirstAgpr ? instruction_.vgprs : instruction_.agprs;
    needed = std::max(needed, operand.index % kFirstAgpr + operand.count);
  }
  return operand;
}

std::optional<std::string_view> Decoder::text(std::string_view name) {
  for (auto modifier = modifiers_.begin(); modifier != modifiers_.end(); ++modifier) {
    std::string_view value = *modifier;
    if (strip_prefix(value, name) && (value.empty() || strip_prefix(value, ":"))) {
      modifiers_.erase(modifier);
      return value;
    }
  }
  return std::nullopt;
}

std::optional<int64_t> Decoder::number(std::string_view name) {
  const auto value = text(name);
  if (!value) return std::nullopt;
  if (const auto integer = parse_integer(*value)) return integer;
  fail<KernelError>("the executor does not know the modifier {}:{}", name, *value);
}

std::vector<int> Decoder::list(std::string_view name) {
  std::string_view value = text(name).value_or("");
  unwrap(value, "[", "]");
  std::vector<int> items;
  for (const std::string_view item : split(value, ',')) items.push_back(parse_integer(item).value_or(0));
  return items;
}

uint32_t Decoder::bits(std::string_view name, uint32_t otherwise) {
  const std::vector<int> items = list(name);
  uint32_t result = items.empty() ? otherwise : 0;
  for (size_t i = 0; i < items.size(); ++i) result |= items[i] << i;
  return result;
}

void Decoder::skip_cache_policy() {
  for (const char* name : {"glc", "slc", "dlc", "scc", "sc0", "sc1", "nt", "nv", "th", "scope"}) flag(name);
}

void Decoder::skip_rest() {
  skip(remaining());
  modifiers_.clear();
}

void Decoder::finish() const {
  if (remaining() > 0) fail<KernelError>("the executor does not know this form of {}", name_);
  if (!modifiers_.empty())
    fail<KernelError>("the executor does not know the modifier {} of {}", modifiers_.front(), name_);
}

}  // namespace tilewright::amdgcn
