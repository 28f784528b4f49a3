#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>

#include "support/environment.h"
#include "tilewright/error.h"
#include "toolchain/llvm.h"
#include "toolchain/nvrtc.h"

/// Ends the test for want of a vendor's tool: as a skip, or under TILEWRIGHT_REQUIRE_TOOLCHAINS as a failure.
#define LACKING_TOOLCHAIN(reason)                                                              \
  do {                                                                                         \
    if (::tilewright::environment("TILEWRIGHT_REQUIRE_TOOLCHAINS") == "1") FAIL() << (reason); \
    GTEST_SKIP() << (reason);                                                                  \
  } while (false)

#define REQUIRE_TOOLCHAIN(find)                           \
  try {                                                   \
    find();                                               \
  } catch (const ::tilewright::ToolchainError& missing) { \
    LACKING_TOOLCHAIN(missing.what());                    \
  }
#define REQUIRE_NVRTC() REQUIRE_TOOLCHAIN(::tilewright::toolchain::nvrtc_info)
#define REQUIRE_LLVM() REQUIRE_TOOLCHAIN(::tilewright::toolchain::llvm_info)

namespace tilewright::test {

/// Whether `action` throws an E whose message holds every one of `parts`.
template <class E, class Action>
::testing::AssertionResult throws(Action action, std::initializer_list<std::string_view> parts) {
  try {
    action();
  } catch (const E& error) {
    for (const std::string_view part : parts) {
      if (std::string_view(error.what()).find(part) != std::string_view::npos) continue;
      return ::testing::AssertionFailure() << "\"" << part << "\" is not in: " << error.what();
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

/// Sets an environment variable until the scope ends.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) {
    if (const char* old = std::getenv(name)) old_ = old;
    setenv(name, value.c_str(), 1);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }

 private:
  const char* name_;
  std::optional<std::string> old_;
};

/// A new folder, with a space in its name, that goes when the scope ends.
class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string name = std::filesystem::temp_directory_path() / "tilewright test XXXXXX";
    path_ = mkdtemp(name.data());
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace tilewright::test
