#include "passes/direct_copies.h"

#include "ir/stated_layout.h"
#include "layout/tiles.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

int width_of(const ir::Buffer& tile) { return kDirectCopyBytes / bytes_of(tile->dtype); }

/// Padding included.
int64_t stage_elements(const ir::Buffer& staged) {
  return ir::has_free_layout(staged) ? staged->stated->elements
                                     : staged->elements() / staged->extents().front();
}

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

}  // namespace tilewright::passes
