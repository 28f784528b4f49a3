#include "passes/passes.h"
#include "passes/prefetches.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

/// More than this of a thread's registers would crowd out the work that the loads are meant to overlap.
constexpr int64_t kRegisterShare = 4;

struct HeldCopy {
  ir::Copy load;
  SourceLocation where;
};

ir::Block issue(const std::vector<HeldCopy>& copies, const ir::For& loop, const Expr& index,
                Context& context) {
  std::vector<ir::Region> sources;
  sources.reserve(copies.size());
  for (const HeldCopy& copy : copies) sources.push_back(copy.load.source);
  return at_iteration(loop, index, [&](const ir::Substitution& ahead) {
    return load_regions(sources, ahead, context, [&](size_t i, const ir::Region& source) -> ir::Stmt {
      return {ir::Copy{source, copies[i].load.target}, copies[i].where};
    });
  });
}

/// Rewrites the loop, and returns what must run before it.
ir::Block prefetch(ir::For& loop, Context& context) {
  const int64_t registers = std::min(context.target.registers_per_thread,
                                     context.target.registers_per_multiprocessor / context.threads);
  int64_t room = registers / kRegisterShare * 4 * context.threads;
  std::vector<HeldCopy> copies;
  size_t last = 0;
  for (const Prefetch& found : find_prefetches(loop, context)) {
    const auto& [source, target] = found.copy;
    ir::Stmt& stmt = loop.body[found.position];
    // Elements loaded one by one take a register each.
    const int64_t bytes = target.buffer->elements() *
                          (context.alignment(source.buffer) < 4 ? 4 : bytes_of(target.buffer->dtype));
    if (bytes > room) {
      context.remark(stmt.where,
                     fmt::format("the copy into '{}' is not issued early: the registers have no room for it",
                                 target.buffer->name));
      continue;
    }
    room -= bytes;
    const ir::Region held = whole(ir::make_buffer(target.buffer->name + "_next", target.buffer->dtype,
                                                  ir::Space::Fragment, target.extents, stmt.where));
    note_prefetched(source, context);
    copies.push_back({{source, held}, stmt.where});
    stmt.node = ir::Copy{held, target};
    last = found.position;
  }
  if (copies.empty()) return {};
  // The tiles' readers need this barrier anyway, and after the loads it could wait for them.
  ir::Block next{sync(ir::SyncKind::BlockBarrier)};
  append(next, issue(copies, loop, loop.variable + 1, context));
  loop.body.insert(loop.body.begin() + static_cast<ptrdiff_t>(last) + 1, next.begin(), next.end());
  // The loads have had a whole iteration to land, so one wait for all of them serves as well as one for each.
  if (context.target.has(arch::Feature::BufferLoad))
    loop.body.insert(loop.body.begin(), sync(ir::SyncKind::CopyWait));
  return issue(copies, loop, ir::constant(0, loop.variable->type), context);
}

}  // namespace

void prefetch_into_registers(Context& context) {
  rewrite_pipelined_loops(context.kernel.body,
                          [&](ir::Stmt& loop) { return prefetch(*loop.as<ir::For>(), context); });
}

}  // namespace tilewright::passes
