#pragma once

#include <string_view>

namespace tilewright {

/// The text of a file under `src/*/shipped/`, as it was when the library was built. `path` is relative to
/// src.
std::string_view shipped_file(std::string_view path);

}  // namespace tilewright
