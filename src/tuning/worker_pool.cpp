#include "tuning/worker_pool.h"

#include <poll.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "support/diagnostics.h"

namespace tilewright::tuning {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kPollMilliseconds = 100;
/// For starting, and for making a GPU's context.
constexpr double kSetUpSeconds = 120;

double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

void send(ServerProcess& worker, std::string_view message) {
  const std::size_t size = message.size();
  worker.send(&size, sizeof size);
  worker.send(message.data(), std::ssize(message));
}

std::string receive(ServerProcess& worker) {
  std::size_t size = 0;
  worker.receive(&size, sizeof size);
  std::string message(size, '\0');
  worker.receive(message.data(), std::ssize(message));
  return message;
}

/// Whether one of the workers has spoken or gone.
bool wait_for(const std::vector<const ServerProcess*>& workers, int milliseconds) {
  std::vector<pollfd> sockets;
  sockets.reserve(workers.size());
  for (const ServerProcess* worker : workers) sockets.push_back({worker->socket(), POLLIN, 0});
  return poll(sockets.data(), sockets.size(), milliseconds) > 0;
}

Outcome required(Outcome outcome) {
  if (!outcome.trial.has_time())
    fail<ToolchainError>("the tuner's worker cannot use its device: {}", outcome.trial.problem);
  return outcome;
}

}  // namespace

/// One worker's part in a `run`.
struct WorkerPool::Turn {
  std::unique_ptr<ServerProcess>* worker = nullptr;
  bool loaded = false;
  std::optional<int> task;
  Clock::time_point started;
};

void WorkerPool::run(const Work& work) {
  std::vector<Turn> turns(std::min(work.width, work.count));
  workers_.resize(std::max(workers_.size(), turns.size()));
  for (std::size_t i = 0; i < turns.size(); ++i) turns[i].worker = &workers_[i];

  for (int started = 0, finished = 0; finished < work.count;) {
    std::vector<const ServerProcess*> busy;
    for (Turn& turn : turns) {
      if (!turn.task && started < work.count) start(turn, work, started++);
      if (turn.task) busy.push_back(turn.worker->get());
    }
    wait_for(busy, kPollMilliseconds);
    poll_();
    for (Turn& turn : turns) {
      std::optional<Outcome> outcome = turn.task ? collect(turn, work) : std::nullopt;
      if (!outcome) continue;
      // A fault leaves a GPU's context unusable.
      const Trial::Verdict verdict = outcome->trial.verdict;
      if (verdict == Trial::Verdict::Faulted || verdict == Trial::Verdict::TimedOut) turn.worker->reset();
      ++finished;
      work.finish(*std::exchange(turn.task, std::nullopt), *std::move(outcome));
    }
  }
}

Outcome WorkerPool::ask(const Request& request) {
  Outcome answer;
  run({.count = 1,
       .timeout_seconds = kSetUpSeconds,
       .request = [&](int) { return request; },
       .finish = [&](int, Outcome outcome) { answer = required(std::move(outcome)); }});
  return answer;
}

void WorkerPool::start(Turn& turn, const Work& work, int task) {
  std::unique_ptr<ServerProcess>& worker = *turn.worker;
  try {
    if (!worker || !worker->is_usable()) {
      worker = launch();
      turn.loaded = false;
    }
    if (!work.load.empty() && !std::exchange(turn.loaded, true)) {
      send(*worker, work.load);
      required(decode_outcome(await(*worker)));
    }
    send(*worker, encode(work.request(task)));
  } catch (const ServerProcess::Ended& ended) {
    fail<ToolchainError>("the tuner's worker, {}, ended with {}", command_[0], ended.how);
  }
  turn.task = task;
  turn.started = Clock::now();
}

std::optional<Outcome> WorkerPool::collect(Turn& turn, const Work& work) {
  ServerProcess& worker = **turn.worker;
  try {
    if (wait_for({&worker}, 0)) return decode_outcome(receive(worker));
  } catch (const ServerProcess::Ended& ended) {
    return Outcome{
        .trial = {.verdict = Trial::Verdict::Faulted, .problem = "its process ended with " + ended.how}};
  }
  if (seconds_since(turn.started) < work.timeout_seconds) return std::nullopt;
  return Outcome{
      .trial = {.verdict = Trial::Verdict::TimedOut,
                .problem = fmt::format("it took more than the timeout of {} s", work.timeout_seconds)}};
}

std::unique_ptr<ServerProcess> WorkerPool::launch() const {
  auto worker = std::make_unique<ServerProcess>(command_);
  if (const std::string theirs = await(*worker); theirs != version())
    fail<ToolchainError>("{} is Tilewright {}, but this is {}; use one version", command_[0], theirs,
                         version());
  return worker;
}

std::string WorkerPool::await(ServerProcess& worker) const {
  for (const Clock::time_point start = Clock::now(); !wait_for({&worker}, kPollMilliseconds); poll_()) {
    if (seconds_since(start) > kSetUpSeconds)
      fail<ToolchainError>("the tuner's worker, {}, did not answer within {} s", command_[0], kSetUpSeconds);
  }
  return receive(worker);
}

}  // namespace tilewright::tuning
