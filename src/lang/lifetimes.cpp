#include "lang/lifetimes.h"

#include "support/diagnostics.h"

namespace tilewright::lang {
namespace {

int64_t memory_key(const ir::Buffer& buffer) {
  if (buffer->parameter >= 0) return -1 - buffer->parameter;
  return static_cast<int64_t>((buffer->viewed ? buffer->viewed : buffer)->identity);
}

}  // namespace

void Lifetimes::open_scope(bool repeats) { scopes_.push_back({.repeats = repeats, .opened = ++epoch_}); }

void Lifetimes::close_scope() {
  const Scope scope = std::move(scopes_.back());
  scopes_.pop_back();
  for (const uint64_t variable : scope.variables) live_.erase(variable);
  if (scopes_.empty()) std::erase_if(buffers_, [](const ir::Buffer& b) { return b->parameter < 0; });
  for (const Read& read : scope.early_reads) check_fresh(read, scope.opened);
}

void Lifetimes::declare(const Expr& variable) {
  live_.insert(variable->bits);
  if (!scopes_.empty()) scopes_.back().variables.push_back(variable->bits);
}

void Lifetimes::declare(const ir::Buffer& buffer) { buffers_.insert(buffer); }

void Lifetimes::admit(const ir::Stmt& stmt) {
  ir::for_each_expr(stmt, [&](const Expr& e) { check(e, stmt.where); });
  for (const ir::Use& use : ir::direct_uses(stmt)) {
    check(use.buffer, stmt.where);
    if (use.writes) writes_[memory_key(use.buffer)] = {++epoch_, stmt.where};
  }
}

void Lifetimes::check(const Expr& e, SourceLocation where) {
  for (const Expr& arg : e->args) check(arg, where);
  if (e->op == ir::Op::Variable && !is_live(e)) {
    fail_at<CompileError>(
        where,
        "'{}' is not defined here: its block has ended, or it is a size that no tensor's shape "
        "gives; carry a value out of a block with alloc_var",
        e->name);
  }
  if (e->op != ir::Op::Load) return;
  check(e->buffer, where);
  check_fresh({e->buffer, where}, e->epoch);
  for (Scope& scope : scopes_) {
    if (scope.repeats && scope.opened > e->epoch) scope.early_reads.push_back({e->buffer, where});
  }
}

void Lifetimes::check(const ir::Buffer& buffer, SourceLocation where) const {
  if (buffers_.contains(buffer)) return;
  fail_at<CompileError>(where, "'{}' belongs to another kernel; pass data between kernels through a tensor",
                        buffer->name);
}

void Lifetimes::check_fresh(const Read& read, int64_t made) const {
  const auto write = writes_.find(memory_key(read.buffer));
  if (write == writes_.end() || write->second.epoch <= made) return;
  fail_at<CompileError>(
      read.where,
      "this uses an element of '{}' that was named before line {} wrote to it; to keep the old "
      "value, bind it first (`x = ...` in Python, `let` in C++)",
      read.buffer->name, write->second.where.line);
}

}  // namespace tilewright::lang
