#include "passes/atomics.h"

#include <algorithm>
#include <utility>

#include "passes/statements.h"
#include "passes/wide_accesses.h"

namespace tilewright::passes {
namespace {

using ir::AtomicKind;
using ir::MemoryOrder;

bool any_atomic(const ir::Block& block, bool (*test)(const ir::Atomic&)) {
  bool found = false;
  ir::walk(block, [&](const ir::Stmt& stmt) {
    found = found || (stmt.as<ir::Atomic>() != nullptr && test(*stmt.as<ir::Atomic>()));
  });
  return found;
}

}  // namespace

bool commutes(const ir::Atomic& atomic) {
  return atomic.kind < AtomicKind::Exchange && atomic.order == MemoryOrder::Relaxed &&
         !atomic.previous.buffer;
}

bool is_mergeable(const ir::Atomic& atomic) {
  const ir::Buffer& target = atomic.target.buffer;
  return commutes(atomic) && atomic.kind == AtomicKind::Add && target->space == ir::Space::Global &&
         is_float(target->dtype) && target->dtype != DType::Float64;
}

ir::Atomic add_registers(const ir::Move& move) {
  ir::Atomic sum{AtomicKind::Add, move.target};
  for (int i = 0; i < move.count; ++i)
    sum.values.push_back(ir::load(move.source.buffer, {move.source.indices.front() + i}));
  return sum;
}

std::optional<ir::Block> merge_additions(const ir::For& loop, SourceLocation where, const Context& context) {
  const auto* atomic = loop.body.size() == 1 ? loop.body[0].as<ir::Atomic>() : nullptr;
  const int64_t extent = ir::as_integer(loop.extent).value_or(0);
  if (atomic == nullptr || extent < 2 || !is_mergeable(*atomic) || atomic->values.size() != 1)
    return std::nullopt;
  const ir::Buffer& target = atomic->target.buffer;
  const auto is_target = [&](const ir::Use& use) { return ir::same_memory(use.buffer, target); };
  if (std::ranges::count_if(ir::uses_in(loop.body), is_target) != 1) return std::nullopt;
  const IndexMap indices = [&](const Expr& slot, const Expr& /*thread*/) {
    std::vector<Expr> result = atomic->target.indices;
    for (Expr& index : result) index = ir::substitute(index, {{loop.variable, slot}});
    return result;
  };
  const int64_t width = widest_access({target, indices, true, extent, extent}, context).slots;
  if (width == 1) return std::nullopt;
  return repeated("g", extent / width, [&](const Expr& group) -> ir::Block {
    ir::Atomic sum{AtomicKind::Add, {target, indices(group * width, {})}};
    for (int i = 0; i < width; ++i)
      sum.values.push_back(ir::substitute(atomic->values[0], {{loop.variable, group * width + i}}));
    return {{std::move(sum), where}};
  });
}

bool orders_memory(const ir::Block& block) {
  return any_atomic(block, [](const ir::Atomic& atomic) { return atomic.order != MemoryOrder::Relaxed; });
}

bool signals_other_blocks(const ir::Kernel& kernel) {
  return any_atomic(kernel.body, [](const ir::Atomic& atomic) {
    return atomic.target.buffer->space == ir::Space::Global && !commutes(atomic);
  });
}

ir::Block once_for_the_block(ir::Atomic atomic, SourceLocation where, Context& context) {
  const MemoryOrder order = atomic.order;
  const ir::Access result = atomic.previous;
  ir::Block body;
  ir::Block after;
  if (result.buffer) {
    const DType type = result.buffer->dtype;
    const ir::Access told{
        context.add_shared("told", type, std::array<int64_t, 1>{1}, Lifetime::Transient, where),
        {ir::constant(0)}};
    atomic.previous = {make_local("previous", type, 1), {ir::constant(0)}};
    body = {{ir::Store{atomic.previous, ir::constant(0, type)}},
            {atomic},
            {ir::Store{told, ir::load(atomic.previous.buffer, atomic.previous.indices)}}};
    after = {sync(ir::SyncKind::BlockBarrier),
             {ir::Store{result, ir::load(told.buffer, told.indices)}, where}};
  } else {
    body = {{std::move(atomic)}};
    if (order != MemoryOrder::Relaxed && order != MemoryOrder::Release)
      after = {sync(ir::SyncKind::BlockBarrier)};
  }
  // The one thread releases and acquires for all of them.
  ir::Block out;
  if (order != MemoryOrder::Relaxed && order != MemoryOrder::Acquire)
    out.push_back(sync(ir::SyncKind::BlockBarrier));
  ir::Block once;
  append_if(once, context.thread == 0, std::move(body));
  out.push_back(step("atomic once", std::move(once), where));
  append(out, std::move(after));
  return out;
}

}  // namespace tilewright::passes
