#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace tilewright {

/// A private folder under TMPDIR, removed with its contents. Everything here throws ToolchainError.
class TemporaryFolder {
 public:
  TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder();

  std::filesystem::path path_of(std::string_view name) const { return path_ / name; }
  /// Returns the file's path. It may be run.
  std::filesystem::path write(std::string_view name, std::string_view bytes) const;
  std::string read(std::string_view name) const;

 private:
  std::filesystem::path path_;
};

}  // namespace tilewright
