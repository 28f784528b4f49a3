#include "passes/direct_copies.h"

#include <algorithm>

#include "ir/stated_layout.h"
#include "layout/tiles.h"
#include "passes/prefetches.h"
#include "passes/statements.h"
#include "passes/wide_accesses.h"

namespace tilewright::passes {
namespace {

int width_of(const ir::Buffer& tile) { return kDirectCopyBytes / bytes_of(tile->dtype); }

/// Padding included.
int64_t stage_elements(const ir::Buffer& staged) {
  return ir::has_free_layout(staged) ? staged->stated->elements
                                     : staged->elements() / staged->extents().front();
}

bool can_be_direct(const ir::Stmt& stmt, const Context& context) {
  const auto* copy = stmt.as<ir::Copy>();
  if (copy == nullptr) return false;
  const auto& [source, target] = *copy;
  const auto is_loaded = [](const Expr& index) { return !ir::uses_in(index).empty(); };
  return source.buffer->space == ir::Space::Global && target.buffer->space == ir::Space::Shared &&
         source.buffer->dtype == target.buffer->dtype && target.buffer->rank() > 0 &&
         source.buffer->rank() > 0 && is_whole(target) && std::ranges::none_of(source.origin, is_loaded) &&
         move_width(*copy, context) == width_of(target.buffer);
}

class AwaitedCopies {
 public:
  explicit AwaitedCopies(Context& context) : context_(context) {}

  void run() {
    rewrite(context_.kernel.body, false);
    for (const auto& [tile, staged] : staged_) use_stage(context_.kernel.body, tile, staged, ir::constant(0));
  }

 private:
  /// What remains in a pipelined loop is better loaded early, into registers.
  void rewrite(ir::Block& block, bool is_pipelined) {
    ir::Block out;
    std::vector<ir::Buffer> in_flight;
    const auto finish = [&] {
      if (!in_flight.empty()) append(out, {sync(ir::SyncKind::CopyWait), sync(ir::SyncKind::BlockBarrier)});
      in_flight.clear();
    };
    for (ir::Stmt& stmt : block) {
      if (!is_pipelined && can_be_direct(stmt, context_)) {
        const ir::Copy& copy = *stmt.as<ir::Copy>();
        if (std::ranges::count(in_flight, copy.target.buffer) != 0) finish();
        in_flight.push_back(copy.target.buffer);
        append(out, start(copy, stmt.where));
        continue;
      }
      finish();
      const bool has_stages = stmt.as<ir::For>() != nullptr && stmt.as<ir::For>()->stages >= 2;
      ir::visit_fields(stmt, {.block = [&](ir::Block& body) { rewrite(body, has_stages); }});
      out.push_back(std::move(stmt));
    }
    finish();
    block = std::move(out);
  }

  ir::Block start(const ir::Copy& copy, SourceLocation where) {
    ir::Buffer& staged = staged_[copy.target.buffer];
    if (!staged) staged = add_direct_stages(copy.target.buffer, 1, context_);
    return load_regions({copy.source}, {}, context_, [&](size_t, const ir::Region& source) {
      return direct_copy(source, staged, ir::constant(0), where, context_);
    });
  }

  Context& context_;
  std::map<ir::Buffer, ir::Buffer> staged_;
};

}  // namespace

ir::Buffer add_direct_stages(const ir::Buffer& tile, int64_t count, Context& context) {
  ir::Buffer staged = context.add_stages(tile, count);
  // The solver starts from whole rows rather than panels, so that a warp loads whole cache lines.
  if (!tile->stated) {
    context.layouts.at(staged) = layout::row_major(staged->extents());
    context.panel_bytes.erase(staged);
  }
  const std::vector<int64_t> shape = tile->extents();
  std::vector<Expr>& element = context.landing_elements[staged];
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis)
    element.push_back(ir::index_variable("row", shape[axis]));
  element.push_back(ir::variable("column", DType::Int32, {0, shape.back() - width_of(tile)}, width_of(tile)));
  return staged;
}

int64_t least_direct_moves(const ir::Buffer& staged, const Context& context) {
  return stage_elements(staged) / width_of(staged) / context.threads;
}

ir::Stmt direct_copy(const ir::Region& source, const ir::Buffer& staged, const Expr& stage,
                     SourceLocation where, const Context& context) {
  std::vector<Expr> element;
  const std::vector<int64_t> shape = staged->extents();
  for (size_t axis = 1; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) element.push_back(context.landing_elements.at(staged)[axis - 1]);
  }
  const int width = width_of(staged);
  const int64_t runs = stage_elements(staged) / width;
  ir::Block moves = repeated("v", ceil_div(runs, context.threads), [&](const Expr& turn) {
    const Expr first = turn * context.threads + context.warp * context.target.lanes;
    const Expr landing = (stage * runs + first) * width;
    const ir::Move move{.source = {source.buffer, element_of(source, element)},
                        .target = {staged, {landing + context.lane * width}},
                        .count = width,
                        .asynchronous = true,
                        .landing = landing};
    ir::Block body;
    append_if(body, first + context.lane < runs, {{move}, sync(ir::SyncKind::CopyCommit)});
    return body;
  });
  return step("direct copy", std::move(moves), where);
}

void copy_the_rest_directly(Context& context) {
  if (!context.hand_scheduled && context.threads % context.target.lanes == 0) AwaitedCopies(context).run();
}

}  // namespace tilewright::passes
