#include "migrate/source.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

namespace tilewright::migrate {
namespace {

constexpr size_t kMaxParameters = 1024;
constexpr std::string_view kOpeners = "([{";
constexpr std::string_view kClosers = ")]}";

/// Pairs brackets. Each branch of a conditional starts from the brackets that were open at its #if.
class Brackets {
 public:
  Brackets(const std::vector<Token>& tokens, bool strict)
      : tokens_(tokens), strict_(strict), partners_(tokens.size(), -1), outer_(tokens.size(), -1) {}

  std::vector<int> pair(const std::vector<Directive>& directives) {
    int at = 0;
    for (const Directive& directive : directives) {
      for (; at < directive.position; ++at) visit(at);
      follow(directive.tokens[1]);
    }
    for (; at < std::ssize(tokens_); ++at) visit(at);
    if (strict_ && open_ >= 0) {
      refuse(tokens_[open_], fmt::format("this {} is never closed", tokens_[open_].text));
    }
    if (!conditionals_.empty()) throw MalformedSource(conditionals_.back().line, "this #if has no #endif");
    for (; !twins_.empty(); twins_.pop_back()) {
      const auto [early, late] = twins_.back();
      if (partners_[early] < 0) partners_[early] = partners_[late];
    }
    return std::move(partners_);
  }

 private:
  struct Conditional {
    int line;
    int open_before;
    std::vector<int> open_after_branches;
  };

  [[noreturn]] static void refuse(const Token& token, const std::string& reason) {
    throw MalformedSource(token.line, reason);
  }

  void visit(int at) {
    const Token& token = tokens_[at];
    if (token.kind != Token::kPunctuator) return;
    if (kOpeners.find(token.text[0]) != std::string_view::npos) outer_[at] = std::exchange(open_, at);
    const size_t kind = kClosers.find(token.text[0]);
    if (kind == std::string_view::npos) return;
    if (open_ >= 0 && tokens_[open_].text[0] == kOpeners[kind]) {
      partners_[at] = open_;
      partners_[open_] = at;
      open_ = outer_[open_];
    } else if (strict_ && open_ >= 0) {
      refuse(token, fmt::format("this {} does not close the {} of line {}", token.text, tokens_[open_].text,
                                tokens_[open_].line));
    } else if (strict_) {
      refuse(token, fmt::format("this {} closes nothing", token.text));
    }
  }

  void follow(const Token& name) {
    if (among(name.text, "if ifdef ifndef")) conditionals_.push_back({name.line, open_, {}});
    if (!among(name.text, "else elif elifdef elifndef endif")) return;
    if (conditionals_.empty()) refuse(name, fmt::format("this #{} has no #if", name.text));
    Conditional& conditional = conditionals_.back();
    if (name != "endif") {
      conditional.open_after_branches.push_back(std::exchange(open_, conditional.open_before));
      return;
    }
    for (const int other : conditional.open_after_branches) {
      if (other > conditional.open_before && open_ > other && tokens_[other] == tokens_[open_].text) {
        twins_.emplace_back(other, open_);
      }
    }
    conditionals_.pop_back();
  }

  const std::vector<Token>& tokens_;
  bool strict_;
  std::vector<int> partners_;
  std::vector<int> outer_;
  int open_ = -1;
  std::vector<Conditional> conditionals_;
  /// Brackets that two branches open, and that one bracket after the #endif closes.
  std::vector<std::pair<int, int>> twins_;
};

Macro parse_macro(const std::vector<Token>& tokens) {
  if (tokens.size() < 3 || !tokens[2].is_name())
    throw MalformedSource(tokens[0].line, "#define needs a name");
  Macro macro{.name = tokens[2].text};
  size_t at = 3;
  if (at < tokens.size() && tokens[at] == "(" && !tokens[at].after_space) {
    macro.parameters.emplace();
    for (++at; at < tokens.size() && tokens[at] != ")"; ++at) {
      if (tokens[at].is_name()) macro.parameters->push_back(tokens[at].text);
      if (tokens[at] != "...") continue;
      macro.variadic = true;
      if (!tokens[at - 1].is_name()) macro.parameters->emplace_back("__VA_ARGS__");
    }
    if (at++ == tokens.size())
      throw MalformedSource(tokens[0].line, "this macro's parameters are never closed");
  }
  if (macro.parameters && macro.parameters->size() > kMaxParameters) {
    throw MalformedSource(tokens[0].line, fmt::format("this macro has over {} parameters", kMaxParameters));
  }
  std::vector<Token> body(tokens.begin() + at, tokens.end());
  std::vector<int> partners = Brackets(body, /*strict=*/false).pair({});
  macro.body = Stream(std::move(body), std::move(partners));
  return macro;
}

/// Absent if a macro gives the name.
std::optional<Include> parse_include(const std::vector<Token>& tokens) {
  if (tokens.size() > 2 && tokens[2].is_name()) return std::nullopt;
  if (tokens.size() > 2 && tokens[2].kind == Token::kString) {
    return Include{std::string(tokens[2].text.substr(1, tokens[2].text.size() - 2)), true, tokens[2]};
  }
  if (tokens.size() < 5 || tokens[2] != "<" || tokens.back() != ">") {
    throw MalformedSource(tokens[0].line, "#include needs \"a name\" or <a name>");
  }
  Include include{.token = tokens[2]};
  include.token.end = tokens.back().end;
  for (size_t at = 3; at + 1 < tokens.size(); ++at) {
    if (tokens[at].after_space) include.name += ' ';
    include.name += tokens[at].text;
  }
  return include;
}

}  // namespace

Stream::Stream(std::vector<Token> tokens, std::vector<int> partners)
    : tokens_(std::move(tokens)), partners_(std::move(partners)) {}

const Token& Stream::operator[](int at) const {
  static constexpr Token kOutside;
  return at >= 0 && at < size() ? tokens_[at] : kOutside;
}

int Stream::angle(int at) const {
  const Stream& self = *this;
  const auto joins = [&](int second, std::string_view text) {
    return self[second] == text && !self[second].after_space;
  };
  if (joins(at + 1, "=")) return 0;
  if (self[at] == "<") return joins(at + 1, "<") || (self[at - 1] == "<" && joins(at, "<")) ? 0 : 1;
  return self[at] == ">" ? -1 : 0;
}

bool Macro::has_parameter(std::string_view word) const {
  return parameters && std::find(parameters->begin(), parameters->end(), word) != parameters->end();
}

Source::Source(std::string source_text) : text(std::move(source_text)), tokens_(tokenize(text)) {
  std::vector<int> partners = Brackets(tokens_.code, /*strict=*/true).pair(tokens_.directives);
  code = Stream(std::move(tokens_.code), std::move(partners));
  for (const Directive& directive : tokens_.directives) {
    if (directive.tokens[1] == "define") macros.push_back(parse_macro(directive.tokens));
    if (directive.tokens[1] != "include") continue;
    if (std::optional<Include> include = parse_include(directive.tokens)) includes.push_back(*include);
  }
}

bool precedes_declared_name(const Token& token) {
  return token.is_name() && !among(token.text,
                                   "return else do case goto throw new delete sizeof const constexpr static "
                                   "inline extern volatile typedef typename namespace and or not");
}

}  // namespace tilewright::migrate
