#include "migrate/ptx_parser.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <charconv>

#include "migrate/tokens.h"

namespace tilewright::migrate {
namespace {

/// The registers that all the `name<count>` of one statement may add up to.
constexpr unsigned long long kMaxNumberedRegisters = 256;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_word_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$';
}

template <class Number, class... Base>
bool read_whole(std::string_view text, Number& number, Base... base) {
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number, base...);
  return error == std::errc() && end == text.data() + text.size();
}

class Parser {
 public:
  explicit Parser(std::string_view text) : text_(text) {}

  std::vector<PtxStatement> run() {
    std::vector<PtxStatement> statements;
    int depth = 0;
    while (skip_space(), at_ < text_.size()) {
      if (take(';')) continue;
      const size_t begin = at_;
      PtxStatement& statement = statements.emplace_back(read_statement());
      statement.begin = begin;
      statement.end = at_;
      depth += (statement.kind == PtxStatement::kOpen) - (statement.kind == PtxStatement::kClose);
      if (depth < 0) throw PtxError(begin, "a } closes no scope of this asm statement; join the statements");
    }
    if (depth > 0) throw PtxError(at_, "a { is not closed in this asm statement; join the statements");
    return statements;
  }

 private:
  char peek(size_t ahead = 0) const { return at_ + ahead < text_.size() ? text_[at_ + ahead] : '\0'; }

  [[noreturn]] void expected(std::string_view what) const {
    const std::string found = at_ < text_.size() ? string_literal(text_.substr(at_, 12)) : "the end";
    const std::string subject = instruction_.empty()
                                    ? "malformed PTX"
                                    : fmt::format("PTX {} is malformed or has no translation", instruction_);
    throw PtxError(at_, fmt::format("{}: expected {} before {}", subject, what, found));
  }

  void skip_space() {
    while (true) {
      if (std::isspace(static_cast<unsigned char>(peek())) != 0) {
        ++at_;
      } else if (peek() == '/' && peek(1) == '/') {
        at_ = std::min(text_.find('\n', at_), text_.size());
      } else if (peek() == '/' && peek(1) == '*') {
        const size_t end = text_.find("*/", at_ + 2);
        if (end == std::string_view::npos) throw PtxError(at_, "malformed PTX: a comment has no closing */");
        at_ = end + 2;
      } else {
        return;
      }
    }
  }

  bool take(char c) {
    skip_space();
    if (peek() != c) return false;
    ++at_;
    return true;
  }

  void expect(char c) {
    if (!take(c)) expected(fmt::format("'{}'", c));
  }

  /// With its dots, and the `::` of qualifiers such as `shared::cta`.
  std::string read_word(std::string_view what) {
    skip_space();
    while (peek() == '%') ++at_;
    const size_t begin = at_;
    while (is_word_character(peek()) || peek() == '.' || (peek() == ':' && peek(1) == ':')) {
      at_ += peek() == ':' ? 2 : 1;
    }
    if (at_ == begin) expected(what);
    return std::string(text_.substr(begin, at_ - begin));
  }

  /// PTX allows spaces before a qualifier.
  std::string read_qualified_word() {
    std::string word = read_word("an instruction");
    while (skip_space(), peek() == '.' && !is_digit(peek(1))) word += read_word("a qualifier");
    return word;
  }

  PtxStatement read_statement() {
    instruction_.clear();
    if (take('{')) return {PtxStatement::kOpen};
    if (take('}')) return {PtxStatement::kClose};
    PtxStatement statement;
    if (take('@')) statement.guard.push_back(read_value());
    const size_t begin = at_;
    statement.name = read_qualified_word();
    if (statement.guard.empty() && statement.name.starts_with(".reg.")) return read_registers(statement.name);
    if (statement.name[0] == '.') {
      throw PtxError(begin, fmt::format("the PTX directive {} has no translation", statement.name));
    }
    if (statement.guard.empty() && take(':')) return {.kind = PtxStatement::kLabel, .name = statement.name};
    if (take(';')) return statement;
    instruction_ = statement.name;
    do statement.operands.push_back(read_operand());
    while (take(','));
    expect(';');
    return statement;
  }

