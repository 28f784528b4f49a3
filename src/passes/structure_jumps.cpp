// A jump clears a flag of its loop, and the rest of the iteration stands under that flag. Later passes then
// see only branches, and find out from the flag whether threads can part ways.
#include <algorithm>
#include <utility>

#include "passes/passes.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

Expr is_set(const ir::Buffer& flag) { return ir::load(flag, {ir::constant(0)}); }
ir::Stmt set(const ir::Buffer& flag, bool value) { return {ir::Store{{flag, {ir::constant(0)}}, value}}; }

struct Flags {
  /// The loop goes on. Null if nothing breaks.
  ir::Buffer looping;
  /// The iteration goes on. It is `looping` if nothing continues.
  ir::Buffer running;
};

/// Inner loops have lost their jumps already.
Flags flags_for(const ir::Block& body) {
  Flags flags;
  ir::walk(body, [&](const ir::Stmt& stmt) {
    const auto* jump = stmt.as<ir::Jump>();
    if (jump == nullptr) return;
    (jump->leaves_loop ? flags.looping : flags.running) =
        make_local(jump->leaves_loop ? "looping" : "running", DType::Bool, 1);
  });
  if (!flags.running) flags.running = flags.looping;
  return flags;
}

/// Returns whether the block may jump.
bool replace_jumps(ir::Block& block, const Flags& flags) {
  for (auto stmt = block.begin(); stmt != block.end(); ++stmt) {
    if (const auto* jump = stmt->as<ir::Jump>()) {
      const bool clears_both = jump->leaves_loop && flags.looping != flags.running;
      block.erase(stmt, block.end());
      block.push_back(set(flags.running, false));
      if (clears_both) block.push_back(set(flags.looping, false));
      return true;
    }
    bool jumps = false;
    ir::visit_fields(*stmt, {.block = [&](ir::Block& body) { jumps |= replace_jumps(body, flags); }});
    if (!jumps) continue;
    ir::Block rest(std::make_move_iterator(stmt + 1), std::make_move_iterator(block.end()));
    block.erase(stmt + 1, block.end());
    replace_jumps(rest, flags);
    if (!rest.empty()) append_if(block, is_set(flags.running), std::move(rest));
    return true;
  }
  return false;
}

/// Returns the flag that says whether the loop goes on, if it can break.
ir::Buffer structure(ir::Block& body) {
  const Flags flags = flags_for(body);
  if (flags.running) replace_jumps(body, flags);
  if (flags.running != flags.looping) body.insert(body.begin(), set(flags.running, true));
  return flags.looping;
}

bool has_pipeline(const ir::Block& block) {
  bool found = false;
  ir::walk(block, [&](const ir::Stmt& stmt) {
    const auto* loop = stmt.as<ir::For>();
    found = found || (loop != nullptr && loop->stages > 0);
  });
  return found;
}

}  // namespace

void structure_jumps(Context& context) {
  ir::transform(context.kernel.body, [&](ir::Stmt&& stmt, ir::Block& out) {
    if (auto* parallel = stmt.as<ir::Parallel>()) structure(parallel->body);
    auto* loop = stmt.as<ir::For>();
    if (const ir::Buffer looping = loop != nullptr ? structure(loop->body) : nullptr) {
      if (std::exchange(loop->stages, 0) > 1)
        context.remark(stmt.where, "the loop's copies are not issued early, because it can break");
      loop->vectorized = false;
      loop->proceed = is_set(looping);
      // A producer warp follows branches and extents, so this tells it that it cannot follow the loop.
      if (has_pipeline(loop->body)) append_if(loop->body, loop->proceed, std::exchange(loop->body, {}));
      out.push_back(set(looping, true));
    }
    out.push_back(std::move(stmt));
  });
}

}  // namespace tilewright::passes
