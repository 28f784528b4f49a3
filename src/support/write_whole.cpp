#include "support/write_whole.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <random>
#include <system_error>
#include <utility>

#include "support/diagnostics.h"

namespace tilewright {
namespace {

namespace fs = std::filesystem;

void check(bool succeeded) {
  if (!succeeded) throw std::system_error(errno, std::generic_category());
}

/// A file that did not exist before, and is removed again unless it is kept.
class NewFile {
 public:
  explicit NewFile(fs::path path)
      : path_(std::move(path)), file_(open(path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666)) {
    check(file_ >= 0);
  }
  NewFile(const NewFile&) = delete;
  NewFile& operator=(const NewFile&) = delete;
  ~NewFile() {
    close(file_);
    if (!kept_) unlink(path_.c_str());
  }

  void append(std::string_view bytes) const {
    while (!bytes.empty()) {
      const ssize_t written = write(file_, bytes.data(), bytes.size());
      check(written >= 0 || errno == EINTR);
      if (written > 0) bytes.remove_prefix(written);
    }
  }

  void permit(fs::perms permissions) const { fs::permissions(path_, permissions); }
  void sync() const { check(fsync(file_) == 0); }
  void keep() { kept_ = true; }

  void rename_to(const fs::path& path) {
    fs::rename(path_, path);
    keep();
  }

 private:
  fs::path path_;
  int file_;
  bool kept_ = false;
};

void write_and_rename(const fs::path& path, std::initializer_list<std::string_view> parts, bool overwrite) {
  const fs::file_status old = fs::status(path);
  if (fs::exists(old) && !fs::is_regular_file(old))
    fail<ArgumentError>("cannot write '{}': it exists, and is not a regular file", path.string());
  if (fs::exists(old) && !overwrite) throw std::system_error(std::make_error_code(std::errc::file_exists));
  const fs::path target = fs::exists(old) ? fs::canonical(path) : path;

  std::random_device random;
  NewFile draft(target.parent_path() / fmt::format(".tilewright-{:08x}{:08x}.tmp", random(), random()));
  if (fs::exists(old)) draft.permit(old.permissions());
  for (const std::string_view part : parts) draft.append(part);
  draft.sync();
  if (overwrite) return draft.rename_to(target);
  // Of two writers, only one can claim the name.
  NewFile claim(target);
  draft.rename_to(target);
  claim.keep();
}

}  // namespace

void write_whole(const fs::path& path, std::initializer_list<std::string_view> parts, bool overwrite) {
  try {
    write_and_rename(path, parts, overwrite);
  } catch (const std::system_error& error) {
    if (error.code() == std::errc::file_exists)
      fail<ArgumentError>("'{}' exists already; choose another name, or set overwrite", path.string());
    fail<ArgumentError>("cannot write '{}': {}", path.string(), error.code().message());
  }
}

}  // namespace tilewright
