#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "tilewright/kernel.h"

namespace tilewright {

struct Candidate {
  Program program;
  CompileOptions options;
};

/// What became of one candidate.
struct Trial {
  enum class Verdict {
    Measured,
    /// Its first few calls were so slow that it was timed no further.
    StoppedEarly,
    /// It did not compile, or did not take the arguments.
    Refused,
    /// It failed the check.
    Wrong,
    /// It faulted, or ended its process.
    Faulted,
    TimedOut,
  };

  /// Into the labels.
  int index = 0;
  Verdict verdict = Verdict::Refused;
  double milliseconds = 0;
  /// Why it has no time.
  std::string problem;

  bool has_time() const { return verdict == Verdict::Measured || verdict == Verdict::StoppedEarly; }
};

struct Tuning {
  /// The fastest.
  Trial best;
  std::vector<Trial> trials;
  /// The GPU's model, or "simulator".
  std::string device;
  /// No GPU took part. The times are the simulator's counts of cycles at 1 GHz, which only rank.
  bool estimated = false;
  /// An earlier tuning was found, and nothing ran.
  bool from_disk = false;
  std::optional<double> reference_milliseconds;
};

struct TuneOptions {
  /// Budgets for each candidate's calls.
  double warmup_milliseconds = 25;
  double timing_milliseconds = 100;
  /// For compiling a candidate, and again for running it.
  double timeout_seconds = 100;
  /// If positive, a candidate that starts this many times slower than the best so far is stopped early.
  double early_stop_factor = 0;

  /// Says what is wrong with one call's results, or returns "". It gets host copies of the outputs, and then
  /// of every tensor argument.
  std::function<std::string(const std::vector<TensorView>& results)> check;
  /// Tunings are kept apart by this text, so it should change when `check` does.
  std::string tag;
  bool use_disk = true;
  /// Receives each line of progress. By default they go to the standard error.
  std::function<void(const std::string& line)> log;
  /// The `tilewright` command, which runs the candidates. A bare name is looked for on PATH.
  std::string command = "tilewright";
};

/// Finds the fastest of `make(0)`, `make(1)`, ..., one for each label. They run in other processes, on copies
/// of `arguments`, where a call with those arguments would run. Throws CompileError if none works.
Tuning tune(const std::vector<std::string>& labels, const std::function<Candidate(int index)>& make,
            const std::vector<Argument>& arguments, const TuneOptions& options = {});

}  // namespace tilewright
