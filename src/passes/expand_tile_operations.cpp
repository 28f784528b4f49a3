#include "ir/reductions.h"
#include "passes/passes.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

void expand_reduction(ir::Reduce reduce, SourceLocation where, ir::Block& out) {
  if (reduce.source.buffer->space != ir::Space::Fragment || !is_whole(reduce.source)) {
    const ir::Buffer& given = reduce.source.buffer;
    const ir::Region copy = whole(ir::make_buffer(given->name + "_part", given->dtype, ir::Space::Fragment,
                                                  reduce.source.extents, where));
    out.push_back({copy_loop({reduce.source, copy}), where});
    reduce.source = copy;
  }
  const ir::Reduce original = reduce;
  std::vector<int64_t> shape = reduce.source.extents;
  shape.erase(shape.begin() + reduce.axis);
  const ir::Region& target = original.target;
  reduce.target = whole(ir::make_buffer(target.buffer->name + "_new",
                                        ir::working_type(reduce.source.buffer->dtype, target.buffer->dtype),
                                        ir::Space::Fragment, shape, where));
  reduce.clear = true;
  out.push_back({reduce, where});
  out.push_back(
      {parallel_loop(
           without_ones(shape),
           [&](const std::vector<Expr>& at) -> ir::Block {
             Expr value = ir::load(reduce.target.buffer, element_of(reduce.target, at));
             if (!original.clear)
               value = ir::combine(original.kind, ir::load(target.buffer, element_of(target, at)), value,
                                   original.propagate_nan);
             return {{ir::Store{{target.buffer, element_of(target, at)}, cast(value, target.buffer->dtype)}}};
           }),
       where});
}

}  // namespace

void expand_tile_operations(Context& context) {
  ir::transform(context.kernel.body, [](ir::Stmt&& stmt, ir::Block& out) {
    if (const auto* copy = stmt.as<ir::Copy>()) {
      out.push_back({copy_loop(*copy), stmt.where});
    } else if (auto* reduce = stmt.as<ir::Reduce>()) {
      expand_reduction(std::move(*reduce), stmt.where, out);
    } else {
      out.push_back(std::move(stmt));
    }
  });
}

}  // namespace tilewright::passes
