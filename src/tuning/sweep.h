#pragma once

#include <functional>
#include <string>
#include <vector>

#include "tilewright/tune.h"

namespace tilewright::tuning {

/// `tune`'s task, with the further hooks that Python needs. They all run on the caller's thread.
struct Sweep {
  /// Takes an encoded Load and Jobs. It has `run_job` called on each, anywhere, and passes each result to
  /// `done`.
  using Distribute = std::function<void(std::string_view load, const std::vector<std::string>& jobs,
                                        const std::function<void(std::string_view)>& done)>;

  /// For progress and errors. By default, the first program's.
  std::string name;
  std::vector<std::string> labels;
  /// An Error from either of these two refuses the candidate.
  std::function<Candidate(int)> make;
  /// They serve every candidate with the same parameters, and must last until the next call.
  std::function<std::vector<Argument>(int)> arguments;
  TuneOptions options;
  /// It must call `serve`.
  std::vector<std::string> worker_command;

  // These may be empty.
  /// Times a reference on the latest arguments.
  std::function<double()> time_reference;
  Distribute distribute;
  /// Called several times a second. It may throw.
  std::function<void()> poll;
};

Tuning run_sweep(Sweep sweep);

}  // namespace tilewright::tuning
