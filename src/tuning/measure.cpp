#include "tuning/measure.h"

#include <algorithm>
#include <cmath>

#include "arch/instruction.h"
#include "compiler/kernel_state.h"
#include "ir/archive.h"
#include "support/limit.h"

namespace tilewright::tuning {
namespace {

constexpr int kFirstCalls = 3;
constexpr double kMostCalls = 1000;
/// Whole clusters.
constexpr int64_t kSampledBlocks = 2;
/// A problem of up to this many cycles, summed over its blocks, is simulated whole.
constexpr double kWholeCycles = 1e6;
constexpr double kCyclesPerMillisecond = 1e6;
constexpr double kWarpsAtOnce = 4;

/// Calls a kernel again and again on one set of fresh buffers.
class Caller {
 public:
  Caller(Kernel kernel, const Snapshot& arguments, Device device)
      : kernel_(std::move(kernel)), buffers_(arguments, device) {}

  void operator()() {
    std::size_t next = 0;
    const Allocator allocate = [&](DType dtype, const std::vector<int64_t>& shape, Device /*device*/) {
      if (next == outputs_.size()) outputs_.push_back(buffers_.allocate(dtype, shape));
      return outputs_[next++];
    };
    kernel_(arguments(), {.allocate = allocate});
  }

  const std::vector<Argument>& arguments() const { return buffers_.arguments(); }

  Snapshot results() const {
    std::vector<Argument> all(outputs_.begin(), outputs_.end());
    all.insert(all.end(), arguments().begin(), arguments().end());
    return take_snapshot(all);
  }

 private:
  Kernel kernel_;
  Buffers buffers_;
  std::vector<TensorView> outputs_;
};

double median(std::vector<double> times) {
  std::sort(times.begin(), times.end());
  return times[times.size() / 2];
}

int calls_in(double budget, double each) {
  const int calls = static_cast<int>(std::clamp(budget / std::max(each, 1e-3), 1.0, kMostCalls));
  return std::min(calls, limit_from_environment("TILEWRIGHT_BENCH_LIMIT"));
}

double cycles_of(const Profile& counts, const arch::Target& target) {
  auto cycles = static_cast<double>(counts.bank_conflict_cycles);
  for (const auto& [kind, count] : counts.instructions) cycles += static_cast<double>(count);
  for (const arch::Instruction* instruction : arch::instructions_for(target)) {
    const auto found = counts.matrix_instructions.find(instruction->name);
    if (found == counts.matrix_instructions.end()) continue;
    if (instruction != &arch::find_instruction(instruction->name, target)) continue;
    const double share = instruction->lanes / (kWarpsAtOnce * target.lanes);
    cycles += static_cast<double>(found->second) * instruction->cycles * share;
  }
  return std::max(cycles, 1.0);
}

struct Spread {
  double blocks = 0;
  /// Those of the busiest multiprocessor.
  double waves = 0;
};

Spread spread_of(const Kernel& kernel, const std::vector<Argument>& arguments) {
  const compiler::Variant& variant = kernel.state().latest();
  const runtime::Call call = runtime::bind_arguments(kernel.state().signature(), arguments);
  const int multiprocessors = std::max(variant.target().multiprocessors, 1);
  Spread spread;
  for (const runtime::LaunchPlan& launch : variant.plan().launches) {
    const runtime::Grid grid = runtime::grid_of(launch, call, multiprocessors).value_or(runtime::Grid{});
    const auto blocks = static_cast<double>(grid[0] * grid[1] * grid[2]);
    spread.blocks += blocks;
    spread.waves += std::ceil(blocks / multiprocessors);
  }
  return spread;
}

}  // namespace

Kernel compile_entry(const Entry& entry) {
  return compile(Program(std::make_shared<ir::Function>(ir::unarchive(entry.program))), entry.options);
}

Outcome measure_on_gpu(const Run& run, const Snapshot& arguments, Device device) {
  Caller call(compile_entry(run.entry), arguments, device);
  call();
  runtime::synchronize(device);
  Outcome outcome;
  if (run.returns_results) outcome.results = call.results();

  const auto time = [&](int calls) {
    return median(runtime::time_on_device(device, nullptr, calls, std::ref(call)));
  };
  const double first = time(kFirstCalls);
  if (run.slowest_milliseconds > 0 && first > run.slowest_milliseconds) {
    outcome.trial = {run.entry.index, Trial::Verdict::StoppedEarly, first};
    return outcome;
  }
  for (int left = calls_in(run.warmup_milliseconds, first); left > 0; --left) call();
  outcome.trial = {run.entry.index, Trial::Verdict::Measured, time(calls_in(run.timing_milliseconds, first))};
  return outcome;
}

Outcome measure_in_simulator(const Run& run, const Snapshot& arguments) {
  const Kernel kernel = compile_entry(run.entry);
  Caller call(kernel, arguments, Device{});
  const auto cycles_per_block = [&](std::optional<int64_t> blocks) {
    const Profile counts = kernel.profile(call.arguments(), blocks);
    return cycles_of(counts, kernel.state().latest().target()) /
           static_cast<double>(std::max<int64_t>(counts.blocks, 1));
  };
  double cycles = cycles_per_block(kSampledBlocks);
  const Spread spread = spread_of(kernel, call.arguments());
  if (spread.blocks > kSampledBlocks && cycles * spread.blocks <= kWholeCycles) cycles = cycles_per_block({});

  Outcome outcome;
  outcome.trial = {run.entry.index, Trial::Verdict::Measured,
                   cycles * std::max(spread.waves, 1.0) / kCyclesPerMillisecond};
  if (run.returns_results) {
    call();
    outcome.results = call.results();
  }
  return outcome;
}

}  // namespace tilewright::tuning
