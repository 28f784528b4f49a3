#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "tilewright/tune.h"

namespace tilewright::tuning {

/// Such as "timed_out".
const char* name_of(Trial::Verdict verdict);

/// Tunings on disk, as one JSON file each, in a folder for each model of GPU. Any number of processes may
/// share them.
class Records {
 public:
  /// An empty path keeps nothing.
  Records(const std::filesystem::path& cache, const std::string& device);

  /// Nothing if the record is missing, damaged or of another version, or is not of `count` candidates.
  std::optional<Tuning> load(const std::string& key, int count) const;
  /// Readers see all of it or none. Throws Error if it cannot be written.
  void store(const std::string& key, const std::vector<std::string>& labels, const Tuning& tuning) const;

  std::filesystem::path path_of(const std::string& key) const { return folder_ / (key + ".json"); }

 private:
  std::filesystem::path folder_;
};

/// Null if none has a time. The first wins a tie.
const Trial* fastest(const std::vector<Trial>& trials);

}  // namespace tilewright::tuning
