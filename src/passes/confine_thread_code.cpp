#include <algorithm>

#include "passes/atomics.h"
#include "passes/passes.h"
#include "passes/statements.h"
#include "passes/teams.h"
#include "passes/uniformity.h"

namespace tilewright::passes {
namespace {

class Confiner {
 public:
  explicit Confiner(Context& context) : context_(context), uniformity_(context.kernel) {}

  void confine(ir::Block& block) const {
    ir::Block out;
    for (ir::Stmt& stmt : block) {
      const SourceLocation where = stmt.where;
      auto* store = stmt.as<ir::Store>();
      const bool is_control = stmt.as<ir::If>() != nullptr || stmt.as<ir::For>() != nullptr;
      if (store != nullptr && is_memory(store->target.buffer)) {
        confine_store(std::move(stmt), out);
      } else if (stmt.as<ir::Atomic>() != nullptr && !uniformity_.varies(stmt)) {
        append(out, once_for_the_block(std::move(*stmt.as<ir::Atomic>()), where, context_));
      } else if (is_control && uniformity_.varies(stmt)) {
        out.push_back(step("per-thread code", {std::move(stmt)}, where));
      } else {
        const TeamScope scope(context_, stmt);
        if (is_control || stmt.as<ir::Team>() != nullptr)
          ir::visit_fields(stmt, {.block = [&](ir::Block& body) { confine(body); }});
        out.push_back(std::move(stmt));
      }
    }
    block = std::move(out);
  }

 private:
  void confine_store(ir::Stmt stmt, ir::Block& out) const {
    const SourceLocation where = stmt.where;
    ir::Store& store = *stmt.as<ir::Store>();
    if (!uniformity_.varies(stmt)) {
      ir::Block once;
      append_if(once, context_.thread == 0, {std::move(stmt)});
      out.push_back(step("store once", std::move(once), where));
      return;
    }
    // All threads load before any stores, which takes two statements for a barrier to stand between.
    const ir::Access target = store.target;
    const auto is_a_neighbours = [&](const ir::Use& use) {
      return ir::same_memory(use.buffer, target.buffer) &&
             !std::ranges::equal(use.indices, target.indices, ir::same);
    };
    ir::visit_fields(stmt, {.expr = [&](Expr& e) {
                       if (std::ranges::none_of(ir::uses_in(e), is_a_neighbours)) return;
                       const Expr value = ir::variable_for("value", e);
                       out.push_back({ir::Let{value, e}, where});
                       e = value;
                     }});
    out.push_back(std::move(stmt));
  }

  Context& context_;
  const Uniformity uniformity_;
};

}  // namespace

void confine_thread_code(Context& context) { Confiner(context).confine(context.kernel.body); }

}  // namespace tilewright::passes
