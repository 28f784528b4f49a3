#include "migrate/macro_table.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace tilewright::migrate {
namespace {

constexpr int kMaxDepth = 32;
constexpr size_t kMaxStrings = 256;
constexpr long long kBudgetPerSourceByte = 16;

struct Word {
  std::string text;
  bool after_space = false;
};
using Words = std::vector<Word>;

struct TooComplex {};

std::string stringised(const Words& words) {
  std::string text;
  for (const Word& word : words) text += (word.after_space && !text.empty() ? " " : "") + word.text;
  return string_literal(text);
}

int nesting(const Word& word) { return (word.text == "(") - (word.text == ")"); }

std::vector<Words> split_arguments(const Macro& macro, const Words& list) {
  std::vector<Words> arguments(1);
  int depth = 0;
  for (const Word& word : list) {
    depth += nesting(word);
    const bool rest = macro.variadic && arguments.size() == macro.parameters->size();
    if (word.text == "," && depth == 0 && !rest) {
      arguments.emplace_back();
    } else {
      arguments.back().push_back(word);
    }
  }
  arguments.resize(macro.parameters->size());
  return arguments;
}

}  // namespace

/// A small preprocessor. Where there are several definitions or calls it takes one, and `advance` moves on to
/// the next combination.
class Expansion {
 public:
  explicit Expansion(MacroTable& table) : table_(table) {}

  std::optional<std::string> string(const Stream& stream, Span span, const Macro* within) {
    made_ = 0;
    chosen_.clear();
    std::string value;
    for (const Word& word : expand(in_context(words_of(stream, span), within, 0), 0)) {
      if (word.text.size() < 2 || word.text.back() != '"' || word.text[0] == '\'') return std::nullopt;
      if (word.text.find('"') + 1 == word.text.size() || word.text.starts_with('R')) return std::nullopt;
      value += string_value(word.text.substr(word.text.find('"')));
    }
    return value;
  }

  bool advance() {
    while (!choices_.empty() && ++choices_.back().first == choices_.back().second) choices_.pop_back();
    return !choices_.empty();
  }

 private:
  void spend(size_t work, int depth = 0) {
    table_.budget_ -= static_cast<long long>(work) + 1;
    if (table_.budget_ < 0 || depth > kMaxDepth) throw TooComplex();
  }

  size_t choose(size_t count) {
    if (made_ == choices_.size()) choices_.emplace_back(0, count);
    return choices_[made_++].first;
  }

  void append(Words& to, const Word& word) {
    spend(word.text.size() + 8);
    to.push_back(word);
  }

  Words words_of(const Stream& stream, Span span) {
    Words words;
    for (int at = span.begin; at < span.end; ++at) {
      const Token& token = stream[at];
      const bool literal = token.kind == Token::kString;
      append(words, {literal ? string_literal(string_value(token.text)) : std::string(token.text),
                     token.after_space});
    }
    return words;
  }

  std::optional<size_t> parameter(const Macro& macro, const Word& word) {
    if (!macro.parameters) return std::nullopt;
    spend(macro.parameters->size());
    const auto found = std::find(macro.parameters->begin(), macro.parameters->end(), word.text);
    return found == macro.parameters->end() ? std::nullopt : std::optional(found - macro.parameters->begin());
  }

  /// `words` with the parameters of `within` replaced as one of its calls has them.
  Words in_context(Words words, const Macro* within, int depth) {
    spend(0, depth);
    const auto is_parameter = [&](const Word& word) { return parameter(*within, word).has_value(); };
    if (within == nullptr || std::none_of(words.begin(), words.end(), is_parameter)) return words;
    const auto calls = table_.calls_.find(within->name);
    if (calls == table_.calls_.end()) return {{"uncalled"}};
    const MacroTable::Call& call = calls->second[choose(calls->second.size())];
    const Words list = words_of(*call.stream, {call.open + 1, call.stream->partner(call.open)});
    return substitute(*within, words, in_context(list, call.within, depth + 1), depth);
  }