  PtxStatement read_registers(const std::string& head) {
    PtxStatement statement{.kind = PtxStatement::kRegisters, .name = head.substr(5)};
    do {
      const std::string name = read_word("a register's name");
      if (!take('<')) {
        statement.registers.push_back(name);
        continue;
      }
      const auto count = static_cast<unsigned long long>(read_number().number);
      if (count > kMaxNumberedRegisters - numbered_ || name.size() > 64) {
        throw PtxError(at_, fmt::format("an asm statement may declare at most {} registers by name<count>, "
                                        "with names of up to 64 characters",
                                        kMaxNumberedRegisters));
      }
      numbered_ += count;
      for (unsigned i = 0; i < count; ++i) statement.registers.push_back(name + std::to_string(i));
      expect('>');
    } while (take(','));
    expect(';');
    return statement;
  }

  PtxOperand read_operand() {
    PtxOperand operand;
    if (take('{')) {
      operand.kind = PtxOperand::kVector;
      do operand.values.push_back(read_value());
      while (take(','));
      expect('}');
    } else if (take('[')) {
      operand.kind = PtxOperand::kAddress;
      do operand.values.push_back(read_value());
      while (take('+') || peek() == '-');
      expect(']');
    } else {
      operand.values.push_back(read_value());
      if (!take('|')) return operand;
      operand.kind = PtxOperand::kPair;
      operand.values.push_back(read_value());
    }
    return operand;
  }

  PtxValue read_value() {
    const bool negated = take('!');
    skip_space();
    PtxValue value;
    if (peek() == '%' && is_digit(peek(1))) {
      value.kind = PtxValue::kOperand;
      if (!read_whole(read_word("an operand"), value.number)) expected("an operand's number");
    } else if (is_digit(peek()) || peek() == '-' || peek() == '.') {
      value = read_number();
    } else {
      value.text = read_word("an operand");
      value.kind = value.text == "_" ? PtxValue::kSink : PtxValue::kName;
    }
    value.negated = negated;
    return value;
  }

  PtxValue read_number() {
    const bool negative = take('-');
    std::string text = read_word("a number");
    const char radix = static_cast<char>(text.size() > 2 && text[0] == '0' ? text[1] | 0x20 : 0);
    unsigned long long bits = 0;
    if (radix == 'f' || radix == 'd') {
      if (text.size() != (radix == 'f' ? 10 : 18) || !read_whole(text.substr(2), bits, 16)) {
        expected("8 hexadecimal digits after 0f, or 16 after 0d,");
      }
      return {PtxValue::kReal, (negative ? "-" : "") + text};
    }
    if (radix != 'x' && text.find_first_of(".eE") != std::string::npos) {
      if (peek() == '-' || peek() == '+') {
        text += text_[at_++];
        text += read_word("an exponent");
      }
      if (double real = 0; !read_whole(text, real)) expected("a number");
      return {PtxValue::kReal, (negative ? "-" : "") + text};
    }
    if (text.ends_with('U')) text.pop_back();
    const int base = radix == 'x' ? 16 : radix == 'b' ? 2 : text.starts_with('0') ? 8 : 10;
    if (!read_whole(text.substr(base == 16 || base == 2 ? 2 : 0), bits, base)) expected("a 64-bit integer");
    return {PtxValue::kInteger, "", static_cast<long long>(negative ? 0 - bits : bits)};
  }

  std::string_view text_;
  size_t at_ = 0;
  /// Whose operands are being read.
  std::string instruction_;
  unsigned long long numbered_ = 0;
};

}  // namespace

std::vector<PtxStatement> parse_ptx(std::string_view text) { return Parser(text).run(); }

}  // namespace tilewright::migrate
