#include "migrate/includes.h"

#include <fmt/core.h>

#include <filesystem>

namespace tilewright::migrate {
namespace {

constexpr std::string_view kReplacedHeaders =
    "cuda.h cuda_runtime.h cuda_runtime_api.h cuda_fp16.h cuda_fp16.hpp cuda_bf16.h cuda_bf16.hpp cuda_fp8.h "
    "mma.h cuda_pipeline.h cuda_pipeline_primitives.h cuda_profiler_api.h device_launch_parameters.h "
    "device_functions.h device_atomic_functions.h driver_types.h builtin_types.h vector_types.h "
    "vector_functions.h math_constants.h math_functions.h cooperative_groups.h cooperative_groups/reduce.h";

/// Many files include these and use nothing of them, so only a use is an error.
bool is_toolkit_header(std::string_view name) {
  for (const char* prefix : {"cublas", "cudnn", "cufft", "curand", "cusparse", "cooperative_groups", "cuda/",
                             "cuda_", "cudaTypedefs", "nvToolsExt", "nvtx3/", "cub/", "thrust/"}) {
    if (name.starts_with(prefix)) return true;
  }
  return false;
}

bool is_library_header(std::string_view name) {
  return among(name.substr(0, name.find('/')), "cute cutlass torch ATen c10");
}

std::string header_from(const std::string& path) {
  std::string up;
  for (const char c : path) up += c == '/' ? "../" : "";
  return fmt::format("\"{}{}\"", up, kHeaderPath);
}

}  // namespace

std::string output_path(const std::string& path) { return path.ends_with(".cu") ? path + ".cpp" : path; }

Includes::Includes(const std::vector<File>& files) {
  for (const File& file : files) {
    const std::string_view path = file.path;
    paths_.insert(path);
    for (size_t at = 0; at < path.size(); ++at) {
      if (at == 0 || path[at - 1] == '/') by_ending_[path.substr(at)].push_back(path);
    }
  }
}

std::optional<std::string_view> Includes::resolve(const Rewrite& file, const Include& include,
                                                  Build& build) const {
  const std::string beside =
      (std::filesystem::path(file.path).parent_path() / include.name).lexically_normal().string();
  if (const auto found = paths_.find(beside); include.quoted && found != paths_.end()) return *found;
  const auto found = by_ending_.find(include.name);
  if (found == by_ending_.end() || (!include.quoted && among(include.name, kReplacedHeaders)))
    return std::nullopt;
  const std::string_view path = found->second[0];
  if (found->second.size() > 1) {
    file.report(Finding::kWarning, include.token.line,
                fmt::format("{} could be {} or {}; check the include folders in CMakeLists.txt", include.name,
                            path, found->second[1]));
  }
  // Unlike -I, neither option lets a project's own `time.h` hide the system's.
  build.include_folders.emplace(include.quoted ? "-iquote" : "-idirafter",
                                path.substr(0, path.size() - include.name.size()));
  return path;
}

void Includes::rewrite(const Rewrite& file, Build& build) {
  const std::string& text = file.source.text;
  if (file.has_header) {
    const size_t line_end = text.find('\n');
    const bool crlf = line_end != std::string::npos && line_end > 0 && text[line_end - 1] == '\r';
    file.edits.insert(bom_size(text),
                      fmt::format("#include {}{}", header_from(file.path), crlf ? "\r\n" : "\n"));
  }
  for (const Include& include : file.source.includes) {
    const int line = include.token.line;
    if (const auto path = resolve(file, include, build)) {
      included_.insert(*path);
      if (path->ends_with(".cu")) file.edits.insert(include.token.end - 1, ".cpp");
    } else if (among(include.name, kReplacedHeaders)) {
      file.edits.replace(include.token, header_from(file.path));
    } else if (is_toolkit_header(include.name)) {
      file.edits.replace(include.token, header_from(file.path));
      file.report(Finding::kWarning, line,
                  fmt::format("{} is left out, so any use of it is a compile error", include.name));
    } else if (is_library_header(include.name)) {
      file.report(Finding::kUntranslated, line,
                  fmt::format("{} belongs to a library that is not migrated", include.name));
    } else if (include.quoted) {
      file.report(
          Finding::kWarning, line,
          fmt::format("{} is not among the migrated files; if it holds CUDA, migrate a folder that has both",
                      include.name));
    }
  }
}

}  // namespace tilewright::migrate
