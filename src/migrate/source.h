#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "migrate/tokens.h"

namespace tilewright::migrate {

/// How far a search for the end of a declaration or launch goes, counting a bracketed group as one step.
/// It keeps time linear in the size of any input.
inline constexpr int kMaxSteps = 512;

/// Tokens from `begin` up to `end`.
struct Span {
  int begin = 0;
  int end = 0;

  int size() const { return end - begin; }
};

/// The code of a file, or the body of a macro.
class Stream {
 public:
  Stream() = default;
  Stream(std::vector<Token> tokens, std::vector<int> partners);

  int size() const { return static_cast<int>(tokens_.size()); }
  /// An empty token outside the stream.
  const Token& operator[](int at) const;
  /// The bracket that pairs with the one at `at`, or -1.
  int partner(int at) const { return at >= 0 && at < size() ? partners_[at] : -1; }
  /// The token after the one at `at`, or after the group that it opens.
  int next(int at) const { return (partner(at) > at ? partner(at) : at) + 1; }
  /// 1 if the token may open template arguments and -1 if it may close them. 0 for `<<`, `<=`, `>=` and all
  /// else.
  int angle(int at) const;

 private:
  std::vector<Token> tokens_;
  std::vector<int> partners_;
};

struct Macro {
  std::string_view name;
  /// Absent without a parameter list. `...` is `__VA_ARGS__`.
  std::optional<std::vector<std::string_view>> parameters;
  bool variadic = false;
  Stream body;

  bool has_parameter(std::string_view word) const;
};

struct Include {
  std::string name;
  bool quoted = false;
  /// The name with its delimiters, as one token.
  Token token;
};

/// A file as written, with every branch of its conditionals. It cannot move, since tokens point into it.
class Source {
 public:
  /// Throws MalformedSource.
  explicit Source(std::string text);
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  const std::string text;
  Stream code;
  std::vector<Macro> macros;
  std::vector<Include> includes;
  const std::vector<Directive>& directives() const { return tokens_.directives; }

 private:
  Tokens tokens_;
};

/// Whether a name directly after this token is being declared, as far as one token can tell.
bool precedes_declared_name(const Token& token);

}  // namespace tilewright::migrate
