#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "migrate/rewrite.h"

// A declaration becomes a typedef of its variable's type, which needs no understanding of that type, and a
// second declaration of the variable itself.
namespace tilewright::migrate {
namespace {

constexpr std::string_view kStorage = "__shared__ __device__ __constant__ __managed__ static extern inline";
/// Lambdas repeat the names of the variables in scope. These two bound how much.
constexpr size_t kMaxCaptures = 64;
constexpr size_t kMaxNameBytes = 256;

struct Declaration {
  /// Up to the semicolon, or the end of the macro.
  Span span;
  /// The last token of each declared name.
  std::vector<int> names;
  /// Storage classes, and alignments, which the header exceeds anyway.
  std::vector<Span> dropped;
  bool is_function = false;
  bool is_constant = false;
  bool has_initializer = false;
  bool complete = true;
};

int declaration_start(const Stream& tokens, int mark) {
  int at = mark;
  for (int steps = 0; steps < 8 && !tokens[at].after_directive; ++steps) {
    if (tokens[at - 1] == ")" && is_attribute(tokens, tokens.partner(at - 1))) {
      at = tokens.partner(at - 1) - 1;
    } else if (among(tokens[at - 1].text, kStorage) ||
               among(tokens[at - 1].text, "const constexpr volatile")) {
      --at;
    }
  }
  return at;
}

class DeclarationReader {
 public:
  DeclarationReader(const Stream& tokens, int mark) : tokens_(tokens), at_(declaration_start(tokens, mark)) {
    result_.span.begin = at_;
    // The type may come before the mark.
    words_ = precedes_declared_name(tokens[at_ - 1]) ? 1 : 0;
  }

  Declaration read() {
    for (int steps = 0; at_ < tokens_.size() && tokens_[at_] != ";" && !result_.is_function; ++steps) {
      if (steps == kMaxSteps) return {.span = {result_.span.begin, at_}, .complete = false};
      visit(tokens_[at_]);
      at_ = tokens_.next(at_);
    }
    end_declarator();
    result_.span.end = at_;
    return result_;
  }

 private:
  void end_declarator() {
    result_.complete &= name_ >= 0 && words_ >= 2 && tokens_[name_].text.size() <= kMaxNameBytes;
    result_.names.push_back(name_);
    name_ = -1;
    in_initializer_ = false;
  }

  void visit(const Token& token) {
    result_.complete &= !token.after_directive || at_ == result_.span.begin;
    if (!in_initializer_) angles_ += tokens_.angle(at_);
    result_.is_function = angles_ != 0 && token == "{";
    if (angles_ != 0) return;
    if (token == ",") end_declarator();
    if (in_initializer_) return;
    if (among(token.text, kStorage) || is_attribute(tokens_, at_ + 1)) {
      const int first = at_;
      if (!among(token.text, kStorage)) at_ = tokens_.next(at_ + 1) - 1;
      result_.dropped.push_back({first, at_ + 1});
    } else if (token == "const" || token == "constexpr" || token == "*") {
      has_constexpr_ |= token == "constexpr";
      result_.is_constant = has_constexpr_ || token == "const";
    } else if (token == "(" && tokens_[at_ + 1] == "*" && tokens_[tokens_.partner(at_) - 1].is_name()) {
      name_ = tokens_.partner(at_) - 1;
      ++words_;
    } else if ((token == "(" && tokens_[at_ - 1] != "decltype") || token == "operator") {
      result_.is_function = true;
    } else if (token == "=" || (token == "{" && !is_class_body())) {
      in_initializer_ = result_.has_initializer = true;
    } else if (token.is_name() && token != "volatile") {
      name_ = at_;
      ++words_;
    }
  }

  bool is_class_body() const {
    return among(tokens_[at_ - 1].text, "struct union") || among(tokens_[at_ - 2].text, "struct union");
  }

