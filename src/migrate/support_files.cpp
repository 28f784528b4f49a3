#include "migrate/support_files.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <functional>

#include "emit/sycl_header.h"
#include "migrate/tokens.h"
#include "support/shipped.h"

namespace tilewright::migrate {
namespace {

constexpr std::string_view kHeaders[] = {
    "cuda.h",      "asm.h",         "atomics.h",        "groups.h",   "device_math.h", "errors.h",
    "float8.h",    "half.h",        "half_functions.h", "integers.h", "kernel.h",      "ptx.h",
    "ptx_float.h", "ptx_integer.h", "ptx_memory.h",     "ptx_name.h", "rounding.h",    "runtime.h",
    "vectors.h",   "warp.h",        "wmma.h",
};

std::set<std::string, std::less<>> provided_names() {
  std::set<std::string, std::less<>> names;
  for (const std::string_view header : kHeaders) {
    const Tokens tokens = tokenize(shipped_file(fmt::format("migrate/shipped/{}", header)));
    const auto add = [&](const std::vector<Token>& list) {
      for (size_t at = 0; at < list.size(); ++at) {
        if (list[at].is_name() && (at == 0 || list[at - 1] != "::")) names.emplace(list[at].text);
      }
    };
    add(tokens.code);
    for (const Directive& directive : tokens.directives) add(directive.tokens);
  }
  return names;
}

std::string cmake_string(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '$' || c == ';') quoted += '\\';
    quoted += c;
  }
  return quoted + '"';
}

std::string target_name(std::string_view path, std::set<std::string>& taken) {
  path.remove_prefix(path.rfind('/') + 1);
  std::string stem(path.substr(0, std::max<size_t>(path.find('.'), 1)));
  std::replace_if(
      stem.begin(), stem.end(), [](unsigned char c) { return std::isalnum(c) == 0 && c != '-'; }, '_');
  std::string name = stem;
  for (size_t n = taken.size(); !taken.insert(name).second; ++n) name = fmt::format("{}_{}", stem, n);
  return name;
}

}  // namespace

std::vector<File> support_headers() {
  std::vector<File> files = {{fmt::format("tilewright/{}", emit::kSyclHeaderName), emit::sycl_header()}};
  for (const std::string_view header : kHeaders) {
    files.push_back({fmt::format("tilewright/{}", header),
                     std::string(shipped_file(fmt::format("migrate/shipped/{}", header)))});
  }
  return files;
}

bool is_provided(std::string_view name) {
  static const auto names = provided_names();
  // Macros add the roundings to a stem.
  const size_t suffix = name.rfind('_');
  if (suffix != std::string_view::npos && among(name.substr(suffix), "_rn _rz _ru _rd") &&
      names.contains(name.substr(0, suffix))) {
    return true;
  }
  return names.contains(name);
}

File cmake_file(const Build& build) {
  std::string text(shipped_file("migrate/shipped/cmake_head.txt"));
  for (const auto& [option, folder] : build.include_folders) {
    text += fmt::format("add_compile_options(\"{}${{CMAKE_CURRENT_SOURCE_DIR}}/{})\n", option,
                        cmake_string(folder).substr(1));
  }
  if (!build.library.empty()) {
    text += "\nadd_library(migrated STATIC";
    for (const std::string& path : build.library) text += "\n  " + cmake_string(path);
    text += ")\nlink_libraries(migrated)\n";
  }
  // CMake keeps most of these for itself.
  std::set<std::string> taken = {"migrated", "all", "clean", "help", "install", "package", "test"};
  for (const std::string& path : build.programs) {
    text += fmt::format("\nadd_executable({} {})\n", target_name(path, taken), cmake_string(path));
  }
  return {"CMakeLists.txt", text};
}

}  // namespace tilewright::migrate
