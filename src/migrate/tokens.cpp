#include "migrate/tokens.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <utility>

namespace tilewright::migrate {
namespace {

constexpr size_t kMaxRawDelimiter = 16;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\r' || c == '\f' || c == '\v'; }
bool is_name_character(char c) {
  const char lower = static_cast<char>(c | 0x20);
  return (lower >= 'a' && lower <= 'z') || is_digit(c) || c == '_' || c == '$' || (c & 0x80) != 0;
}

/// The length of the line continuation at `at`, or 0.
size_t continuation(std::string_view text, size_t at) {
  if (at >= text.size() || text[at] != '\\') return 0;
  size_t end = at + 1;
  while (end < text.size() && is_blank(text[end])) ++end;
  return end < text.size() && text[end] == '\n' ? end + 1 - at : 0;
}

class Tokenizer {
 public:
  explicit Tokenizer(std::string_view source) : source_(source) { move_to(bom_size(source)); }

  Tokens run() {
    while (peek() != '\0') read_line();
    if (skipped_depth_ > 0) throw MalformedSource(skipped_line_, "this #if has no #endif");
    return std::move(tokens_);
  }

 private:
  size_t past_continuations(size_t at) const {
    while (const size_t length = continuation(source_, at)) at += length;
    return at;
  }

  char peek(int ahead = 0) const {
    size_t at = at_;
    for (; ahead > 0; --ahead) at = past_continuations(at + 1);
    return at < source_.size() ? source_[at] : '\0';
  }

  void move_to(size_t end) {
    consumed_ = std::min(end, source_.size());
    const size_t next = past_continuations(consumed_);
    line_ += static_cast<int>(std::count(source_.begin() + at_, source_.begin() + next, '\n'));
    at_ = next;
  }

  void advance(int count = 1) {
    for (; count > 0; --count) move_to(at_ + 1);
  }

  bool at_line_end() const { return peek() == '\n' || peek() == '\0'; }

  void skip_block_comment() {
    const int line = line_;
    for (advance(2); peek() != '*' || peek(1) != '/'; advance()) {
      if (peek() == '\0') throw MalformedSource(line, "this comment has no closing */");
    }
    advance(2);
  }

  bool skip_space() {
    const size_t start = at_;
    while (true) {
      if (is_blank(peek())) {
        advance();
      } else if (peek() == '/' && peek(1) == '*') {
        skip_block_comment();
      } else if (peek() == '/' && peek(1) == '/') {
        while (!at_line_end()) advance();
      } else {
        return at_ != start;
      }
    }
  }

  void read_line() {
    skip_space();
    const bool directive = peek() == '#';
    // Prose, with its apostrophes, is common in #error lines and under #if 0.
    tolerant_ = directive || skipped_depth_ > 0;
    std::vector<Token> own;
    std::vector<Token>& into = tolerant_ ? own : tokens_.code;
    for (bool space = true; !at_line_end(); space = skip_space()) {
      into.push_back(read_token());
      into.back().after_space = space;
      if (!tolerant_) into.back().after_directive = std::exchange(after_directive_, false);
    }
    advance();
    if (directive && own.size() > 1 && keeps(own)) {
      tokens_.directives.push_back({std::move(own), static_cast<int>(tokens_.code.size())});
      after_directive_ = true;
    }
  }

  /// Follows groups under `#if 0`. False for a directive inside one.
  bool keeps(const std::vector<Token>& directive) {
    const std::string_view name = directive[1].text;
    if (skipped_depth_ == 0) {
      if (name == "if" && directive.size() == 3 && directive[2] == "0") skipped_depth_ = 1;
      skipped_line_ = directive[0].line;
      return true;
    }
    if (name.starts_with("if")) ++skipped_depth_;
    if (name == "endif" || (skipped_depth_ == 1 && name.starts_with("el"))) --skipped_depth_;
    return skipped_depth_ == 0;
  }

  Token read_token() {
    Token token{.begin = static_cast<uint32_t>(at_), .line = line_};
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
      token.kind = read_number();
    } else if (is_name_character(peek())) {
      token.kind = read_name_or_prefixed_literal();
    } else if (peek() == '"' || peek() == '\'') {
      token.kind = read_quoted();
    } else {
      token.kind = read_punctuator();
    }
    token.end = static_cast<uint32_t>(consumed_);
    token.text = std::exchange(raw_, false) ? source_.substr(token.begin, token.end - token.begin)
                                            : text_since(token.begin);
    return token;
  }

  std::string_view text_since(size_t begin) {
    const std::string_view text = source_.substr(begin, consumed_ - begin);
    if (text.find('\n') == std::string_view::npos) return text;
    std::string& joined = tokens_.joined.emplace_back();
    for (size_t at = begin; at < consumed_; at = past_continuations(at + 1)) joined += source_[at];
    return joined;
  }

