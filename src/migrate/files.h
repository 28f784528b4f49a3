#pragma once

#include <filesystem>
#include <vector>

#include "migrate/migrate.h"

namespace tilewright::migrate {

struct Input {
  /// What the files' paths are relative to.
  std::filesystem::path root;
  std::vector<File> files;
};

/// A folder's C++ and CUDA files, less hidden folders and earlier outputs; or one file and the files that it
/// includes by a relative path. Throws ArgumentError.
Input read_input(const std::filesystem::path& path);

/// Writes all of the files or, if one exists and `overwrite` is false or one is an input, none. Throws
/// ArgumentError for those two, and Error if writing fails.
void write_output(const Input& input, const std::vector<File>& files, const std::filesystem::path& folder,
                  bool overwrite);

}  // namespace tilewright::migrate
