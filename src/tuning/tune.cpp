#include "tilewright/tune.h"

#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "support/diagnostics.h"
#include "support/environment.h"
#include "tuning/sweep.h"

namespace tilewright {
namespace {

std::string find_command(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  std::istringstream folders(environment("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    std::string path = std::filesystem::path(folder) / name;
    if (!folder.empty() && access(path.c_str(), X_OK) == 0) return path;
  }
  fail<ToolchainError>(
      "tuning runs the command `{}`, which is not on PATH; give its path in TuneOptions::command", name);
}

}  // namespace

Tuning tune(const std::vector<std::string>& labels, const std::function<Candidate(int)>& make,
            const std::vector<Argument>& arguments, const TuneOptions& options) {
  return tuning::run_sweep({.labels = labels,
                            .make = make,
                            .arguments = [&](int) { return arguments; },
                            .options = options,
                            .worker_command = {find_command(options.command), "tune-worker"}});
}

}  // namespace tilewright
