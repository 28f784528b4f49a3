#include "migrate/migrate.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <tuple>

#include "migrate/includes.h"
#include "migrate/rewrite.h"
#include "migrate/support_files.h"

namespace tilewright::migrate {
namespace {

std::string_view extension(std::string_view path) {
  return path.substr(std::min(path.rfind('.'), path.size()));
}
bool is_compiled(std::string_view path) { return among(extension(path), ".cu .cpp .cc .cxx"); }

/// Brackets pair up in a file that is cut between two declarations' brackets, so its last token must tell.
void check_ending(const Stream& code) {
  const Token& last = code[code.size() - 1];
  const bool may_be_macro =
      std::none_of(last.text.begin(), last.text.end(), [](unsigned char c) { return std::islower(c); });
  if (code.size() == 0 || among(last.text, "; } )") || (last.is_name() && may_be_macro)) return;
  throw MalformedSource(last.line, "the file ends in the middle of a declaration");
}

bool has_main(const Stream& code) {
  for (int at = 0; at < code.size(); at = code.next(at)) {
    if (code[at] == "main" && code[at + 1] == "(") return true;
  }
  return false;
}

bool uses_cuda(const Stream& code) {
  for (int at = 0; at < code.size(); ++at) {
    const std::string_view name = code[at].text;
    if (among(name, "__global__ __device__ __host__") || (name.starts_with("cuda") && is_provided(name)))
      return true;
  }
  return false;
}

void learn_declarations(Program& program, const Source& source) {
  const Stream& code = source.code;
  for (int at = 1; at < code.size(); ++at) {
    const bool marked = code[at - 1].text.starts_with("__") || code[at - 1] == "void";
    if (code[at].is_name() && precedes_declared_name(code[at - 1]) && !(marked && code[at + 1] != "(") &&
        !is_attribute(code, at + 1) && !program.macros.defines(code[at - 1].text)) {
      program.declared.insert(code[at].text);
    }
  }
  for (const Macro& macro : source.macros) {
    for (int at = 0; at < macro.body.size(); ++at) {
      program.macros_hide_captures |=
          macro.body[at] == "__shared__" || (macro.body[at] == "[" && macro.body[at + 1] == "=");
    }
  }
}

/// A CPU device can take minutes to compile what these pragmas unroll.
void drop_unroll_pragmas(const Source& source, Edits& edits) {
  for (const Directive& directive : source.directives()) {
    const std::vector<Token>& tokens = directive.tokens;
    if (tokens.size() < 3 || tokens[1] != "pragma" || tokens[2] != "unroll") continue;
    // A comment that starts on the line may go on past it, so `//` is only safe if the line has none.
    const size_t length = source.text.find('\n', tokens.back().end) - tokens[0].begin;
    if (std::string_view(source.text).substr(tokens[0].begin, length).find("/*") == std::string_view::npos) {
      edits.insert(tokens[0].begin, "// ");
    } else {
      for (const Token& token : tokens) edits.remove(token);
    }
  }
}

class Migrator {
 public:
  explicit Migrator(std::vector<File> files) : files_(std::move(files)), includes_(files_) {}

  Migration run() {
    std::vector<const Source*> parsed;
    for (const File& file : files_) {
      attempt(file, [&] {
        auto source = std::make_unique<Source>(file.text);
        if (extension(file.path) == ".cu") check_ending(source->code);
        parsed.push_back(source.get());
        sources_.emplace_back(&file, std::move(source));
      });
    }
    Program program{MacroTable(parsed)};
    find_marks(program, parsed);
    for (const Source* source : parsed) learn_declarations(program, *source);
    // Headers go first, for the symbols that they declare.
    std::stable_partition(sources_.begin(), sources_.end(),
                          [](const auto& entry) { return !is_compiled(entry.first->path); });
    for (const auto& entry : sources_)
      attempt(*entry.first, [&] { rewrite(program, *entry.first, *entry.second); });
    finish();
    return std::move(result_);
  }

 private:
  template <class Step>
  void attempt(const File& file, Step step) {
    const size_t findings = result_.findings.size();
    try {
      step();
    } catch (const MalformedSource& error) {
      result_.findings.resize(findings);
      result_.findings.push_back({Finding::kMalformed, file.path, error.line, error.what()});
    }
  }

  void rewrite(Program& program, const File& file, const Source& source) {
    Edits edits(source.text);
    Names symbols;
    const bool has_header = among(extension(file.path), ".cu .cuh") || uses_cuda(source.code);
    const auto start = [&](const Stream& tokens, const Macro* macro) {
      return Rewrite{program, file.path, source, tokens, macro, has_header, edits, result_.findings, symbols};
    };

    includes_.rewrite(start(source.code, nullptr), build_);
    drop_unroll_pragmas(source, edits);
    run_passes(start(source.code, nullptr));
    for (const Macro& macro : source.macros) run_passes(start(macro.body, &macro));
    if (!is_compiled(file.path)) program.symbols.merge(symbols);
    result_.sources.push_back({file, {output_path(file.path), edits.apply()}});
    has_main_.push_back(has_main(source.code));
  }

  static void run_passes(Rewrite rewrite) {
    rewrite_kernels(rewrite);
    rewrite_launches(rewrite);
    rewrite_variables(rewrite);
    rewrite_asm_statements(rewrite);
    rewrite_names(rewrite);
  }

  void finish() {
    for (size_t i = 0; i < result_.sources.size(); ++i) {
      const MigratedFile& file = result_.sources[i];
      if (!is_compiled(file.input.path) || includes_.is_included(file.input.path)) continue;
      (has_main_[i] ? build_.programs : build_.library).push_back(file.output.path);
    }
    std::stable_sort(result_.findings.begin(), result_.findings.end(),
                     [](const Finding& a, const Finding& b) {
                       return std::tie(a.path, a.line) < std::tie(b.path, b.line);
                     });
    std::string report;
    for (const Finding& finding : result_.findings) report += finding.text() + "\n";
    result_.additions = support_headers();
    result_.additions.push_back(cmake_file(build_));
    result_.additions.push_back({std::string(kReportName), report.empty() ? "Nothing to report.\n" : report});
  }

  std::vector<File> files_;
  Includes includes_;
  std::vector<std::pair<const File*, std::unique_ptr<Source>>> sources_;
  std::vector<bool> has_main_;
  Build build_;
  Migration result_;
};

}  // namespace

std::string_view Finding::kind_name() const {
  return kind == kMalformed ? "error" : kind == kUntranslated ? "untranslated" : "warning";
}

std::string Finding::text() const { return fmt::format("{}:{}: {}: {}", path, line, kind_name(), reason); }

Migration migrate(std::vector<File> files) { return Migrator(std::move(files)).run(); }

}  // namespace tilewright::migrate
