#include "layout/tiles.h"
#include "passes/direct_copies.h"
#include "passes/passes.h"
#include "passes/prefetches.h"
#include "passes/statements.h"
#include "passes/wide_accesses.h"

namespace tilewright::passes {
namespace {

using ir::SyncKind;

constexpr int kLeastAsyncBytes = 4;

struct EarlyCopy {
  Prefetch prefetch;
  ir::Buffer staged;
  int width;
  SourceLocation where;
};

bool is_direct(const Context& context) { return context.target.has(arch::Feature::DirectCopy); }

Expr stage_of(const ir::For& loop) { return cast(loop.variable % loop.stages, DType::Int32); }

/// Each iteration is one group. It closes even past the loop's end, so that waits can count groups.
ir::Block issue_group(const std::vector<EarlyCopy>& copies, const ir::For& loop, const Expr& index,
                      Context& context) {
  ir::Block moves;
  for (const EarlyCopy& early : copies) {
    ir::Parallel elements = copy_loop(early.prefetch.copy);
    elements.asynchronous_width = early.width;
    elements.layout =
        layout::spread(without_ones(early.prefetch.copy.target.extents), context.threads, early.width);
    elements.offsets.assign(elements.variables.size(), ir::constant(0));
    ir::Block one{{std::move(elements), early.where}};
    use_stage(one, early.prefetch.copy.target.buffer, early.staged, stage_of(loop));
    append(moves, std::move(one));
  }
  ir::Block out = at_iteration(loop, index, [&](const ir::Substitution& ahead) {
    ir::substitute(moves, ahead);
    return moves;
  });
  out.push_back(sync(SyncKind::CopyCommit));
  return out;
}

/// Starts iteration `index`'s copies if it exists.
ir::Block issue(const std::vector<EarlyCopy>& copies, const ir::For& loop, const Expr& index,
                Context& context) {
  if (!is_direct(context)) return issue_group(copies, loop, index, context);
  std::vector<ir::Region> sources;
  sources.reserve(copies.size());
  for (const EarlyCopy& early : copies) sources.push_back(early.prefetch.copy.source);
  return at_iteration(loop, index, [&](const ir::Substitution& ahead) {
    const Expr stage = ir::substitute(stage_of(loop), ahead);
    return load_regions(sources, ahead, context, [&](size_t i, const ir::Region& source) {
      return direct_copy(source, copies[i].staged, stage, copies[i].where, context);
    });
  });
}

/// Waits for this iteration's copies, but not for those of the `later` ones that have been started.
ir::Stmt await(const std::vector<EarlyCopy>& copies, const ir::For& loop, int later, const Context& context) {
  if (!is_direct(context) || later == 0) return sync(SyncKind::CopyWait, later);
  int64_t moves = 0;
  for (const EarlyCopy& early : copies) moves += least_direct_moves(early.staged, context);
  // Moves are counted one by one, and none is started past the loop's end.
  return {ir::If{loop.variable + later < loop.extent,
                 {sync(SyncKind::CopyWait, later * moves)},
                 {sync(SyncKind::CopyWait, 0)}}};
}

/// Why the copy cannot be asynchronous, or nothing.
std::string obstacle_to(const ir::Copy& copy, int width, const Context& context) {
  const int least = is_direct(context) ? kDirectCopyBytes : kLeastAsyncBytes;
  if (width * bytes_of(copy.target.buffer->dtype) < least) {
    return fmt::format("its layout, or the rows that it reads of '{}', are not aligned to {} bytes",
                       copy.source.buffer->name, least);
  }
  if (!is_direct(context)) return "";
  if (context.threads % context.target.lanes != 0)
    return fmt::format("the block's threads are not a multiple of {}", context.target.lanes);
  return context.budget.direct_copies ? "" : "shared memory has no room for the loop's stages";
}

std::vector<EarlyCopy> choose_copies(const ir::For& loop, Context& context) {
  std::vector<EarlyCopy> copies;
  for (Prefetch& prefetch : find_prefetches(loop, context)) {
    const auto [source, target] = prefetch.copy;
    const SourceLocation where = loop.body[prefetch.position].where;
    const int width = move_width(prefetch.copy, context);
    if (const std::string obstacle = obstacle_to(prefetch.copy, width, context); !obstacle.empty()) {
      context.remark(
          where, fmt::format("the copy into '{}' is not asynchronous: {}", target.buffer->name, obstacle));
      continue;
    }
    note_prefetched(source, context);
    const ir::Buffer staged = is_direct(context) ? add_direct_stages(target.buffer, loop.stages, context)
                                                 : context.add_stages(target.buffer, loop.stages);
    copies.push_back({std::move(prefetch), staged, width, where});
  }
  return copies;
}

/// Rewrites the loop, and returns what must run before it.
ir::Block pipeline(ir::For& loop, Context& context) {
  const std::vector<EarlyCopy> copies = choose_copies(loop, context);
  if (copies.empty()) return {};
  ptrdiff_t removed = 0;
  for (const EarlyCopy& early : copies) {
    loop.body.erase(loop.body.begin() + static_cast<ptrdiff_t>(early.prefetch.position) - removed++);
    use_stage(loop.body, early.prefetch.copy.target.buffer, early.staged, stage_of(loop));
  }
  const int ahead = loop.stages - 1;
  // The one barrier both publishes this iteration's stage and frees the previous one's.
  ir::Block body{await(copies, loop, ahead - 1, context), sync(SyncKind::BlockBarrier)};
  append(body, issue(copies, loop, loop.variable + ahead, context));
  append(body, std::move(loop.body));
  loop.body = std::move(body);
  return repeated("first", ahead, [&](const Expr& index) { return issue(copies, loop, index, context); });
}

/// Waits count a thread's groups in order, so the groups of two loops must not interleave.
bool holds_pipeline(const ir::For& loop) {
  bool found = false;
  ir::walk(loop.body, [&](const ir::Stmt& inner) {
    const auto* marker = inner.as<ir::Sync>();
    found = found || (marker != nullptr && marker->kind == SyncKind::CopyCommit);
  });
  return found;
}

}  // namespace

void pipeline_copies(Context& context) {
  if (!context.target.has(arch::Feature::AsyncCopy) && !is_direct(context)) return;
  rewrite_pipelined_loops(context.kernel.body, [&](ir::Stmt& stmt) {
    ir::For& loop = *stmt.as<ir::For>();
    return holds_pipeline(loop) ? ir::Block{} : pipeline(loop, context);
  });
  if (is_direct(context)) copy_the_rest_directly(context);
}

}  // namespace tilewright::passes
