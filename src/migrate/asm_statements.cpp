#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "migrate/ptx_parser.h"
#include "migrate/ptx_translation.h"
#include "migrate/rewrite.h"

// `asm("add.s32 %0, %0, %1;" : "+r"(x) : "r"(y))` becomes
// `tw_asm([](auto& _0, auto _1) { tw_ptx<"add.s32">(_0, _0, _1); }, tw_out<'r'>(x), tw_in<'r'>(y))`.
// Each part stays where it stood, and so do the comments and directives between the parts.
namespace tilewright::migrate {
namespace {

struct Refusal {
  int line;
  std::string reason;
};

int colons(const Token& token) { return token == ":" ? 1 : token == "::" ? 2 : 0; }

/// Host code has asm statements too. Only PTX has a dot inside a word.
bool looks_like_ptx(std::string_view text) {
  const auto alphanumeric = [](char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; };
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    if (text[at] == '.' && alphanumeric(text[at - 1]) && alphanumeric(text[at + 1])) return true;
  }
  return text.find(".reg") != std::string_view::npos || text.starts_with("trap");
}

class AsmStatement {
 public:
  AsmStatement(Rewrite& rewrite, int keyword, int open)
      : rewrite_(rewrite),
        tokens_(rewrite.tokens),
        keyword_(keyword),
        open_(open),
        close_(tokens_.partner(open)) {
    text_end_ = open + 1;
    while (text_end_ < close_ && colons(tokens_[text_end_]) == 0) text_end_ = tokens_.next(text_end_);
    for (int at = open + 1; at < text_end_; ++at) {
      starts_.push_back(text_.size());
      if (tokens_[at].kind == Token::kString) text_ += string_value(tokens_[at].text);
      computed_ |= tokens_[at].kind != Token::kString;
    }
  }

  void rewrite() {
    if (!computed_ && !rewrite_.on_device[keyword_] && !looks_like_ptx(text_)) {
      if (!text_.empty())
        report(Finding::kWarning, {line(), "this asm statement is not PTX, so it stays as it is"});
      return;
    }
    try {
      read_operands();
      computed_ ? translate_each_text() : translate_in_place();
    } catch (const Refusal& refusal) {
      report(Finding::kUntranslated, refusal);
      replace_head(fmt::format("TW_UNTRANSLATED({}, ", string_literal(refusal.reason)));
      return;
    }
    replace_head(
        fmt::format("tw_asm([]({}) {{ {}", parameters(), computed_ ? "constexpr tw_text tw_code = " : ""));
    rewrite_operands();
  }

 private:
  int line() const { return tokens_[keyword_].line; }
  void report(Finding::Kind kind, const Refusal& refusal) const {
    rewrite_.report(kind, refusal.line, refusal.reason);
  }

  void read_operands() {
    int section = 0;
    for (int at = text_end_; at < close_; ++at) {
      const Token& token = tokens_[at];
      section += colons(token);
      if (token.after_directive && at > text_end_)
        throw Refusal{token.line, "a directive splits the asm operands"};
      if (colons(token) > 0 || token == "," || section > 2) continue;
      if (token.kind != Token::kString || tokens_[at + 1] != "(") {
        throw Refusal{token.line,
                      fmt::format("an asm operand starts with {}; write it as \"r\"(x)", token.text)};
      }
      std::string constraint = string_value(token.text);
      const bool written = constraint.starts_with('=') || constraint.starts_with('+');
      std::erase_if(constraint, [](char c) { return c == '=' || c == '+' || c == '&'; });
      if (!among(constraint, written ? "h r l f d" : "h r l f d n") || written != (section == 1)) {
        throw Refusal{token.line, fmt::format("the {} constraint {} has no translation",
                                              section == 1 ? "output" : "input", token.text)};
      }
      operands_.push_back({constraint[0], written});
      constraints_.push_back(at);
      at = tokens_.next(at + 1) - 1;
    }
  }

  /// The string that holds this offset of the text.
  int piece_at(size_t offset) const {
    return open_ +
           static_cast<int>(std::upper_bound(starts_.begin(), starts_.end(), offset) - starts_.begin());
  }

