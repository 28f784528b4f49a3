#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "tilewright/error.h"

namespace tilewright {

/// A copy of `path` that lives as long as the process, for SourceLocation::file.
const char* intern_path(std::string_view path);

/// "file:line: message", or the message alone when the place is unknown.
std::string located(SourceLocation where, std::string_view message);

template <class E, class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw E(fmt::format(format, std::forward<Args>(args)...));
}

template <class E, class... Args>
[[noreturn]] void fail_at(SourceLocation where, fmt::format_string<Args...> format, Args&&... args) {
  throw E(located(where, fmt::format(format, std::forward<Args>(args)...)));
}

[[noreturn]] void internal_error(std::string_view what, SourceLocation where = SourceLocation::current());

/// An invariant of ours. A user's mistake never gets this far.
inline void ensure(bool holds, std::string_view what, SourceLocation where = SourceLocation::current()) {
  if (!holds) internal_error(what, where);
}

}  // namespace tilewright