  const Stream& tokens_;
  int at_;
  Declaration result_;
  int name_ = -1;
  int words_ = 0;
  int angles_ = 0;
  bool in_initializer_ = false;
  bool has_constexpr_ = false;
};

class Variables {
 public:
  explicit Variables(Rewrite& rewrite) : rewrite_(rewrite), tokens_(rewrite.tokens) {}

  void run() {
    for (int at = 0; at < tokens_.size(); ++at) {
      while (!blocks_.empty() && blocks_.back() < at) blocks_.pop_back();
      while (!references_.empty() && references_.back().second < at) references_.pop_back();
      if (tokens_[at] == "{" && !opens_namespace(at)) blocks_.push_back(tokens_.partner(at));
      if (tokens_[at] == "[" && opens_copying_lambda(at)) capture_references(at);
      if (at >= declared_up_to_ && among(tokens_[at].text, "__shared__ __device__ __constant__")) declare(at);
    }
  }

 private:
  bool opens_namespace(int brace) const {
    int at = brace - 1;
    while (tokens_[at].is_name() && tokens_[at - 1] == "::" && brace - at < 32) at -= 2;
    return tokens_[at] == "namespace" || tokens_[at - 1] == "namespace" || tokens_[at - 1] == "extern";
  }

  bool opens_copying_lambda(int open) const {
    if (tokens_[open + 1] == "&" && among(tokens_[open + 2].text, "] ,")) return false;
    if (tokens_.partner(open) < 0) return false;
    return tokens_[open + 1] == "=" || (among(tokens_[open - 1].text, "= ( , return") &&
                                        among(tokens_[tokens_.partner(open) + 1].text, "( { < __device__"));
  }

  /// CUDA's lambdas share a `__shared__` variable without capturing it. Ours would copy it.
  void capture_references(int open) {
    const int close = tokens_.partner(open);
    const bool on_device = rewrite_.on_device[open] || rewrite_.macro != nullptr;
    if (tokens_[open + 1] == "=" && on_device && rewrite_.program.macros_hide_captures) {
      rewrite_.report(Finding::kWarning, tokens_[open].line,
                      "where a macro holds this lambda or a __shared__ variable that it uses, [=] copies the "
                      "variable; capture it by reference");
    }
    if (references_.size() > kMaxCaptures) {
      rewrite_.edits.insert(tokens_[close].begin, " __shared__");
      rewrite_.report(Finding::kUntranslated, tokens_[open].line,
                      fmt::format("over {} __shared__ variables are in scope; capture by [&]", kMaxCaptures));
      return;
    }
    std::set<std::string> captures;
    for (const auto& [name, scope_end] : references_) captures.insert(fmt::format("&{}", name));
    if (captures.empty()) return;
    rewrite_.edits.insert(tokens_[close].begin,
                          fmt::format("{}{}", close == open + 1 ? "" : ", ", fmt::join(captures, ", ")));
  }

  bool has(const Declaration& declaration, std::string_view word) const {
    return std::any_of(declaration.dropped.begin(), declaration.dropped.end(),
                       [&](Span span) { return tokens_[span.begin] == word; });
  }

  void declare(int mark) {
    if (tokens_[mark - 1] == "]" && tokens_[mark] == "__device__") return;
    const Declaration declaration = DeclarationReader(tokens_, mark).read();
    const bool shared = tokens_[mark] == "__shared__" || has(declaration, "__shared__");
    const bool may_be_function =
        !shared && tokens_[mark] == "__device__" && !has(declaration, "__constant__");
    declared_up_to_ = declaration.span.end;
    if (may_be_function && (declaration.is_function || tokens_[declaration.span.end] != ";")) return;
    if (may_be_function && !blocks_.empty() && !has(declaration, "static")) return;
    if (const char* reason = obstacle(declaration, shared)) {
      rewrite_.edits.replace(tokens_[mark], "TW_UNTRANSLATED_VARIABLE");
      rewrite_.report(Finding::kUntranslated, tokens_[mark].line,
                      fmt::format("a {} variable {}", tokens_[mark].text, reason));
    } else if (!shared && declaration.is_constant && declaration.has_initializer) {
      // SYCL kernels may read constants as they are.
      for (const Span span : declaration.dropped) {
        if (tokens_[span.begin] == "__constant__") rewrite_.edits.remove(tokens_[span.begin]);
      }
    } else {
      redeclare(declaration, mark, shared);
    }
  }

