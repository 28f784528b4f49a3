#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

namespace tilewright {

struct ProcessResult {
  /// The exit status, or 128 plus the signal that ended the program.
  int status = 0;
  std::string output;
  std::string errors;
};

/// Runs the program at the path `command[0]`, with no shell, and with `input` as a seekable standard input.
/// Throws ToolchainError if it does not start, or if it outlasts `limit`, which kills it and its children.
ProcessResult run_process(const std::vector<std::string>& command, std::string_view input,
                          std::chrono::milliseconds limit);

}  // namespace tilewright
