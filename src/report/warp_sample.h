#pragma once

#include <map>
#include <set>

#include "ir/lane_values.h"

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

class SampleValues {
 public:
  struct Values {
    /// Empty if they come from memory.
    ir::LaneValues lanes;
    bool guessed = false;
  };

  SampleValues(const Scope& scope, const Sample& sample) : scope_(scope), sample_(sample) {}

  Values of(const Expr& e);

 private:
  Values leaf(const Expr& e);
  Values count_from(int64_t first) const;

  const Scope& scope_;
  const Sample& sample_;
  std::map<uint64_t, Values> lets_;
};

}  // namespace tilewright::report
