#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <vector>

#include "tilewright/error.h"

namespace tilewright::migrate {

inline constexpr size_t kMaxSourceBytes = 16 << 20;

/// The text is not C++, so none of it can be migrated.
class MalformedSource : public Error {
 public:
  MalformedSource(int line, const std::string& reason) : Error(reason), line(line) {}
  int line;
};

struct Token {
  enum Kind : uint8_t { kNone, kName, kNumber, kString, kCharacter, kPunctuator };

  /// Without line continuations. Punctuators are one character, except for `::`, `->`, `##` and `...`.
  std::string_view text;
  /// Offsets in the source.
  uint32_t begin = 0;
  uint32_t end = 0;
  int line = 0;
  Kind kind = kNone;
  bool after_space = false;
  bool after_directive = false;

  bool operator==(std::string_view other) const { return text == other; }
  bool is_name() const { return kind == kName; }
};

/// A preprocessor line, from its `#` on.
struct Directive {
  std::vector<Token> tokens;
  /// How many tokens of code precede it.
  int position = 0;
};

/// Comments and groups under `#if 0` have no tokens.
struct Tokens {
  std::vector<Token> code;
  std::vector<Directive> directives;
  /// The texts of tokens that a line continuation splits. All others point into the source.
  std::deque<std::string> joined;
};

/// Throws MalformedSource.
Tokens tokenize(std::string_view source);

/// The characters that a string literal stands for.
std::string string_value(std::string_view literal);

/// A literal that stands for `value`.
std::string string_literal(std::string_view value);

/// Whether `word` is one of `words`, which spaces separate.
bool among(std::string_view word, std::string_view words);

inline size_t bom_size(std::string_view source) { return source.starts_with("\xEF\xBB\xBF") ? 3 : 0; }

}  // namespace tilewright::migrate
