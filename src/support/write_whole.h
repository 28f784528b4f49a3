#pragma once

#include <filesystem>
#include <initializer_list>
#include <string_view>

namespace tilewright {

/// Writes `parts` beside `path` and renames the result into place once it is on disk, so a failure leaves an
/// existing file as it was. Throws ArgumentError on failure, and without `overwrite` if the file exists.
void write_whole(const std::filesystem::path& path, std::initializer_list<std::string_view> parts,
                 bool overwrite);

}  // namespace tilewright