  Token::Kind read_number() {
    for (char last = '0';; advance()) {
      const char c = peek();
      const bool sign = (c == '+' || c == '-') && ((last | 0x20) == 'e' || (last | 0x20) == 'p');
      const bool separator = c == '\'' && is_name_character(peek(1));
      if (!is_name_character(c) && c != '.' && !sign && !separator) return Token::kNumber;
      last = c;
    }
  }

  Token::Kind read_name_or_prefixed_literal() {
    const size_t begin = at_;
    while (is_name_character(peek())) advance();
    if (peek() != '"' && peek() != '\'') return Token::kName;
    const std::string_view prefix = text_since(begin);
    if (peek() == '"' && among(prefix, "R LR uR UR u8R")) return read_raw_string();
    return among(prefix, "L u U u8") ? read_quoted() : Token::kName;
  }

  Token::Kind read_raw_string() {
    const std::string_view head = source_.substr(at_ + 1, kMaxRawDelimiter + 1);
    const size_t open = head.find_first_of("()\\\" \t\r\n");
    if (open == std::string_view::npos || head[open] != '(') {
      throw MalformedSource(line_, "this raw string needs a ( after a delimiter of at most 16 characters");
    }
    const std::string closing = fmt::format("){}\"", head.substr(0, open));
    const size_t close = source_.find(closing, at_ + open + 2);
    if (close == std::string_view::npos)
      throw MalformedSource(line_, "this raw string has no closing " + closing);
    move_to(close + closing.size());
    raw_ = true;
    return Token::kString;
  }

  Token::Kind read_quoted() {
    const char quote = peek();
    const int line = line_;
    for (advance(); peek() != quote; advance()) {
      if (peek() == '\\') advance();
      if (!at_line_end()) continue;
      if (tolerant_) return Token::kCharacter;
      throw MalformedSource(line, fmt::format("this literal has no closing {}", quote));
    }
    advance();
    return quote == '"' ? Token::kString : Token::kCharacter;
  }

  Token::Kind read_punctuator() {
    const char next[] = {peek(), peek(1), peek(2)};
    const std::string_view text(next, 3);
    advance(text == "..." ? 3 : among(text.substr(0, 2), ":: -> ##") ? 2 : 1);
    return Token::kPunctuator;
  }

  std::string_view source_;
  Tokens tokens_;
  /// The next character, which never starts a continuation, and the end of the one before it.
  size_t at_ = 0;
  size_t consumed_ = 0;
  int line_ = 1;
  int skipped_depth_ = 0;
  int skipped_line_ = 0;
  bool tolerant_ = false;
  bool raw_ = false;
  bool after_directive_ = false;
};

/// Decodes the escape at the start of `text`, which follows a backslash, and removes it.
char take_escape(std::string_view& text) {
  const bool hex = text[0] == 'x';
  const std::string_view digits = hex ? text.substr(1) : text.substr(0, 3);
  unsigned code = 0;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, hex ? 16 : 8).ptr;
  if (end != digits.data()) {
    text.remove_prefix(end - text.data());
    return static_cast<char>(code);
  }
  const char letter = text[0];
  text.remove_prefix(1);
  const size_t control = std::string_view("abtnvfr").find(letter);
  return control == std::string_view::npos ? letter : static_cast<char>('\a' + control);
}

}  // namespace

Tokens tokenize(std::string_view source) {
  if (source.size() > kMaxSourceBytes) {
    throw MalformedSource(
        1, fmt::format("the file is over the limit of {} MiB; split it", kMaxSourceBytes >> 20));
  }
  if (const size_t zero = source.find('\0'); zero != std::string_view::npos) {
    throw MalformedSource(1 + static_cast<int>(std::count(source.begin(), source.begin() + zero, '\n')),
                          "the file holds a zero byte; if it is UTF-16, save it as UTF-8");
  }
  return Tokenizer(source).run();
}

std::string string_value(std::string_view literal) {
  const size_t quote = literal.find('"');
  std::string_view text = literal.substr(quote + 1, literal.size() - quote - 2);
  if (literal.substr(0, quote).find('R') != std::string_view::npos) {
    const size_t fence = text.find('(') + 1;
    return std::string(text.substr(fence, text.size() - 2 * fence));
  }
  std::string value;
  while (!text.empty()) {
    const char c = text[0];
    text.remove_prefix(1);
    value += c == '\\' && !text.empty() ? take_escape(text) : c;
  }
  return value;
}

std::string string_literal(std::string_view value) {
  std::string literal = "\"";
  for (const char c : value) {
    if (c == '"' || c == '\\') literal += '\\';
    const auto code = static_cast<unsigned char>(c);
    literal += c == '\n'                  ? "\\n"
               : code < ' ' || code > '~' ? fmt::format("\\{:03o}", code)
                                          : std::string(1, c);
  }
  return literal + '"';
}

bool among(std::string_view word, std::string_view words) {
  if (word.empty() || word.find(' ') != std::string_view::npos) return false;
  for (size_t at = words.find(word); at != std::string_view::npos; at = words.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || words[at - 1] == ' ') && (end == words.size() || words[end] == ' ')) return true;
  }
  return false;
}

}  // namespace tilewright::migrate
