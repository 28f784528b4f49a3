#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "migrate/diff.h"
#include "migrate/migrate.h"
#include "migrate/ptx_parser.h"
#include "migrate/ptx_translation.h"
#include "migrate/tokens.h"

// What holds for any input. Each function returns the rule that was broken, or nothing. The fuzzer and the
// seeded tests both use them.
namespace tilewright::migrate {

inline int line_count(std::string_view text) {
  return 1 + static_cast<int>(std::count(text.begin(), text.end(), '\n'));
}

inline const char* check_tokenizer(std::string_view text) {
  try {
    const Tokens tokens = tokenize(text);
    uint32_t at = 0;
    int line = 1;
    for (const Token& token : tokens.code) {
      if (token.begin < at || token.end <= token.begin || token.end > text.size())
        return "tokens are in order";
      line += line_count(text.substr(at, token.begin - at)) - 1;
      if (token.line != line) return "a token knows its line";
      const std::string_view raw = text.substr(token.begin, token.end - token.begin);
      if (line_count(raw) == 1 && raw != token.text) return "a token's text is the source's";
      line += line_count(raw) - 1;
      at = token.end;
      if (token.kind != Token::kString) continue;
      const std::string value = string_value(token.text);
      if (string_value(string_literal(value)) != value) return "a literal stands for its value";
    }
  } catch (const MalformedSource& error) {
    if (error.line < 1 || error.line > line_count(text)) return "an error is inside the file";
  }
  return nullptr;
}

inline const char* check_ptx(std::string_view text) {
  try {
    size_t at = 0;
    for (const PtxTranslation& part : translate_ptx(text, {{'r', true}, {'f', true}, {'l'}, {'h'}, {'n'}})) {
      if (part.begin < at || part.end > text.size()) return "statements are in order";
      if (line_count(part.code) != 1) return "a translation fits in a macro";
      at = part.end;
    }
  } catch (const PtxError& error) {
    if (error.offset > text.size()) return "an error is inside the PTX";
  }
  return nullptr;
}

inline const char* check_migration(std::string_view text) {
  const Migration migration = migrate({{"a.cu", std::string(text)}});
  bool malformed = false;
  for (const Finding& finding : migration.findings) {
    if (finding.line < 1 || finding.line > line_count(text)) return "a finding is inside the file";
    malformed |= finding.kind == Finding::kMalformed;
  }
  if (migration.sources.empty() != malformed) return "a file has either an output or an error";
  if (!malformed && unified_diff(migration.sources[0].input, migration.sources[0].output).empty()) {
    return "the output includes the header";
  }
  return nullptr;
}

inline const char* check_all(std::string_view text) {
  for (const auto check : {check_tokenizer, check_ptx, check_migration}) {
    if (const char* broken = check(text)) return broken;
  }
  return nullptr;
}

}  // namespace tilewright::migrate
