#include "migrate/ptx_translation.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <optional>
#include <utility>

#include "emit/sycl_header.h"
#include "migrate/ptx_forms.h"
#include "migrate/ptx_parser.h"
#include "migrate/tokens.h"

namespace tilewright::migrate {
namespace {

/// C++ compilers refuse much deeper nesting.
constexpr size_t kMaxScopes = 64;

constexpr std::pair<std::string_view, std::string_view> kRegisterTypes[] = {
    {"pred", "bool"},
    {"b8 u8 s8", "uint8_t"},
    {"b16 u16 s16 f16", "uint16_t"},
    {"b32 u32 s32 f32 f16x2", "uint32_t"},
    {"b64 u64 s64 f64", "uint64_t"},
};

constexpr std::string_view kSpecialRegisters =
    "laneid warpid WARP_SZ tid.x tid.y tid.z ntid.x ntid.y ntid.z ctaid.x ctaid.y ctaid.z nctaid.x nctaid.y "
    "nctaid.z lanemask_eq lanemask_lt lanemask_le lanemask_gt lanemask_ge dynamic_smem_size";

std::string_view opcode_of(std::string_view name) { return name.substr(0, name.find('.')); }

std::string real_literal(std::string_view text) {
  const std::string_view sign = text.substr(0, text[0] == '-' ? 1 : 0);
  text.remove_prefix(sign.size());
  const char radix = static_cast<char>(text[1] | 0x20);
  if (radix == 'f') return fmt::format("{}__uint_as_float(0x{})", sign, text.substr(2));
  if (radix == 'd') return fmt::format("{}__longlong_as_double(0x{})", sign, text.substr(2));
  return fmt::format("{}{}", sign, text);
}

class Translator {
 public:
  Translator(const std::vector<PtxStatement>& statements, const std::vector<AsmOperand>& operands)
      : statements_(statements), operands_(operands) {}

  std::vector<PtxTranslation> run() {
    find_labels();
    std::vector<PtxTranslation> translations;
    for (const PtxStatement& statement : statements_) {
      statement_ = &statement;
      follow_scopes();
      translations.push_back({statement.begin, statement.end, translate()});
    }
    if (sets_carry_) translations.insert(translations.begin(), {0, 0, "bool tw_carry = false;"});
    return translations;
  }

 private:
  template <class... Args>
  [[noreturn]] void refuse(fmt::format_string<Args...> format, Args&&... args) const {
    throw PtxError(statement_->begin, fmt::format(format, std::forward<Args>(args)...));
  }

  void follow_scopes() {
    if (statement_->kind == PtxStatement::kOpen) scopes_.push_back(statement_->end);
    if (statement_->kind == PtxStatement::kClose) scopes_.pop_back();
    if (scopes_.size() > kMaxScopes) refuse("PTX scopes nest over {} deep", kMaxScopes);
  }

  /// A branch may name a label that follows it.
  void find_labels() {
    for (const PtxStatement& statement : statements_) {
      statement_ = &statement;
      follow_scopes();
      if (statement.kind == PtxStatement::kLabel) declare(labels_, statement.name);
    }
  }

  /// C++ names by scope and PTX name.
  using Names = std::map<std::pair<size_t, std::string>, std::string>;

  const std::string& declare(Names& names, const std::string& name) const {
    std::string spelling = fmt::format("tw_{}_{}", name, names.size());
    std::replace_if(
        spelling.begin(), spelling.end(), [](char c) { return c == '$' || c == '.' || c == ':'; }, '_');
    return names[{scopes_.back(), name}] = spelling;
  }

  const std::string* find(const Names& names, const std::string& name) const {
    for (size_t depth = scopes_.size(); depth > 0; --depth) {
      if (const auto found = names.find({scopes_[depth - 1], name}); found != names.end())
        return &found->second;
    }
    return nullptr;
  }

  std::string translate() {
    switch (statement_->kind) {
      case PtxStatement::kOpen: return "{";
      case PtxStatement::kClose: return "}";
      case PtxStatement::kLabel: return *find(labels_, statement_->name) + ":;";
      case PtxStatement::kRegisters: return registers();
      case PtxStatement::kInstruction: break;
    }
    const std::string_view opcode = opcode_of(statement_->name);
    std::string code = opcode == "mma" ? mma() : opcode == "bra" ? branch() : call();
    if (code.empty() || statement_->guard.empty()) return code;
    return fmt::format("if ({}) {}", value(statement_->guard[0], /*written=*/false), code);
  }

  std::string registers() {
    std::vector<std::string> names;
    for (const std::string& name : statement_->registers) names.push_back(declare(registers_, name));
    for (const auto& [types, spelling] : kRegisterTypes) {
      if (!among(statement_->name, types)) continue;
      return names.empty() ? "" : fmt::format("{} {};", spelling, fmt::join(names, ", "));
    }
    refuse("PTX registers of type .{} have no translation", statement_->name);
  }

