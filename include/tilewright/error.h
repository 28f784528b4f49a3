#pragma once

#include <stdexcept>

namespace tilewright {

/// A line of the user's program. `file` lives as long as the process.
struct SourceLocation {
  const char* file = "";
  int line = 0;

  /// As a default argument, the caller's line.
  static constexpr SourceLocation current(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
    return {file, line};
  }
};

class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The program breaks a rule of the language, or does not fit the target.
class CompileError : public Error {
 public:
  using Error::Error;
};

/// A call's arguments or options are wrong. Nothing was launched.
class ArgumentError : public Error {
 public:
  using Error::Error;
};

/// A kernel failed while it ran.
class KernelError : public Error {
 public:
  using Error::Error;
};

/// A vendor compiler or driver is missing, or failed.
class ToolchainError : public Error {
 public:
  using Error::Error;
};

/// A bug in Tilewright.
class InternalError : public Error {
 public:
  using Error::Error;
};

}  // namespace tilewright
