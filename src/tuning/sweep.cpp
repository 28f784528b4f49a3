#include "tuning/sweep.h"

#include <algorithm>
#include <cstdio>

#include "compiler/cache.h"
#include "compiler/options.h"
#include "runtime/device.h"
#include "support/diagnostics.h"
#include "tuning/bench.h"
#include "tuning/field.h"
#include "tuning/records.h"

namespace tilewright::tuning {
namespace {

/// Every job carries the arguments, so jobs are made fewer as those grow.
constexpr int64_t kMostBytesSent = int64_t{1} << 30;
/// Every job makes a context on its GPU.
constexpr int64_t kFewestForGpuJob = 4;
constexpr int kProblemsListed = 8;

void check_options(const Sweep& sweep) {
  const TuneOptions& options = sweep.options;
  if (sweep.labels.empty()) fail<ArgumentError>("tuning needs at least one candidate");
  if (!(options.timeout_seconds > 0))
    fail<ArgumentError>("the tuner's timeout is {} s, but must be positive", options.timeout_seconds);
  for (const double value :
       {options.warmup_milliseconds, options.timing_milliseconds, options.early_stop_factor}) {
    if (!(value >= 0))
      fail<ArgumentError>("the tuner's budgets and factor cannot be negative, but one is {}", value);
  }
}

class Tuner {
 public:
  explicit Tuner(Sweep sweep) : sweep_(std::move(sweep)), field_(build_field(sweep_)) {
    tuning_.trials = field_.refused;
    total_ = field_.entries.size() + field_.refused.size();
  }

  Tuning run() {
    const std::vector<Argument>& first = first_arguments();
    choose_device(first);
    const Records records(sweep_.options.use_disk ? compiler::cache_folder() : "", tuning_.device);
    const std::string key = key_of(field_, sweep_, first);
    if (auto earlier = records.load(key, static_cast<int>(sweep_.labels.size()))) return *std::move(earlier);

    announce();
    measure_all();
    conclude();
    try {
      records.store(key, sweep_.labels, tuning_);
    } catch (const Error& error) {
      log(fmt::format("the result is not kept: {}", error.what()));
    }
    return tuning_;
  }

 private:
  /// Makes `arguments_` those of the first of these entries that compiles, and refuses those before it.
  bool find_arguments(std::vector<Entry>& entries) {
    for (; !entries.empty(); entries.erase(entries.begin())) {
      const int index = entries.front().index;
      if (field_.signatures[index] == signature_) return true;
      try {
        signature_.reset();
        arguments_ = sweep_.arguments(index);
        signature_ = field_.signatures[index];
        return true;
      } catch (const Error& error) {
        tuning_.trials.push_back({.index = index, .problem = error.what()});
      }
    }
    return false;
  }

  const std::vector<Argument>& first_arguments() {
    if (!find_arguments(field_.entries)) give_up();
    return arguments_;
  }

  void choose_device(const std::vector<Argument>& arguments) {
    Device tensors;
    for (const Argument& argument : arguments) {
      if (const auto* tensor = std::get_if<TensorView>(&argument)) tensors = tensor->device;
    }
    const compiler::Executor executor = compiler::parse_executor(field_.entries.front().options.executor);
    const bool on_gpu =
        executor == compiler::Executor::Gpu || (executor == compiler::Executor::Auto && tensors.is_gpu());
    const TuneOptions& options = sweep_.options;
    procedure_ = {std::nullopt,
                  options.warmup_milliseconds,
                  options.timing_milliseconds,
                  options.timeout_seconds,
                  options.early_stop_factor,
                  !!options.check};
    if (on_gpu && sweep_.distribute) {
      procedure_.gpu = 0;
      sweep_.distribute("", {encode(Job{procedure_})},
                        [&](std::string_view reply) { machine_ = decode_outcomes(reply).at(0).machine; });
    } else if (on_gpu) {
      procedure_.gpu =
          (tensors.is_gpu() ? tensors : runtime::current_device(runtime::local_gpu_kind())).index;
      machine_ = identify(*procedure_.gpu);
    }
    tuning_.device = on_gpu ? machine_.model : "simulator";
    tuning_.estimated = !on_gpu;
    direct(field_, on_gpu, machine_.target);
  }

  void announce() {
    const std::string place =
        tuning_.estimated ? "the simulator, which ranks by counted cycles and times nothing" : tuning_.device;
    const bool capped = total_ < sweep_.labels.size();
    log(fmt::format("{} candidates{}, on {}", total_,
                    capped ? fmt::format(" of {} (TILEWRIGHT_TUNE_LIMIT)", sweep_.labels.size()) : "",
                    place));
    log_trials();
  }

