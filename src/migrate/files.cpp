#include "migrate/files.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <map>
#include <set>

#include "migrate/source.h"
#include "migrate/support_files.h"
#include "support/diagnostics.h"

namespace tilewright::migrate {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtensions = ".cu .cuh .cpp .cc .cxx .h .hpp .hh .hxx .inl .inc .ipp .tpp";

/// At most one byte past the limit, which is enough for the tokenizer to refuse it.
std::string read_text(const fs::path& path) {
  std::string text(std::min<uintmax_t>(fs::file_size(path), kMaxSourceBytes + 1), '\0');
  if (!std::ifstream(path, std::ios::binary).read(text.data(), std::ssize(text))) {
    fail<ArgumentError>("cannot read {}", path.string());
  }
  return text;
}

bool is_skipped_folder(const fs::path& folder) {
  return folder.filename().string().starts_with('.') || fs::exists(folder / "CMakeCache.txt") ||
         (fs::exists(folder / kReportName) && fs::exists(folder / kHeaderPath));
}

Input read_folder(const fs::path& folder) {
  Input input{folder};
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    const fs::path& path = entry->path();
    if (entry->is_directory() && is_skipped_folder(path)) entry.disable_recursion_pending();
    if (!entry->is_regular_file() || !among(path.extension().string(), kExtensions)) continue;
    input.files.push_back({path.lexically_relative(folder).string(), read_text(path)});
  }
  if (input.files.empty())
    fail<ArgumentError>("{} holds no file that ends in one of {}", folder.string(), kExtensions);
  std::sort(input.files.begin(), input.files.end(),
            [](const File& a, const File& b) { return a.path < b.path; });
  return input;
}

std::vector<Include> includes_of(const std::string& text) {
  try {
    return Source(text).includes;
  } catch (const MalformedSource&) {
    // The migration reports it.
    return {};
  }
}

Input read_with_includes(const fs::path& file) {
  std::map<fs::path, std::string> texts;
  std::set<fs::path> seen = {fs::canonical(file)};
  Input input{file.parent_path()};
  for (std::vector<fs::path> pending = {file}; !pending.empty();) {
    const fs::path path = pending.back();
    pending.pop_back();
    while (*path.lexically_relative(input.root).begin() == "..") input.root = input.root.parent_path();
    for (const Include& include : includes_of(texts[path] = read_text(path))) {
      if (!include.quoted || fs::path(include.name).is_absolute()) continue;
      const fs::path next = (path.parent_path() / include.name).lexically_normal();
      std::error_code ignored;
      if (fs::is_regular_file(next, ignored) && seen.insert(fs::canonical(next)).second)
        pending.push_back(next);
    }
  }
  for (auto& [path, text] : texts)
    input.files.push_back({path.lexically_relative(input.root).string(), std::move(text)});
  return input;
}

/// By renaming, so that a link at `path` is replaced and what it shares its contents with is not.
void write_text(const fs::path& path, const std::string& text) {
  fs::create_directories(path.parent_path());
  const fs::path partial = fmt::format("{}.{}.partial", path.string(), getpid());
  std::ofstream stream(partial, std::ios::binary);
  stream << text;
  stream.close();
  if (!stream) {
    fs::remove(partial);
    fail<Error>("cannot write {}", path.string());
  }
  fs::rename(partial, path);
}

}  // namespace

Input read_input(const fs::path& path) {
  if (fs::is_directory(path)) return read_folder(fs::canonical(path));
  if (!fs::is_regular_file(path)) fail<ArgumentError>("\"{}\" is neither a file nor a folder", path.string());
  return read_with_includes(fs::canonical(fs::absolute(path).parent_path()) / path.filename());
}

void write_output(const Input& input, const std::vector<File>& files, const fs::path& folder,
                  bool overwrite) {
  if (fs::exists(folder) && !fs::is_directory(folder))
    fail<ArgumentError>("{} is not a folder", folder.string());
  if (fs::exists(folder) && fs::equivalent(folder, input.root)) {
    fail<ArgumentError>("{} holds the input, which is never changed; write to another folder",
                        folder.string());
  }
  std::set<fs::path> inputs;
  for (const File& file : input.files) inputs.insert(fs::canonical(input.root / file.path));
  std::set<std::string_view> outputs;
  for (const File& file : files) {
    const fs::path path = folder / file.path;
    if (!outputs.insert(file.path).second) {
      fail<ArgumentError>("two files would be written to {}; rename the input that has this name",
                          path.string());
    }
    if (!fs::exists(fs::symlink_status(path))) continue;
    if (inputs.contains(fs::weakly_canonical(path))) {
      fail<ArgumentError>("{} is an input, which is never changed; write to another folder", path.string());
    }
    if (fs::is_directory(path)) fail<ArgumentError>("{} is a folder; write to another place", path.string());
    if (!overwrite) fail<ArgumentError>("{} exists; pass --force to overwrite it", path.string());
  }
  for (const File& file : files) write_text(folder / file.path, file.text);
}

}  // namespace tilewright::migrate
