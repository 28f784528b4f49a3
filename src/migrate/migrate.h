#pragma once

#include <string>
#include <string_view>
#include <vector>

// CUDA to SYCL, by rewriting the few constructs that are not C++ and leaving the rest to the headers in
// shipped/. docs/migration.md describes the result.
namespace tilewright::migrate {

struct File {
  /// Relative to the root of the input or output, with `/` between folders.
  std::string path;
  std::string text;
};

struct Finding {
  enum Kind {
    /// The file is not C++, and has no output.
    kMalformed,
    /// It is a compile error wherever it is used.
    kUntranslated,
    /// It compiles, but deserves a look.
    kWarning,
  };

  Kind kind = kUntranslated;
  std::string path;
  int line = 0;
  std::string reason;

  std::string_view kind_name() const;
  /// "path:line: kind: reason".
  std::string text() const;
};

struct MigratedFile {
  File input;
  File output;
};

struct Migration {
  std::vector<MigratedFile> sources;
  /// The headers that the sources need, the CMake file and the report.
  std::vector<File> additions;
  /// By path and line.
  std::vector<Finding> findings;
};

inline constexpr std::string_view kReportName = "migration-report.txt";

Migration migrate(std::vector<File> files);

}  // namespace tilewright::migrate
