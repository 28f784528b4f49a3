#include "passes/widen_block.h"

#include <algorithm>

#include "passes/statements.h"
#include "passes/teams.h"

namespace tilewright::passes {
namespace {

/// Whether the statement means the same for any number of threads.
bool is_tile_level(const ir::Stmt& stmt, const ir::Kernel& kernel) {
  bool names_a_thread = false;
  ir::for_each_expr(
      stmt, [&](const Expr& e) { names_a_thread = names_a_thread || ir::uses(e, kernel.thread_index); });
  const bool is_loop = stmt.as<ir::Parallel>() != nullptr;
  const bool keeps_own_state =
      std::ranges::any_of(is_loop ? ir::uses_in(stmt) : ir::direct_uses(stmt), [&](const ir::Use& use) {
        return use.buffer->space == ir::Space::Local
                   ? is_loop && use.writes
                   : use.buffer->space == ir::Space::Fragment && use.buffer->stated;
      });
  const auto* gemm = stmt.as<ir::Gemm>();
  const bool is_plain = is_loop || (gemm != nullptr && !gemm->awaited_later) ||
                        stmt.as<ir::Let>() != nullptr || stmt.as<ir::Store>() != nullptr ||
                        stmt.as<ir::If>() != nullptr || stmt.as<ir::For>() != nullptr ||
                        stmt.as<ir::Copy>() != nullptr || stmt.as<ir::Reduce>() != nullptr ||
                        (stmt.as<ir::Atomic>() != nullptr && !kernel.names_threads);
  return is_plain && !names_a_thread && !keeps_own_state;
}

/// The 32-bit words of the accumulators that one loop keeps live, at most: those that it carries from one
/// iteration to the next, and the largest of the others.
int64_t accumulator_words(const ir::Block& body) {
  int64_t most = 0;
  ir::walk(body, [&](const ir::Stmt& stmt) {
    const auto* loop = stmt.as<ir::For>();
    if (loop == nullptr) return;
    const std::vector<ir::Use> uses = ir::uses_in(loop->body);
    std::set<ir::Buffer> seen;
    int64_t carried = 0;
    int64_t passing = 0;
    ir::walk(loop->body, [&](const ir::Stmt& inner) {
      const auto* gemm = inner.as<ir::Gemm>();
      if (gemm == nullptr || !seen.insert(gemm->c.buffer).second) return;
      const int64_t words = product(gemm->c.extents) * bits_of(gemm->c.buffer->dtype) / 32;
      if (std::ranges::find(uses, gemm->c.buffer, &ir::Use::buffer)->reads) {
        carried += words;
      } else {
        passing = std::max(passing, words);
      }
    });
    most = std::max(most, carried + passing);
  });
  return most;
}

}  // namespace

int threads_for(const ir::Kernel& kernel, const arch::Target& target) {
  constexpr int kWorkingRegisters = 48;
  const int64_t words = accumulator_words(kernel.body);
  const int doubled = 2 * kernel.threads;
  if (words / kernel.threads < target.registers_per_thread || doubled >= target.max_threads ||
      words / doubled + kWorkingRegisters > consumer_registers(doubled, target)) {
    return kernel.threads;
  }
  bool is_blind = true;
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) { is_blind = is_blind && is_tile_level(stmt, kernel); });
  return is_blind ? doubled : kernel.threads;
}

}  // namespace tilewright::passes
