#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "tilewright/dtype.h"
#include "tilewright/program.h"
#include "tilewright/schedule.h"
#include "tilewright/tensor.h"

namespace tilewright {

struct CompileOptions {
  /// Such as "sm_90a" or "gfx942", or "auto". Empty means TILEWRIGHT_TARGET, else "auto".
  std::string target;
  /// "gpu", "sim", "isa", "sycl" or "auto". Empty means TILEWRIGHT_EXECUTOR, else "auto".
  std::string executor;
  /// Whose rounding the simulator follows, such as "h100". Empty means the target's own chip.
  std::string chip;
  Schedule schedule;
  /// Parameters that a call allocates and returns. Negative indices count from the end.
  std::vector<int> outputs;
  /// If false, the program orders the accesses to its own tiles and tensors with sync_threads.
  bool place_barriers = true;
  /// Transcendentals and division of float32 take the hardware's approximations.
  bool fast_math = false;
};

using Argument = std::variant<TensorView, std::int64_t, double>;

/// Makes a contiguous row-major output on `device`.
using Allocator =
    std::function<TensorView(DType dtype, const std::vector<std::int64_t>& shape, Device device)>;

struct CallOptions {
  /// A CUstream, cudaStream_t or hipStream_t. Null is the default stream.
  void* stream = nullptr;
  /// Needed when the kernel has outputs. It is called once for each, in order, after the arguments pass.
  Allocator allocate;
};

/// What the simulator counted. An instruction counts once for the warp or warpgroup that issues it.
struct Profile {
  std::map<std::string, std::int64_t> matrix_instructions;
  /// The others, by kind, such as "shared_load".
  std::map<std::string, std::int64_t> instructions;
  /// Passes over shared memory beyond the fewest that each access needs.
  std::int64_t bank_conflict_cycles = 0;
  /// Those of them that reads take.
  std::int64_t read_conflict_cycles = 0;
  std::int64_t blocks = 0;
};

/// A compiled program. Copies share their state, and any thread may call it.
class Kernel {
 public:
  class State;
  explicit Kernel(std::shared_ptr<State> state) : state_(std::move(state)) {}

  /// Takes every parameter that is not an output. A GPU launch returns without waiting.
  void operator()(const std::vector<Argument>& arguments, const CallOptions& options = {}) const;
  /// Runs on the CPU, on copies of the arguments; with `blocks`, only that many blocks of each launch.
  Profile profile(const std::vector<Argument>& arguments, std::optional<std::int64_t> blocks = {}) const;
  /// Runs on the CPU, on copies of the arguments, and throws KernelError on a fault.
  void check(const std::vector<Argument>& arguments) const;

  /// These describe the code of the latest call, or before any call the code for aligned tensors.
  std::string target() const;
  std::string source() const;
  std::string assembly() const;
  std::vector<std::uint8_t> binary() const;
  /// The IR after the named pass, or after the last.
  std::string ir(const std::string& after_pass = "") const;
  /// Where the compiler took a slower way, and why.
  std::vector<std::string> remarks() const;
  /// Writes one self-contained HTML page: instructions, layouts, bank conflicts, resources and source.
  void report(const std::string& path) const;

  State& state() const { return *state_; }

 private:
  std::shared_ptr<State> state_;
};

Kernel compile(const Program& program, const CompileOptions& options = {});

}  // namespace tilewright
