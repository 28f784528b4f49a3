#pragma once

#include <map>
#include <optional>
#include <set>

#include "ir/expr.h"

// Evaluates a lowered expression in the lanes of one warp, without running the kernel.
namespace tilewright::report {

/// What is known at one place in a kernel. Variables go by their identity.
struct Scope {
  std::map<uint64_t, Expr> lets;
  /// The extent of each enclosing loop.
  std::map<uint64_t, Expr> loops;
  /// Variables and register arrays that may differ among a warp's lanes.
  std::set<uint64_t> varying_variables;
  std::set<ir::Buffer> varying_arrays;

  bool varies(const Expr& e) const;
};

/// One warp at one iteration of each loop.
struct Sample {
  int lanes = 0;
  int64_t warp = 0;
  std::map<uint64_t, int64_t> iterations;
  /// Stands in for each value that the lanes share but only a call gives, such as a size or a block's index.
  int64_t guess = 0;
};

class LaneValues {
 public:
  struct Values {
    /// One for each lane, or one for all.
    std::vector<uint64_t> bits;
    bool guessed = false;

    int64_t operator[](int lane) const { return static_cast<int64_t>(bits[bits.size() == 1 ? 0 : lane]); }
  };

  LaneValues(const Scope& scope, const Sample& sample) : scope_(scope), sample_(sample) {}

  /// Absent if the lanes' values come from memory.
  std::optional<Values> of(const Expr& e);

 private:
  std::optional<Values> variable(const Expr& e);
  std::optional<Values> operation(const Expr& e);
  Values guess(const Expr& e) const;
  Values count_from(int64_t first) const;

  const Scope& scope_;
  const Sample& sample_;
  std::map<uint64_t, std::optional<Values>> lets_;
};

}  // namespace tilewright::report
