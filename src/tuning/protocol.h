#pragma once

#include <optional>
#include <string>
#include <variant>

#include "tilewright/tune.h"
#include "tuning/snapshot.h"

// What the tuner and its workers say to each other. A message is its size and then support/archive.h's bytes.
// A worker begins by sending `version()`, and then answers each Request with an Outcome.
namespace tilewright::tuning {

const char* version();

/// Asks for a GPU's model and target.
struct Identify {
  int gpu = 0;
};

/// The arguments of the Runs that follow.
struct Load {
  Snapshot arguments;
  /// Nothing means the simulator.
  std::optional<int> gpu;
};

/// A candidate on its way to a worker. Alone, it asks that machine code be left in the disk cache.
struct Entry {
  int index = 0;
  /// From ir::archive.
  std::string program;
  CompileOptions options;
};

struct Run {
  Entry entry;
  double warmup_milliseconds = 0;
  double timing_milliseconds = 0;
  /// If positive, a slower candidate is stopped early.
  double slowest_milliseconds = 0;
  bool returns_results = false;
};

using Request = std::variant<Identify, Load, Entry, Run>;

struct Machine {
  std::string model;
  std::string target;

  bool operator==(const Machine&) const = default;
};

struct Outcome {
  Trial trial;
  /// After one call: the outputs, then the arguments.
  Snapshot results;
  Machine machine;
};

std::string encode(const Request& request);
std::string encode(const Outcome& outcome);
Request decode_request(std::string_view bytes);
Outcome decode_outcome(std::string_view bytes);

/// Starts the driver.
Machine identify(int gpu);

/// Answers requests on the standard input, a socket, and ends the process when the tuner goes.
[[noreturn]] void serve();

}  // namespace tilewright::tuning
