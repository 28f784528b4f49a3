#include <fmt/core.h>

#include "migrate/rewrite.h"

namespace tilewright::migrate {
namespace {

constexpr uint32_t kMaxCalleeBytes = 4096;

bool is_triple(const Stream& tokens, int at, std::string_view angle) {
  return tokens[at] == angle && tokens[at + 1] == angle && tokens[at + 2] == angle;
}

bool can_start_callee(const Token& token) {
  return token.is_name() && !among(token.text, "if else for while do switch return constexpr");
}

/// The `<` of the template arguments that `close` ends, or -1.
int template_opener(const Stream& tokens, int close, int& steps) {
  for (int at = close, depth = 0; at >= 0 && ++steps < kMaxSteps; --at) {
    if (tokens[at] == ")" || tokens[at] == "]" || tokens[at] == "}") at = tokens.partner(at);
    depth -= tokens.angle(at);
    if (depth == 0) return at;
  }
  return -1;
}

/// The first token of the postfix expression that ends before `end`, or -1.
int callee_start(const Stream& tokens, int end) {
  int steps = 0;
  for (int at = end - 1; at >= 0 && ++steps < kMaxSteps; --at) {
    if (tokens[at] == ">") {
      at = template_opener(tokens, at, steps);
    } else if (tokens[at] == ")" || tokens[at] == "]") {
      at = tokens.partner(at);
      const Token& before = tokens[at - 1];
      if (tokens[at] == "(" && !can_start_callee(before) && before != ">" && before != "]") return at;
    } else if (!can_start_callee(tokens[at]) && tokens[at].kind != Token::kNumber) {
      return -1;
    } else {
      if (tokens[at - 1] == "template") --at;
      if (!among(tokens[at - 1].text, ":: . -> ##")) return at;
      if (tokens[--at] == "::" && !can_start_callee(tokens[at - 1]) && tokens[at - 1] != ">") return at;
    }
  }
  return -1;
}

/// The first `>` of the `>>>` that closes the launch, or -1. Templates in the configuration may end in `>>>`
/// too, so it is the last in the statement.
int configuration_end(const Stream& tokens, int begin) {
  int end = -1;
  for (int at = begin, steps = 0; at < tokens.size() && steps < kMaxSteps; at = tokens.next(at), ++steps) {
    if (among(tokens[at].text, "; ) }") || is_triple(tokens, at, "<")) break;
    if (is_triple(tokens, at, ">")) end = at;
  }
  return end;
}

}  // namespace

void rewrite_launches(Rewrite& rewrite) {
  const Stream& tokens = rewrite.tokens;
  for (int at = 0; at < tokens.size(); ++at) {
    if (!is_triple(tokens, at, "<") || tokens[at - 1] == "operator") continue;
    const int start = callee_start(tokens, at);
    const int end = configuration_end(tokens, at + 3);
    if (end < 0 && rewrite.macro == nullptr) throw MalformedSource(tokens[at].line, "this <<< has no >>>");
    bool movable = start >= 0 && end >= 0 && tokens[at].begin - tokens[start].begin <= kMaxCalleeBytes;
    for (int i = start + 1; movable && i <= at; ++i) movable = !tokens[i].after_directive;
    if (movable) {
      const std::string_view callee =
          std::string_view(rewrite.source.text)
              .substr(tokens[start].begin, tokens[at].begin - tokens[start].begin);
      // A macro may leave the arguments to its caller.
      const int close = tokens[end + 3] == "(" ? tokens.partner(end + 3) : -1;
      rewrite.edits.replace(tokens[start].begin, tokens[at + 2].end,
                            close < 0 ? "tw_launch(" : "(tw_launch(");
      rewrite.edits.replace(tokens[end].begin, tokens[end + 2].end, fmt::format("), {}", callee));
      if (close >= 0) rewrite.edits.insert(tokens[close].end, ")");
    } else {
      rewrite.report(
          Finding::kUntranslated, tokens[at].line,
          "a launch needs its kernel and its <<< >>> in one macro, with no directive between them");
    }
    at += 2;
  }
}

}  // namespace tilewright::migrate
