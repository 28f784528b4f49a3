#include "support/temporary_folder.h"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <sstream>

#include "support/diagnostics.h"
#include "support/environment.h"

namespace tilewright {

namespace fs = std::filesystem;

TemporaryFolder::TemporaryFolder() {
  const std::string chosen = environment("TMPDIR");
  const fs::path parent = chosen.empty() ? "/tmp" : chosen;
  std::string name = fs::absolute(parent / "tilewright-XXXXXX");
  if (mkdtemp(name.data()) == nullptr) {
    fail<ToolchainError>("cannot make a folder in {}: {}; set TMPDIR to one that can be written",
                         parent.string(), std::generic_category().message(errno));
  }
  path_ = name;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path TemporaryFolder::write(std::string_view name, std::string_view bytes) const {
  fs::path path = path_of(name);
  std::ofstream file(path, std::ios::binary);
  file << bytes;
  file.close();
  std::error_code error;
  fs::permissions(path, fs::perms::owner_all, error);
  if (!file || error)
    fail<ToolchainError>("cannot write {}; set TMPDIR to a folder with room", path.string());
  return path;
}

std::string TemporaryFolder::read(std::string_view name) const {
  std::ostringstream contents;
  if (!(contents << std::ifstream(path_of(name), std::ios::binary).rdbuf()))
    fail<ToolchainError>("cannot read {}", path_of(name).string());
  return std::move(contents).str();
}

}  // namespace tilewright
