#include <numeric>

#include "layout/tiles.h"
#include "passes/passes.h"
#include "passes/prefetches.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

using ir::SyncKind;

constexpr int kLeastAsyncBytes = 4;

/// How many consecutive elements one move of the copy can take.
int move_width(const ir::Copy& copy, const Context& context) {
  const auto& [source, target] = copy;
  if (source.extents.back() != target.extents.back()) return 1;
  const int64_t aligned = std::gcd(context.alignment(source.buffer) / bytes_of(source.buffer->dtype),
                                   context.aligned_run(target.buffer));
  return static_cast<int>(std::gcd(aligned, std::gcd(source.extents.back(), source.origin.back()->multiple)));
}

struct EarlyCopy {
  Prefetch prefetch;
  ir::Buffer staged;
  int width;
  SourceLocation where;
};

/// Starts iteration `index`'s copies if it exists. The group closes either way, so that waits can count
/// groups.
ir::Block issue(const std::vector<EarlyCopy>& copies, const ir::For& loop, const Expr& index,
                Context& context) {
  ir::Block moves;
  for (const EarlyCopy& early : copies) {
    ir::Parallel elements = copy_loop(early.prefetch.copy);
    elements.asynchronous_width = early.width;
    elements.layout =
        layout::spread(without_ones(early.prefetch.copy.target.extents), context.threads, early.width);
    elements.offsets.assign(elements.variables.size(), ir::constant(0));
    ir::Block one{{std::move(elements), early.where}};

    use_stage(one, early.prefetch.copy.target.buffer, early.staged,
              cast(loop.variable % loop.stages, DType::Int32));
    append(moves, std::move(one));
  }
  ir::Block out = at_iteration(loop, index, [&](const ir::Substitution& ahead) {
    ir::substitute(moves, ahead);
    return moves;
  });
  out.push_back(sync(SyncKind::CopyCommit));
  return out;
}

std::vector<EarlyCopy> choose_copies(const ir::For& loop, Context& context) {
  std::vector<EarlyCopy> copies;
  for (Prefetch& prefetch : find_prefetches(loop, context)) {
    const auto [source, target] = prefetch.copy;
    const SourceLocation where = loop.body[prefetch.position].where;
    const int width = move_width(prefetch.copy, context);
    if (width * bytes_of(target.buffer->dtype) < kLeastAsyncBytes) {
      context.remark(
          where,
          fmt::format(
              "the copy into '{}' is not asynchronous: its layout, or the rows that it reads of '{}', are "
              "not aligned to {} bytes",
              target.buffer->name, source.buffer->name, kLeastAsyncBytes));
      continue;
    }
    note_prefetched(source, context);
    copies.push_back({std::move(prefetch), context.add_stages(target.buffer, loop.stages), width, where});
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
    use_stage(loop.body, early.prefetch.copy.target.buffer, early.staged,
              cast(loop.variable % loop.stages, DType::Int32));
  }
  const int ahead = loop.stages - 1;
  // The one barrier both publishes this iteration's stage and frees the previous one's.
  ir::Block body{sync(SyncKind::CopyWait, ahead - 1), sync(SyncKind::BlockBarrier)};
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
  if (!context.target.has(arch::Feature::AsyncCopy)) return;
  rewrite_pipelined_loops(context.kernel.body, [&](ir::Stmt& stmt) {
    ir::For& loop = *stmt.as<ir::For>();
    return holds_pipeline(loop) ? ir::Block{} : pipeline(loop, context);
  });
}

}  // namespace tilewright::passes
