#pragma once

#include <span>

#include "tuning/worker_pool.h"

namespace tilewright::tuning {

/// How every candidate of a sweep is run.
struct Procedure {
  /// Nothing means the simulator.
  std::optional<int> gpu;
  double warmup_milliseconds = 0;
  double timing_milliseconds = 0;
  double timeout_seconds = 0;
  double early_stop_factor = 0;
  bool returns_results = false;
};

/// Compiles and runs candidates on this machine, in worker processes.
class Bench {
 public:
  /// Takes a candidate's last Outcome, and says whether its time stands.
  using Report = std::function<bool(Outcome)>;

  Bench(std::vector<std::string> command, const Procedure& procedure, const std::function<void()>& poll)
      : pool_(std::move(command), poll), procedure_(procedure), poll_(poll) {}

  Machine machine() { return pool_.ask(Identify{procedure_.gpu.value_or(0)}).machine; }

  /// Compiles machine code on every processor, so that nothing compiles while a GPU is timed. Reports the
  /// candidates that fail and returns the others. `progress` gets the number done.
  std::vector<Entry> compile(std::vector<Entry> entries, const Report& report,
                             const std::function<void(int)>& progress = {});

  /// `load` is an encoded Load. A GPU runs one candidate at a time, whichever process it comes from.
  void run(std::span<const Entry> entries, std::string_view load, const Report& report);

 private:
  WorkerPool pool_;
  Procedure procedure_;
  std::function<void()> poll_;
  std::optional<double> best_;
};

/// Some candidates, for whichever machine an executor picks. With none, it asks what the machine is.
struct Job {
  Procedure procedure;
  Machine machine;
  std::vector<Entry> entries;
};

std::string encode(const Job& job);

/// Runs an encoded Job, and returns its Outcomes for `decode_outcomes`.
std::string run_job(std::string_view job, std::string_view load, std::vector<std::string> command);
std::vector<Outcome> decode_outcomes(std::string_view bytes);

}  // namespace tilewright::tuning