  void translate_in_place() {
    if (starts_.empty()) throw Refusal{line(), "the asm statement has no text"};
    std::vector<std::string> codes(starts_.size());
    try {
      for (const PtxTranslation& part : translate_ptx(text_, operands_)) {
        const int first = piece_at(part.begin);
        for (int at = first + 1; part.end > 0 && at <= piece_at(part.end - 1); ++at) {
          if (tokens_[at].after_directive) throw PtxError(part.begin, "a directive splits a PTX instruction");
        }
        std::string& code = codes[first - open_ - 1];
        code += (code.empty() || part.code.empty() ? "" : " ") + part.code;
      }
    } catch (const PtxError& error) {
      throw Refusal{tokens_[piece_at(error.offset)].line, error.what()};
    }
    for (int i = 0; i < std::ssize(codes); ++i)
      rewrite_.edits.replace(tokens_[open_ + 1 + i], std::move(codes[i]));
  }

  /// Macros make the text, so the C++ compiler picks among the texts that they can make.
  void translate_each_text() {
    const std::vector<std::string> texts =
        rewrite_.program.macros.strings(tokens_, {open_ + 1, text_end_}, rewrite_.macro);
    const char* unknown = "macros build this PTX, and no call in the migrated files gives its text";
    if (texts.empty()) throw Refusal{line(), unknown};
    tail_ += ';';
    for (const std::string& text : texts) {
      tail_ += fmt::format(" if constexpr (tw_code == {}) {{", string_literal(text));
      try {
        for (const PtxTranslation& part : translate_ptx(text, operands_)) tail_ += " " + part.code;
      } catch (const PtxError& error) {
        report(Finding::kUntranslated, {line(), error.what()});
        tail_ += fmt::format(" TW_UNTRANSLATED({});", string_literal(error.what()));
      }
      tail_ += " } else";
    }
    tail_ += fmt::format(" {{ TW_UNTRANSLATED({}); }}", string_literal(unknown));
  }

  std::string parameters() const {
    std::vector<std::string> names;
    for (const AsmOperand& operand : operands_) {
      names.push_back(fmt::format("auto{} _{}", operand.written ? "&" : "", names.size()));
    }
    return fmt::format("{}", fmt::join(names, ", "));
  }

  void replace_head(std::string text) const {
    for (int at = keyword_; at < open_; ++at) rewrite_.edits.remove(tokens_[at]);
    rewrite_.edits.replace(tokens_[open_], std::move(text));
  }

  void rewrite_operands() const {
    Edits& edits = rewrite_.edits;
    const std::string end = tail_ + (operands_.empty() ? " }" : " },");
    edits.insert(tokens_[text_end_].after_directive ? tokens_[text_end_].begin : tokens_[text_end_ - 1].end,
                 end);
    size_t next = 0;
    for (int at = text_end_; at < close_; ++at) {
      if (next == constraints_.size() || at != constraints_[next]) {
        const bool separates = tokens_[at] == "," && next < constraints_.size();
        if (!separates) edits.remove(tokens_[at]);
        continue;
      }
      const AsmOperand& operand = operands_[next++];
      edits.replace(tokens_[at],
                    fmt::format("tw_{}<'{}'>", operand.written ? "out" : "in", operand.constraint));
      at = tokens_.next(at + 1) - 1;
      if (next < constraints_.size() && tokens_[at + 1] != ",") edits.insert(tokens_[at].end, ",");
    }
  }

  Rewrite& rewrite_;
  const Stream& tokens_;
  int keyword_;
  int open_;
  int close_;
  /// The token after the text.
  int text_end_ = 0;
  std::string text_;
  /// Where each of the text's tokens starts in it.
  std::vector<size_t> starts_;
  bool computed_ = false;
  std::string tail_;
  std::vector<AsmOperand> operands_;
  std::vector<int> constraints_;
};

}  // namespace

void rewrite_asm_statements(Rewrite& rewrite) {
  const Stream& tokens = rewrite.tokens;
  for (int at = 0; at < tokens.size(); ++at) {
    if (!among(tokens[at].text, "asm __asm __asm__")) continue;
    int open = at + 1;
    while (among(tokens[open].text, "volatile __volatile __volatile__")) ++open;
    if (tokens[open] == "(" && tokens.partner(open) > open) {
      AsmStatement(rewrite, at, open).rewrite();
      at = tokens.partner(open);
    } else {
      const char* reason = "the parentheses of an asm statement must follow its keyword directly";
      rewrite.report(Finding::kUntranslated, tokens[at].line, reason);
      rewrite.edits.insert(tokens[at].begin, fmt::format("TW_UNTRANSLATED({}); ", string_literal(reason)));
    }
  }
}

}  // namespace tilewright::migrate
