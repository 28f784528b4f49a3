#pragma once

#include <optional>
#include <string>

namespace tilewright {

/// A library loaded at run time. It is never unloaded: vendor libraries leave threads and exit handlers
/// behind.
class SharedLibrary {
 public:
  /// A name without a slash is looked up on the loader's path. On failure, `reason` gets the loader's words.
  static std::optional<SharedLibrary> open(const std::string& name, std::string* reason = nullptr);
  /// Finds a library only if the process has loaded it already.
  static std::optional<SharedLibrary> loaded(const std::string& name);

  std::string path() const;

  /// Null if the library lacks it.
  void* find(const char* symbol) const;

  /// Throws ToolchainError if the library lacks it.
  template <class Function>
  void bind(Function*& pointer, const char* symbol) const {
    pointer = reinterpret_cast<Function*>(require(symbol));
  }

 private:
  explicit SharedLibrary(void* handle) : handle_(handle) {}
  void* require(const char* symbol) const;

  void* handle_;
};

}  // namespace tilewright
