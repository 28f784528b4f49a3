#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "passes/loop_layouts.h"
#include "passes/passes.h"
#include "passes/statements.h"
#include "passes/uniformity.h"

namespace tilewright::passes {
namespace {

using Buffers = std::set<ir::Buffer>;

void replace(ir::Block& block, const ir::Buffer& old, const ir::Buffer& fresh) {
  ir::redirect(block, [&](ir::Buffer& buffer, std::vector<Expr>&) {
    if (buffer == old) buffer = fresh;
  });
}

/// The store of a loop that only gives one value to many elements; else null.
const ir::Store* filling_store(const ir::Stmt& stmt) {
  const auto* loop = stmt.as<ir::Parallel>();
  if (loop == nullptr || loop->body.size() != 1 || !static_extents(*loop)) return nullptr;
  const auto* store = loop->body.front().as<ir::Store>();
  return store != nullptr && !uses_any(store->value, loop->variables) ? store : nullptr;
}

/// The fragments that are only ever loaded and stored element by element, and whose layout is free.
Buffers plain_fragments(Context& context) {
  Buffers found;
  for (const ir::Use& use : ir::uses_in(context.kernel.body)) {
    if (use.buffer->space == ir::Space::Fragment && !use.buffer->stated) found.insert(use.buffer);
  }
  for (const auto& [storage, view] : context.reshapes) {
    found.erase(storage);
    found.erase(view);
  }
  ir::walk(context.kernel.body, [&](ir::Stmt& stmt) {
    if (stmt.as<ir::Store>() != nullptr) return;
    ir::visit_fields(
        stmt, {.memory = [&](ir::Buffer& buffer, std::vector<Expr>&, ir::Effect) { found.erase(buffer); }});
  });
  return found;
}

/// Leaves those that no loop shares among threads, and of which all threads name the same elements.
void keep_unshared(const ir::Kernel& kernel, Buffers& fragments) {
  const Uniformity uniformity(kernel);
  for (const ir::Use& use : ir::uses_in(kernel.body)) {
    if (std::ranges::any_of(use.indices, [&](const Expr& index) { return uniformity.varies(index); }))
      fragments.erase(use.buffer);
  }
  ir::walk(kernel.body, [&](const ir::Stmt& stmt) {
    if (stmt.as<ir::Parallel>() == nullptr) return;
    const ir::Store* fill = filling_store(stmt);
    for (const ir::Use& use : ir::uses_in(stmt)) {
      if (fill == nullptr || use.reads) fragments.erase(use.buffer);
    }
  });
}

/// Returns the array that each thread now has in the fragment's place.
ir::Buffer make_private(ir::Block& body, const ir::Buffer& fragment) {
  ir::transform(body, [&](ir::Stmt&& stmt, ir::Block& out) {
    const ir::Store* fill = filling_store(stmt);
    if (fill == nullptr || fill->target.buffer != fragment) return out.push_back(std::move(stmt));
    const ir::Parallel& loop = *stmt.as<ir::Parallel>();
    ir::Block nest = loop.body;
    for (size_t axis = loop.variables.size(); axis-- > 0;)
      nest = {{ir::For{loop.variables[axis], loop.extents[axis], nest, /*unrolled=*/true}, stmt.where}};
    append(out, std::move(nest));
  });
  ir::Buffer array = ir::make_buffer(fragment->name, fragment->dtype, ir::Space::Local, fragment->extents(),
                                     fragment->where);
  replace(body, fragment, array);
  return array;
}

void privatize(Context& context, Buffers fragments) {
  keep_unshared(context.kernel, fragments);
  if (fragments.empty()) return;
  // One fragment can pass a thread's own value to another, so all are tried at once.
  ir::Kernel trial = context.kernel;
  std::map<ir::Buffer, ir::Buffer> arrays;
  for (const ir::Buffer& fragment : fragments) arrays.emplace(fragment, make_private(trial.body, fragment));
  const Uniformity uniformity(trial);
  std::vector<ir::Buffer> varying;
  for (const auto& [fragment, array] : arrays) {
    if (uniformity.varies(ir::load(array, std::vector<Expr>(array->rank(), ir::constant(0)))))
      varying.push_back(fragment);
  }
  std::ranges::sort(varying, {}, &ir::BufferNode::identity);
  for (const ir::Buffer& fragment : varying) make_private(context.kernel.body, fragment);
}

/// Lengthens a vector that `stmt` fills past its end, which a program sized by the wrong constant does.
void lengthen_overfilled(Context& context, const ir::Stmt& stmt, Buffers& fragments) {
  const ir::Store& fill = *filling_store(stmt);
  const ir::Parallel& loop = *stmt.as<ir::Parallel>();
  const ir::Buffer fragment = fill.target.buffer;
  if (!fragments.contains(fragment) || fragment->rank() != 1 || loop.variables.size() != 1) return;
  const Expr& index = fill.target.indices.front();
  if (index->op != ir::Op::Checked || !ir::same(index->args[0], loop.variables.front())) return;
  const std::vector<int64_t> extents = static_extents(loop).value_or(fragment->extents());
  const ir::Buffer longer =
      ir::make_buffer(fragment->name, fragment->dtype, ir::Space::Fragment, extents, fragment->where);
  context.remark(stmt.where, fmt::format("'{}' has {} elements, but this loop fills {}, so it is lengthened",
                                         fragment->name, fragment->elements(), longer->elements()));
  ir::rewrite(context.kernel.body, [&](const Expr& e) {
    const bool is_its_index = e->op == ir::Op::Checked && e->buffer == fragment;
    return is_its_index ? ir::checked(e->args[0], longer->elements(), longer) : e;
  });
  replace(context.kernel.body, fragment, longer);
  fragments.erase(fragment);
}

}  // namespace

void reinterpret_fragments(Context& context) {
  Buffers fragments = plain_fragments(context);
  if (fragments.empty()) return;
  ir::Block fills;
  ir::walk(std::as_const(context.kernel.body), [&](const ir::Stmt& stmt) {
    if (filling_store(stmt) != nullptr) fills.push_back(stmt);
  });
  for (const ir::Stmt& fill : fills) lengthen_overfilled(context, fill, fragments);
  privatize(context, std::move(fragments));
}

}  // namespace tilewright::passes
