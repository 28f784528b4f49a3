#include "migrate/migrate.h"

#include <algorithm>
#include <ostream>

#include "cli/command.h"
#include "cli/report.h"
#include "migrate/diff.h"
#include "migrate/files.h"
#include "support/diagnostics.h"

namespace tilewright::cli {
namespace {

using migrate::Finding;

void check(const Arguments& arguments) {
  if (arguments.positionals.size() != 1) {
    fail<ArgumentError>("migrate takes one file or folder, but got {}", arguments.positionals.size());
  }
  if (arguments.get("to", "sycl") != "sycl") {
    fail<ArgumentError>("cannot migrate to \"{}\"; use --to sycl", arguments.get("to"));
  }
  if (arguments.has("o") ? arguments.get("o").empty() : !arguments.has("diff")) {
    fail<ArgumentError>(
        "migrate needs -o DIR for its output, or --diff to print the changes and write nothing");
  }
}

/// JSON holds only UTF-8, and sources need not.
std::string valid_text(const std::string& text) {
  return Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace)).get<std::string>();
}

int run_migrate(const Arguments& arguments, std::ostream& out) {
  check(arguments);
  const migrate::Input input = migrate::read_input(arguments.positionals[0]);
  migrate::Migration migration = migrate::migrate(input.files);
  const auto count = [&](Finding::Kind kind) {
    return std::count_if(migration.findings.begin(), migration.findings.end(),
                         [&](const Finding& finding) { return finding.kind == kind; });
  };

  // One bad file does not hold up the rest of a folder.
  const bool usable = count(Finding::kMalformed) == 0 ||
                      (!migration.sources.empty() && std::filesystem::is_directory(arguments.positionals[0]));
  std::vector<migrate::File> outputs = std::move(migration.additions);
  std::string diff;
  for (migrate::MigratedFile& file : migration.sources) {
    if (arguments.has("diff")) diff += migrate::unified_diff(file.input, file.output);
    outputs.push_back(std::move(file.output));
  }
  const bool writes = usable && arguments.has("o");
  if (writes) migrate::write_output(input, outputs, arguments.get("o"), arguments.has("force"));

  if (arguments.has("json")) {
    Json report = {{"written", Json::array()}, {"findings", Json::array()}};
    for (const migrate::File& file : outputs) {
      if (writes) report["written"].push_back(valid_text(file.path));
    }
    for (const Finding& finding : migration.findings) {
      report["findings"].push_back({{"file", valid_text(finding.path)},
                                    {"line", finding.line},
                                    {"kind", finding.kind_name()},
                                    {"reason", valid_text(finding.reason)}});
    }
    if (arguments.has("diff")) report["diff"] = valid_text(diff);
    print_json(report, out);
  } else {
    out << diff;
    for (const Finding& finding : migration.findings) out << finding.text() << "\n";
    if (writes) {
      out << fmt::format("Migrated {} of {} files to {}. Untranslated: {}. Warnings: {}.\n",
                         migration.sources.size(), input.files.size(), arguments.get("o"),
                         count(Finding::kUntranslated), count(Finding::kWarning));
    }
  }
  const auto malformed =
      std::find_if(migration.findings.begin(), migration.findings.end(),
                   [](const Finding& finding) { return finding.kind == Finding::kMalformed; });
  if (malformed != migration.findings.end()) {
    fail<Error>("{}:{}: {}; {}", malformed->path, malformed->line, malformed->reason,
                writes ? "the file was left out" : "nothing was written");
  }
  return 0;
}

}  // namespace

Command migrate_command() {
  return {"migrate",
          "Translate CUDA source, with its inline PTX, to SYCL",
          "FILE_OR_FOLDER",
          {{"to", "sycl", "the language of the output"},
           {"o", "DIR", "write the sources, their headers, a CMake file and a report here"},
           {"diff", "", "print the changes as a unified diff"},
           {"force", "", "overwrite files in DIR"},
           kJsonOption},
          run_migrate};
}

}  // namespace tilewright::cli