  Words substitute(const Macro& macro, const Words& body, const Words& list, int depth) {
    const std::vector<Words> arguments =
        macro.parameters ? split_arguments(macro, list) : std::vector<Words>();
    spend(arguments.size());
    Words result;
    bool left_is_empty = true;
    for (size_t at = 0; at < body.size(); ++at) {
      if (body[at].text == "##") continue;
      const bool pasted = at > 0 && body[at - 1].text == "##";
      const bool last = at + 1 == body.size();
      Words part = {body[at]};
      if (const auto quoted = body[at].text == "#" && !last ? parameter(macro, body[at + 1]) : std::nullopt) {
        part = {{stringised(arguments[*quoted])}};
        ++at;
      } else if (const auto index = parameter(macro, body[at])) {
        const bool raw = pasted || (!last && body[at + 1].text == "##");
        part = raw ? arguments[*index] : expand(arguments[*index], depth + 1);
        if (!part.empty()) part[0].after_space = body[at].after_space;
      }
      const bool joins = pasted && !left_is_empty;
      for (const Word& word : part) append(result, word);
      if (joins && !part.empty()) {
        const auto right = result.end() - std::ssize(part);
        right[-1].text += right->text;
        result.erase(right);
      }
      left_is_empty = part.empty() && !joins;
    }
    return result;
  }

  const Macro* definition(const std::string& name) {
    const auto found = table_.definitions_.find(name);
    if (found == table_.definitions_.end()) return nullptr;
    const auto [choice, fresh] = chosen_.try_emplace(found->first, nullptr);
    if (fresh) choice->second = found->second[choose(found->second.size())];
    return std::find(active_.begin(), active_.end(), choice->second) == active_.end() ? choice->second
                                                                                      : nullptr;
  }

  Words expand(const Words& words, int depth) {
    spend(0, depth);
    Words result;
    for (size_t at = 0; at < words.size(); ++at) {
      const Macro* macro = definition(words[at].text);
      if (macro == nullptr || (macro->parameters && (at + 1 == words.size() || words[at + 1].text != "("))) {
        append(result, words[at]);
        continue;
      }
      const bool after_space = words[at].after_space;
      Words list;
      if (macro->parameters) {
        int open = nesting(words[++at]);
        while (++at < words.size() && (open += nesting(words[at])) > 0) append(list, words[at]);
      }
      Words body = substitute(*macro, words_of(macro->body, {0, macro->body.size()}), list, depth);
      if (!body.empty()) body[0].after_space = after_space;
      active_.push_back(macro);
      for (const Word& word : expand(body, depth + 1)) append(result, word);
      active_.pop_back();
    }
    return result;
  }

  MacroTable& table_;
  /// Each choice so far, with the number of its alternatives.
  std::vector<std::pair<size_t, size_t>> choices_;
  size_t made_ = 0;
  std::unordered_map<std::string_view, const Macro*> chosen_;
  std::vector<const Macro*> active_;
};

MacroTable::MacroTable(const std::vector<const Source*>& sources) {
  for (const Source* source : sources) {
    budget_ += kBudgetPerSourceByte * std::ssize(source->text);
    for (const Macro& macro : source->macros) definitions_[macro.name].push_back(&macro);
  }
  for (const Source* source : sources) {
    index_calls(source->code, nullptr);
    for (const Macro& macro : source->macros) index_calls(macro.body, &macro);
  }
}

void MacroTable::index_calls(const Stream& stream, const Macro* within) {
  for (int at = 1; at < stream.size(); ++at) {
    if (stream[at] == "(" && stream.partner(at) > at && defines(stream[at - 1].text)) {
      calls_[stream[at - 1].text].push_back({&stream, at, within});
    }
  }
}

std::vector<std::string> MacroTable::strings(const Stream& stream, Span span, const Macro* within) {
  std::vector<std::string> found;
  Expansion expansion(*this);
  try {
    do {
      const std::optional<std::string> value = expansion.string(stream, span, within);
      if (value && std::find(found.begin(), found.end(), *value) == found.end()) found.push_back(*value);
    } while (found.size() <= kMaxStrings && expansion.advance());
  } catch (const TooComplex&) {
    return {};
  }
  return found.size() <= kMaxStrings ? found : std::vector<std::string>();
}

}  // namespace tilewright::migrate