  std::string branch() const {
    const std::vector<PtxOperand>& operands = statement_->operands;
    const std::string* label = operands.size() == 1 ? find(labels_, operands[0].values[0].text) : nullptr;
    if (label == nullptr) refuse("PTX bra needs a label of the same asm statement");
    return fmt::format("goto {};", *label);
  }

  std::string mma() const {
    const std::optional<emit::SyclMma> form = emit::find_sycl_mma(statement_->name);
    if (!form) refuse("PTX {} has no translation", statement_->name);
    const int counts[] = {form->d.count, form->a.count, form->b.count, form->c.count};
    const auto fits = [](const PtxOperand& operand, int count) {
      return operand.kind == PtxOperand::kVector && std::ssize(operand.values) == count;
    };
    const std::vector<PtxOperand>& operands = statement_->operands;
    if (!std::equal(operands.begin(), operands.end(), std::begin(counts), std::end(counts), fits)) {
      refuse("PTX {} takes four vectors, of {} registers", statement_->name, fmt::join(counts, ", "));
    }
    const std::string_view function = form->function;
    return fmt::format("tw_mma{}{}({});",
                       function.find("satfinite") != std::string_view::npos ? "_satfinite" : "",
                       function.substr(function.find('<')), arguments(operands.size(), 1));
  }

  std::string call() {
    const PtxForm form = find_form(*statement_);
    if (form.name.empty()) return "";
    std::string list = arguments(form.operands, form.outputs);
    const bool reads_carry = among(opcode_of(form.name), "addc subc madc");
    if (reads_carry && !sets_carry_) {
      refuse("PTX {} reads the carry of another asm statement; join the statements", form.name);
    }
    if (reads_carry || form.name.find(".cc") != std::string::npos) {
      sets_carry_ = true;
      list += ", tw_carry";
    }
    return fmt::format("tw_ptx<\"{}\">({});", form.name, list);
  }

  std::string arguments(size_t count, size_t outputs) const {
    std::vector<std::string> texts;
    for (size_t i = 0; i < count; ++i) texts.push_back(operand(statement_->operands[i], i < outputs));
    return fmt::format("{}", fmt::join(texts, ", "));
  }

  std::string operand(const PtxOperand& operand, bool written) const {
    std::vector<std::string> texts;
    for (const PtxValue& part : operand.values) texts.push_back(value(part, written));
    if (operand.kind == PtxOperand::kValue) return texts[0];
    const bool address = operand.kind == PtxOperand::kAddress;
    return fmt::format("{}({})", address ? "tw_address" : "tw_list", fmt::join(texts, ", "));
  }

  std::string value(const PtxValue& value, bool written) const {
    if (value.kind == PtxValue::kSink && !written) refuse("PTX {} reads the sink _", statement_->name);
    if (value.kind == PtxValue::kSink) return "tw_sink()";
    const char* sign = value.negated ? "!" : "";
    const std::string* declared = value.kind == PtxValue::kName ? find(registers_, value.text) : nullptr;
    if (declared != nullptr && !(written && value.negated)) return sign + *declared;
    if (value.kind == PtxValue::kOperand) {
      if (value.number >= std::ssize(operands_)) {
        refuse("the PTX names %{}, but the statement has {} operands", value.number, operands_.size());
      }
      if (written && !operands_[value.number].written) {
        refuse("PTX {} writes the input %{}; make it an output with a + constraint", statement_->name,
               value.number);
      }
      return fmt::format("{}_{}", sign, value.number);
    }
    if (value.kind == PtxValue::kName && declared == nullptr && !among(value.text, kSpecialRegisters)) {
      refuse(
          "the PTX name {} is neither declared in this asm statement nor a special register that has a "
          "translation",
          value.text);
    }
    if (written) refuse("PTX {} must write to a register", statement_->name);
    if (value.kind == PtxValue::kName) return fmt::format("{}tw_special<\"{}\">()", sign, value.text);
    if (value.kind == PtxValue::kReal) return sign + real_literal(value.text);
    const bool small = value.number > -65536 && value.number < 256;
    return small ? fmt::format("{}{}", sign, value.number)
                 : fmt::format("{}{:#x}", sign, static_cast<unsigned long long>(value.number));
  }

  const std::vector<PtxStatement>& statements_;
  const std::vector<AsmOperand>& operands_;
  const PtxStatement* statement_ = nullptr;
  /// Each is known by the offset where it starts.
  std::vector<size_t> scopes_ = {0};
  Names labels_;
  Names registers_;
  bool sets_carry_ = false;
};

}  // namespace

std::vector<PtxTranslation> translate_ptx(std::string_view text, const std::vector<AsmOperand>& operands) {
  return Translator(parse_ptx(text), operands).run();
}

}  // namespace tilewright::migrate
