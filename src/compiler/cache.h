#pragma once

#include <filesystem>
#include <optional>
#include <string>

#include "arch/target.h"
#include "toolchain/device_code.h"

namespace tilewright::compiler {

/// Compiled code on disk, one file an entry. Any number of processes may share a folder. Nothing here throws:
/// a cache that cannot be read or written only costs time.
class DiskCache {
 public:
  /// An empty path keeps nothing.
  explicit DiskCache(std::filesystem::path folder) : folder_(std::move(folder)) {}

  /// Nothing if the entry is missing, damaged, or of another format.
  std::optional<toolchain::DeviceCode> load(const std::string& key) const;
  /// Whether the entry was written. Readers see all of it or none.
  bool store(const std::string& key, const toolchain::DeviceCode& code) const;

  std::filesystem::path path_of(const std::string& key) const { return folder_ / (key + ".kernel"); }

 private:
  std::filesystem::path folder_;
};

/// TILEWRIGHT_CACHE_DIR, else tilewright under XDG_CACHE_HOME or ~/.cache. Empty if none of these is set.
std::filesystem::path cache_folder();

/// A digest of everything that decides the code.
std::string cache_key(const std::string& source, const arch::Target& target);

/// Runs the vendor's compiler, through the cache in `cache_folder()`.
toolchain::DeviceCode compile_cached(const std::string& source, const arch::Target& target);

/// The same for a SYCL source with a `main`.
std::vector<std::uint8_t> compile_sycl_program(const std::string& source);

}  // namespace tilewright::compiler
