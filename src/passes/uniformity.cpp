#include "passes/uniformity.h"

#include <map>

#include "ir/visit.h"

namespace tilewright::passes {
namespace {

/// Whether the program is written for single threads, rather than for the block.
bool speaks_of_threads(const ir::Kernel& kernel) {
  bool found = kernel.names_threads;
  ir::walk(kernel.body,
           [&](const ir::Stmt& stmt) { found = found || stmt.as<ir::WarpOperation>() != nullptr; });
  return found;
}

using Threads = std::pair<int, int>;
struct Users {
  std::set<Threads> readers;
  std::set<Threads> writers;
};

void find_users(const ir::Block& block, Threads threads, std::map<ir::Buffer, Users>& users) {
  for (const ir::Stmt& stmt : block) {
    for (const ir::Use& use : ir::direct_uses(stmt)) {
      if (use.buffer->space != ir::Space::Local) continue;
      if (use.reads) users[use.buffer].readers.insert(threads);
      if (use.writes) users[use.buffer].writers.insert(threads);
    }
    const auto* team = stmt.as<ir::Team>();
    ir::for_each_block(stmt, [&](const ir::Block& body) {
      find_users(body, team != nullptr ? Threads{team->first, team->first + team->threads} : threads, users);
    });
  }
}

/// The arrays that only some of the threads which read them have written.
std::set<ir::Buffer> passed_out_of_teams(const ir::Block& body) {
  std::map<ir::Buffer, Users> users;
  find_users(body, {0, INT32_MAX}, users);
  std::set<ir::Buffer> found;
  for (const auto& [array, teams] : users) {
    for (const auto& [first, end] : teams.writers) {
      for (const Threads& reader : teams.readers) {
        if (reader.first < end && first < reader.second && (reader.first < first || end < reader.second))
          found.insert(array);
      }
    }
  }
  return found;
}

}  // namespace

Uniformity::Uniformity(const ir::Kernel& kernel, std::span<const Expr> positions)
    : variables_{kernel.thread_index->bits}, atomics_vary_(speaks_of_threads(kernel)) {
  for (const Expr& position : positions) variables_.insert(position->bits);
  locals_ = passed_out_of_teams(kernel.body);
  // A mutable scalar can carry a varying value back to the top of a loop.
  for (size_t known = 0; known != variables_.size() + locals_.size();) {
    known = variables_.size() + locals_.size();
    scan(kernel.body, false);
  }
}

bool Uniformity::varies(const Expr& e) const {
  return ir::contains(e, [&](const Expr& part) {
    return (part->op == ir::Op::Variable && variables_.contains(part->bits)) ||
           (part->op == ir::Op::Load && locals_.contains(part->buffer));
  });
}

bool Uniformity::varies(const ir::Stmt& stmt) const {
  bool found = stmt.as<ir::WarpOperation>() != nullptr || stmt.as<ir::Call>() != nullptr ||
               (atomics_vary_ && stmt.as<ir::Atomic>() != nullptr);
  ir::for_each_expr(stmt, [&](const Expr& e) { found = found || varies(e); });
  return found;
}

void Uniformity::scan(const ir::Block& block, bool divergent) {
  for (const ir::Stmt& stmt : block) {
    if (stmt.as<ir::Step>() != nullptr || stmt.as<ir::Mma>() != nullptr) {
      for (const ir::Use& use : ir::uses_in(stmt)) {
        if (use.writes && use.buffer->space == ir::Space::Local) locals_.insert(use.buffer);
      }
      continue;
    }
    const bool own = varies(stmt);
    if (const auto* let = stmt.as<ir::Let>(); let != nullptr && own) variables_.insert(let->variable->bits);
    for (const ir::Use& use : own || divergent ? ir::direct_uses(stmt) : std::vector<ir::Use>{}) {
      if (use.writes && use.buffer->space == ir::Space::Local) locals_.insert(use.buffer);
    }
    const bool inner = divergent || own || stmt.as<ir::Parallel>() != nullptr;
    ir::for_each_block(stmt, [&](const ir::Block& body) { scan(body, inner); });
  }
}

}  // namespace tilewright::passes
