#include "passes/own_barriers.h"

#include "passes/statements.h"

namespace tilewright::passes {

std::set<ir::Buffer> orderable_by_program(const ir::Block& body) {
  std::set<ir::Buffer> orderable;
  for (const ir::Use& use : ir::uses_in(body)) {
    if (is_memory(use.buffer)) orderable.insert(use.buffer);
  }
  int line = 0;
  std::vector<ir::Use> on_line;
  ir::walk(body, [&](const ir::Stmt& stmt) {
    if (const auto* loop = stmt.as<ir::For>(); loop != nullptr && loop->stages > 0) {
      for (const ir::Use& use : ir::uses_in(stmt)) {
        if (use.writes && use.buffer->space == ir::Space::Shared) orderable.erase(use.buffer);
      }
    }
    if (stmt.where.line != 0 && stmt.where.line != line) {
      line = stmt.where.line;
      on_line.clear();
    }
    const std::vector<ir::Use> uses = ir::direct_uses(stmt);
    for (const ir::Use& use : uses) {
      const bool conflicts = use.writes ? ir::touches(on_line, use.buffer) : ir::writes(on_line, use.buffer);
      if (conflicts) orderable.erase(use.buffer);
    }
    on_line.insert(on_line.end(), uses.begin(), uses.end());
  });
  return orderable;
}

}  // namespace tilewright::passes