  const char* obstacle(const Declaration& declaration, bool shared) const {
    if (!declaration.complete || declaration.is_function)
      return "must be declared whole, in one macro or branch";
    if (shared) return declaration.has_initializer ? "cannot have an initializer" : nullptr;
    if (declaration.is_constant && declaration.has_initializer) return nullptr;
    if (has(declaration, "__managed__")) return "cannot be __managed__; use cudaMallocManaged";
    if (has(declaration, "extern")) return "cannot be extern; pass a pointer to it";
    if (!blocks_.empty() || rewrite_.macro != nullptr) return "must be declared outside functions and macros";
    return declaration.has_initializer && declaration.names.size() > 1
               ? "with an initializer must be declared alone"
               : nullptr;
  }

  /// With whatever `##` pastes before it.
  std::string name_at(int at) const {
    std::string name(tokens_[at].text);
    for (; tokens_[at - 1] == "##"; at -= 2) name = fmt::format("{}##{}", tokens_[at - 2].text, name);
    return name;
  }

  void redeclare(const Declaration& declaration, int mark, bool shared) {
    Edits& edits = rewrite_.edits;
    for (const Span span : declaration.dropped) {
      if (span.begin == mark) {
        edits.replace(tokens_[mark], declaration.has_initializer ? "constexpr" : "typedef");
        continue;
      }
      for (int at = span.begin; at < span.end; ++at) edits.remove(tokens_[at]);
    }
    const bool local = !blocks_.empty() || rewrite_.macro != nullptr;
    const char* suffix = rewrite_.macro != nullptr ? "##_tw" : "_tw";
    std::string variables;
    for (const int at : declaration.names) {
      const std::string name = name_at(at);
      edits.insert(tokens_[at].end, suffix);
      variables.append("; ").append(variable(declaration, name, name + suffix, shared, local));
      if (local) references_.emplace_back(name, blocks_.empty() ? tokens_.size() : blocks_.back());
      if (!local) rewrite_.symbols.insert(tokens_[at].text);
    }
    const Token& after = tokens_[declaration.span.end];
    edits.insert(after == ";" ? after.begin : tokens_[declaration.span.end - 1].end, variables);
  }

  std::string variable(const Declaration& declaration, const std::string& name, const std::string& type,
                       bool shared, bool local) const {
    const bool dynamic = has(declaration, "extern");
    if (shared && local && dynamic) return fmt::format("auto& {} = tw_dynamic_shared<{}>()", name, type);
    if (shared && local) return fmt::format("auto& {} = tw_shared<{}>([] {{}})", name, type);
    if (shared) return fmt::format("constexpr tw_shared_symbol<{0}, struct {0}_key> {1}", type, name);
    if (!declaration.has_initializer) return fmt::format("static tw_symbol<{}> {}", type, name);
    return fmt::format("static tw_symbol<decltype({0})> {1}{{tw_box({0})}}", type, name);
  }

  Rewrite& rewrite_;
  const Stream& tokens_;
  /// Where the enclosing blocks end, namespaces aside.
  std::vector<int> blocks_;
  /// The `__shared__` variables in scope, and where their scopes end.
  std::vector<std::pair<std::string, int>> references_;
  int declared_up_to_ = 0;
};

}  // namespace

void rewrite_variables(Rewrite& rewrite) { Variables(rewrite).run(); }

}  // namespace tilewright::migrate
