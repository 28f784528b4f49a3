#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "support/server_process.h"
#include "tuning/protocol.h"

namespace tilewright::tuning {

/// Worker processes, which start when first needed and again after a fault or a hang. Everything that it
/// calls runs on the caller's thread.
class WorkerPool {
 public:
  struct Work {
    int count = 0;
    /// How many run at once.
    int width = 1;
    double timeout_seconds = 0;
    /// An encoded Load for each worker to take first, or nothing.
    std::string_view load;
    std::function<Request(int)> request;
    /// A worker that dies or takes too long gives an Outcome that says so.
    std::function<void(int, Outcome)> finish;
  };

  /// `poll` is called several times a second, and may throw to stop the work.
  WorkerPool(std::vector<std::string> command, std::function<void()> poll)
      : command_(std::move(command)), poll_(std::move(poll)) {}

  /// Throws ToolchainError if a worker cannot start, or cannot take `load`.
  void run(const Work& work);
  /// Throws ToolchainError unless it succeeds.
  Outcome ask(const Request& request);

 private:
  struct Turn;

  void start(Turn& turn, const Work& work, int task);
  std::optional<Outcome> collect(Turn& turn, const Work& work);
  std::unique_ptr<ServerProcess> launch() const;
  std::string await(ServerProcess& worker) const;

  std::vector<std::string> command_;
  std::function<void()> poll_;
  std::vector<std::unique_ptr<ServerProcess>> workers_;
};

}  // namespace tilewright::tuning