  void measure_all() {
    Bench bench(sweep_.worker_command, procedure_, sweep_.poll);
    const Bench::Report report = [&](Outcome outcome) { return judge(std::move(outcome)); };
    std::vector<Entry> left = std::move(field_.entries);
    if (!sweep_.distribute) {
      const int count = static_cast<int>(left.size());
      left = bench.compile(std::move(left), report, [&](int done) {
        if (done * 4 / count != (done - 1) * 4 / count) log(fmt::format("compiled {} of {}", done, count));
      });
    }
    while (find_arguments(left)) {
      const auto others = std::stable_partition(left.begin(), left.end(), [&](const Entry& entry) {
        return field_.signatures[entry.index] == signature_;
      });
      const std::span<const Entry> group(left.begin(), others);
      const std::string load = encode(Load{take_snapshot(arguments_), procedure_.gpu});
      if (sweep_.distribute) {
        distribute(group, load);
      } else {
        bench.run(group, load, report);
      }
      if (sweep_.time_reference && !tuning_.reference_milliseconds)
        tuning_.reference_milliseconds = sweep_.time_reference();
      left.erase(left.begin(), others);
    }
  }

  void distribute(std::span<const Entry> group, const std::string& load) {
    const int64_t most_jobs = std::max<int64_t>(kMostBytesSent / std::ssize(load), 1);
    const int64_t size =
        std::max((std::ssize(group) - 1) / most_jobs + 1, procedure_.gpu ? kFewestForGpuJob : 1);
    std::vector<std::string> jobs;
    for (int64_t start = 0; start < std::ssize(group); start += size) {
      const auto part = group.subspan(start, std::min(size, std::ssize(group) - start));
      jobs.push_back(encode(Job{procedure_, machine_, {part.begin(), part.end()}}));
    }
    sweep_.distribute(load, jobs, [&](std::string_view reply) {
      for (Outcome& outcome : decode_outcomes(reply)) judge(std::move(outcome));
    });
  }

  bool judge(Outcome outcome) {
    Trial& trial = outcome.trial;
    if (trial.has_time() && sweep_.options.check) {
      std::string problem = sweep_.options.check(tensors_of(outcome.results));
      if (!problem.empty()) trial = {trial.index, Trial::Verdict::Wrong, 0, std::move(problem)};
    }
    tuning_.trials.push_back(trial);
    log_trials();
    return trial.has_time();
  }

  void conclude() {
    log_trials();
    std::sort(tuning_.trials.begin(), tuning_.trials.end(),
              [](const Trial& a, const Trial& b) { return a.index < b.index; });
    const Trial* best = fastest(tuning_.trials);
    if (best == nullptr) give_up();
    tuning_.best = *best;
    log("chose " + text_of(*best));
  }

  [[noreturn]] void give_up() const {
    std::string list;
    for (int i = 0; i < std::min<int64_t>(std::ssize(tuning_.trials), kProblemsListed); ++i)
      list += "\n  " + text_of(tuning_.trials[i]);
    fail<CompileError>("none of the {} candidates{} works:{}{}", total_,
                       field_.name.empty() ? "" : " for " + field_.name, list,
                       total_ > kProblemsListed ? "\n  ..." : "");
  }

  std::string text_of(const Trial& trial) const {
    const std::string& label = sweep_.labels[trial.index];
    if (!trial.has_time()) return fmt::format("{}: {}: {}", label, name_of(trial.verdict), trial.problem);
    if (tuning_.estimated) return fmt::format("{}: {:.0f} cycles", label, trial.milliseconds * 1e6);
    return fmt::format("{}: {:.4f} ms{}", label, trial.milliseconds,
                       trial.verdict == Trial::Verdict::StoppedEarly ? ", stopped early" : "");
  }

  void log_trials() {
    while (logged_ < tuning_.trials.size()) {
      const std::string text = text_of(tuning_.trials[logged_++]);
      log(fmt::format("{}/{} {}", logged_, total_, text.substr(0, text.find('\n'))));
    }
  }

  void log(const std::string& line) const {
    sweep_.options.log(fmt::format("tuning {}: {}", field_.name, line));
  }

  Sweep sweep_;
  Field field_;
  Procedure procedure_;
  Machine machine_;
  Tuning tuning_;
  std::size_t total_ = 0;
  std::size_t logged_ = 0;
  /// The latest arguments, and the parameters that they suit.
  std::vector<Argument> arguments_;
  std::optional<std::string> signature_;
};

}  // namespace

Tuning run_sweep(Sweep sweep) {
  check_options(sweep);
  if (!sweep.poll) sweep.poll = [] {};
  if (!sweep.options.log)
    sweep.options.log = [](const std::string& line) { fmt::print(stderr, "{}\n", line); };
  return Tuner(std::move(sweep)).run();
}

}  // namespace tilewright::tuning
