#include "tuning/bench.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <thread>

#include "support/archive.h"
#include "support/environment.h"
#include "support/sha256.h"
#include "support/thread_pool.h"

namespace tilewright::tuning {
namespace {

/// Each holds a copy of the arguments, and itself uses every processor.
constexpr int kMostSimulators = 8;
constexpr int kMostCompilers = 32;

/// Keeps this user's other tuners off a GPU. It ends with its process, so none is ever left behind.
class GpuLock {
 public:
  GpuLock(int gpu, const std::function<void()>& poll) : file_(open_file(gpu)) {
    while (flock(file_.number, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      poll();
      std::this_thread::sleep_for(std::chrono::milliseconds(2));
    }
  }

 private:
  struct File {
    int number;
    ~File() { close(number); }
  };

  static File open_file(int gpu) {
    const std::string visible = environment("CUDA_VISIBLE_DEVICES") + environment("HIP_VISIBLE_DEVICES");
    std::error_code ignored;
    const auto path = std::filesystem::temp_directory_path(ignored) /
                      fmt::format("tilewright-{}-gpu{}-{}.lock", getuid(), gpu, sha256(visible).substr(0, 8));
    return {open(path.c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, S_IRUSR)};
  }

  File file_;
};

}  // namespace

std::vector<Entry> Bench::compile(std::vector<Entry> entries, const Report& report,
                                  const std::function<void(int)>& progress) {
  if (!procedure_.gpu) return entries;
  std::vector<int> failed;
  int done = 0;
  pool_.run({.count = static_cast<int>(entries.size()),
             .width = std::min(available_processors(), kMostCompilers),
             .timeout_seconds = procedure_.timeout_seconds,
             .request = [&](int task) { return entries[task]; },
             .finish =
                 [&](int task, Outcome outcome) {
                   if (progress) progress(++done);
                   if (outcome.trial.has_time()) return;
                   failed.push_back(outcome.trial.index = entries[task].index);
                   report(std::move(outcome));
                 }});
  std::erase_if(entries, [&](const Entry& entry) { return std::ranges::count(failed, entry.index) != 0; });
  return entries;
}

void Bench::run(std::span<const Entry> entries, std::string_view load, const Report& report) {
  std::optional<GpuLock> lock;
  pool_.run({.count = static_cast<int>(entries.size()),
             .width = procedure_.gpu ? 1 : std::min(available_processors(), kMostSimulators),
             .timeout_seconds = procedure_.timeout_seconds,
             .load = load,
             .request =
                 [&](int task) {
                   if (procedure_.gpu) lock.emplace(*procedure_.gpu, poll_);
                   return Run{entries[task], procedure_.warmup_milliseconds, procedure_.timing_milliseconds,
                              best_.value_or(0) * procedure_.early_stop_factor, procedure_.returns_results};
                 },
             .finish =
                 [&](int task, Outcome outcome) {
                   lock.reset();
                   outcome.trial.index = entries[task].index;
                   const double time = outcome.trial.milliseconds;
                   if (report(std::move(outcome))) best_ = std::min(best_.value_or(time), time);
                 }});
}

std::string encode(const Job& job) { return to_bytes(std::pair(std::string(version()), to_bytes(job))); }

std::string run_job(std::string_view job_bytes, std::string_view load, std::vector<std::string> command) {
  const auto [sender, contents] = from_bytes<std::pair<std::string, std::string>>(job_bytes);
  if (sender != version())
    fail<ToolchainError>("the tuner is Tilewright {}, but its executor has {}; use one version", sender,
                         version());
  Job job = from_bytes<Job>(contents);
  Bench bench(std::move(command), job.procedure, [] {});
  if (job.entries.empty()) return to_bytes(std::vector{Outcome{.machine = bench.machine()}});
  if (const Machine here = job.procedure.gpu ? bench.machine() : job.machine; here != job.machine) {
    fail<ArgumentError>(
        "the executor has both a {} and a {}, whose times do not compare; give it one model of GPU",
        job.machine.model, here.model);
  }

  std::vector<Outcome> outcomes;
  const Bench::Report keep = [&](Outcome outcome) {
    return outcomes.emplace_back(std::move(outcome)).trial.has_time();
  };
  bench.run(bench.compile(std::move(job.entries), keep), load, keep);
  return to_bytes(outcomes);
}

std::vector<Outcome> decode_outcomes(std::string_view bytes) {
  return from_bytes<std::vector<Outcome>>(bytes);
}

}  // namespace tilewright::tuning
