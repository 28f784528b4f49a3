#pragma once

#include <set>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "migrate/migrate.h"

namespace tilewright::migrate {

/// The header that migrated files include.
inline constexpr std::string_view kHeaderPath = "tilewright/cuda.h";

/// That header, and those that it includes.
std::vector<File> support_headers();

/// Whether those headers have this name.
bool is_provided(std::string_view name);

/// Paths in the output.
struct Build {
  /// Sources with a `main`.
  std::vector<std::string> programs;
  std::vector<std::string> library;
  /// Each with the option that adds it to the search, such as `-iquote`.
  std::set<std::pair<std::string, std::string>> include_folders;
};

File cmake_file(const Build& build);

}  // namespace tilewright::migrate
