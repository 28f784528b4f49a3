#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "migrate/rewrite.h"
#include "migrate/support_files.h"

namespace tilewright::migrate {

/// `a.cu` becomes `a.cu.cpp`. Other names stay.
std::string output_path(const std::string& path);

/// Points the includes of some files at each other's outputs, and at our header in place of CUDA's.
class Includes {
 public:
  explicit Includes(const std::vector<File>& files);

  /// Adds the folders that the compiler must search to `build`.
  void rewrite(const Rewrite& file, Build& build);

  /// Whether a file that was rewritten includes this one.
  bool is_included(const std::string& path) const { return included_.contains(path); }

 private:
  std::optional<std::string_view> resolve(const Rewrite& file, const Include& include, Build& build) const;

  Names paths_;
  /// The files with each ending of a path, such as `b/c.h` for `a/b/c.h`.
  std::unordered_map<std::string_view, std::vector<std::string_view>> by_ending_;
  Names included_;
};

}  // namespace tilewright::migrate
