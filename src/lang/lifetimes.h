#pragma once

#include <map>
#include <set>
#include <vector>

#include "ir/visit.h"

namespace tilewright::lang {

/// Knows which variables and buffers a statement may use, and which loads have gone stale.
///
/// A load in an expression happens when a statement uses it, not when the host made it. If the buffer was
/// written in between, the program would see the new value where its author expects the old, so it is
/// refused.
class Lifetimes {
 public:
  void open_scope(bool repeats);
  void close_scope();
  void declare(const Expr& variable);
  /// A tile lives until its kernel ends, wherever it is allocated.
  void declare(const ir::Buffer& buffer);

  int64_t epoch() const { return epoch_; }
  /// Checks the statement's own fields, and notes its writes.
  void admit(const ir::Stmt& stmt);
  void check(const Expr& e, SourceLocation where);
  void check(const ir::Buffer& buffer, SourceLocation where) const;
  bool is_live(const Expr& variable) const { return live_.contains(variable->bits); }

 private:
  struct Read {
    ir::Buffer buffer;
    SourceLocation where;
  };
  struct Write {
    int64_t epoch = 0;
    SourceLocation where;
  };
  struct Scope {
    bool repeats = false;
    int64_t opened = 0;
    std::vector<uint64_t> variables;
    /// Loads made before this loop and used inside it.
    std::vector<Read> early_reads;
  };

  void check_fresh(const Read& read, int64_t made) const;

  std::vector<Scope> scopes_;
  std::set<uint64_t> live_;
  std::set<ir::Buffer> buffers_;
  std::map<int64_t, Write> writes_;
  int64_t epoch_ = 0;
};

}  // namespace tilewright::lang
