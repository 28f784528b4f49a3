#pragma once

#include <set>

#include "ir/function.h"

namespace tilewright::passes {

/// Which values, outside Parallel loops, may differ between the threads of a block. Every array that a Step
/// writes may; a Step's own variables are not traced.
class Uniformity {
 public:
  /// `positions` are variables that vary, besides the thread index.
  explicit Uniformity(const ir::Kernel& kernel, std::span<const Expr> positions = {});

  bool varies(const Expr& e) const;
  /// Whether any of the statement's own expressions does, or each thread has to run it for itself.
  bool varies(const ir::Stmt& stmt) const;

 private:
  void scan(const ir::Block& block, bool divergent);

  std::set<uint64_t> variables_;
  std::set<ir::Buffer> locals_;
  /// A program that uses its thread index speaks of threads, and each of them does every atomic.
  bool atomics_vary_ = false;
};

}  // namespace tilewright::passes
