// A vectorized loop runs in groups of iterations. Wide loads fill small arrays before each group, the body
// works on those, and wide stores empty them after it. Only memory that no other iteration touches is moved.
#include <algorithm>
#include <numeric>
#include <utility>

#include "passes/atomics.h"
#include "passes/passes.h"
#include "passes/prefetches.h"
#include "passes/statements.h"
#include "passes/uniformity.h"
#include "passes/wide_accesses.h"

namespace tilewright::passes {
namespace {

using ir::Op;

/// Where a loop stands.
struct Place {
  bool in_step = false;
  /// All lanes of a warp reach it together.
  bool convergent = true;
};

/// One element of memory for each iteration, and the array that stands in for it.
struct Stream {
  ir::Use use;
  bool loaded = false;
  bool stored = false;
  AccessPattern pattern;
  WideAccess access;
  ir::Buffer registers;
};

bool same_element(const ir::Use& a, const ir::Use& b) {
  return a.buffer == b.buffer && std::ranges::equal(a.indices, b.indices, ir::same);
}

void add_certain_loads(const Expr& e, std::vector<ir::Use>& loads) {
  const bool is_lazy = e->op == Op::Select || e->op == Op::And || e->op == Op::Or;
  for (size_t i = 0; i < (is_lazy ? 1 : e->args.size()); ++i) add_certain_loads(e->args[i], loads);
  if (e->op == Op::Load) loads.push_back({e->buffer, e->args, true, false});
}

bool can_fault(const Expr& index) {
  return ir::contains(index, [](const Expr& part) {
    return part->op == Op::Load ||
           ((part->op == Op::Div || part->op == Op::Mod) && part->args[1]->op != Op::Constant);
  });
}

bool is_scalar_code(const ir::Block& block) {
  bool scalar = true;
  ir::walk(block, [&](const ir::Stmt& stmt) {
    scalar = scalar && (stmt.as<ir::Let>() != nullptr || stmt.as<ir::Store>() != nullptr ||
                        stmt.as<ir::If>() != nullptr || stmt.as<ir::For>() != nullptr ||
                        stmt.as<ir::Step>() != nullptr);
  });
  return scalar;
}

class Vectorizer {
 public:
  /// `unknown` are the variables, other than the thread index, that may differ between lanes.
  Vectorizer(const ir::For& loop, SourceLocation where, Place place, std::span<const Expr> unknown,
             Context& context)
      : loop_(loop),
        extent_(ir::as_integer(loop.extent).value_or(0)),
        where_(where),
        place_(place),
        unknown_(unknown),
        context_(context),
        uses_(ir::uses_in(loop.body)),
        inner_variables_(variables_bound_in(loop.body)) {}

  /// Nothing if no access can be wide.
  std::optional<ir::Block> run() {
    if (extent_ > 1 && is_scalar_code(loop_.body)) find_streams();
    explain_narrow_accesses();
    if (streams_.empty()) return std::nullopt;
    note_crossings();
    ir::Block groups =
        repeated("g", extent_ / group_, [&](const Expr& index) { return one_group(index * group_); });
    if (place_.in_step || !needs_no_barrier()) return groups;
    return ir::Block{step("vectorized loop", std::move(groups), where_)};
  }

 private:
  const Stream* stream_of(const ir::Use& use) const {
    const auto found =
        std::ranges::find_if(streams_, [&](const Stream& stream) { return same_element(stream.use, use); });
    return found == streams_.end() ? nullptr : &*found;
  }

  bool advances(const ir::Use& use) const {
    return is_memory(use.buffer) &&
           std::ranges::any_of(use.indices, [&](const Expr& e) { return ir::uses(e, loop_.variable); });
  }

  /// Whether the indices mean the same outside the body.
  bool is_movable(const ir::Use& use) const {
    return std::ranges::none_of(use.indices, [&](const Expr& index) {
      return uses_any(index, inner_variables_) ||
             std::ranges::any_of(ir::uses_in(index),
                                 [&](const ir::Use& load) { return ir::writes(uses_, load.buffer); });
    });
  }

  /// Moves a range check from each element of a run to its start.
  Expr with_checked_start(const Expr& index) const {
    if (index->op != Op::Checked) return index;
    const Expr start = index->args[0] - loop_.variable;
    const int64_t starts = index->args[1]->bounds.min - extent_ + 1;
    if (ir::uses(start, loop_.variable) || starts < 1) return index;
    return ir::checked(start, starts, index->buffer) + loop_.variable;
  }

  AccessPattern pattern_of(const ir::Use& use, bool store) const {
    const IndexMap indices = [this, original = use.indices](const Expr& slot, const Expr& thread) {
      std::vector<Expr> result = original;
      for (Expr& index : result) {
        index = ir::substitute(with_checked_start(index),
                               {{loop_.variable, slot}, {context_.kernel.thread_index, thread}});
      }
      return result;
    };
    // A matrix move computes other lanes' indices.
    const bool is_predictable = std::ranges::none_of(use.indices, [&](const Expr& index) {
      return uses_any(index, unknown_) || !ir::uses_in(index).empty();
    });
    // It also stores for other lanes, so it suits only stores that nothing orders.
    const bool is_ordered = store && (!place_.in_step || ir::reads(uses_, use.buffer));
    const bool whole_warps = place_.convergent && context_.threads % context_.target.lanes == 0;
    return {use.buffer, indices, store, extent_, extent_, whole_warps && is_predictable && !is_ordered};
  }

  /// Finds out whether iterations load the element, store it or both. False if its accesses must stay put.
  bool trace(Stream& stream) const {
    const ir::Use& element = stream.use;
    const auto is_element = [&](const ir::Use& use) { return same_element(use, element); };
    std::vector<ir::Use> certain;
    for (const ir::Stmt& stmt : loop_.body) {
      if (stream.stored) break;
      ir::for_each_expr(stmt, [&](const Expr& e) { add_certain_loads(e, certain); });
      for (const ir::Use& use : ir::uses_in(stmt)) stream.loaded |= use.reads && is_element(use);
      const auto* store = stmt.as<ir::Store>();
      stream.stored = store != nullptr && is_element({store->target.buffer, store->target.indices});
    }
    if (ir::writes(uses_, element.buffer)) {
      return stream.stored && std::ranges::all_of(uses_, [&](const ir::Use& use) {
               return !ir::same_memory(use.buffer, element.buffer) || is_element(use);
             });
    }
    // A tensor's loads are masked, so they are safe to make even where the program would not.
    return std::ranges::any_of(certain, is_element) ||
           (element.buffer->space == ir::Space::Global && std::ranges::none_of(element.indices, can_fault));
  }

  /// Whether two threads' runs of `length` iterations touch the same elements in step, or none in common.
  bool tiles_memory(const Stream& stream, int64_t length) const {
    std::vector<Expr> start = stream.pattern.indices(loop_.variable, context_.kernel.thread_index);
    start.back() = start.back() - loop_.variable;
    return ir::is_multiple(start.back(), length) && !advances({stream.use.buffer, start});
  }

  void find_streams() {
    for (const ir::Use& use : uses_) {
      Stream stream{use};
      if (!advances(use) || stream_of(use) != nullptr || !is_movable(use) || !trace(stream)) continue;
      stream.pattern = pattern_of(use, stream.stored);
      stream.access = widest_access(stream.pattern, context_);
      if (stream.access.slots == 1) continue;
      group_ = std::lcm(group_, stream.access.slots);
      streams_.push_back(std::move(stream));
    }
    // Outside a Step, one thread's iteration sees what other threads' earlier ones stored.
    std::erase_if(streams_, [&](const Stream& stream) {
      const bool is_exchanged = stream.stored && ir::reads(uses_, stream.use.buffer);
      return is_exchanged && !place_.in_step && !tiles_memory(stream, group_);
    });
    for (Stream& stream : streams_) {
      const ir::Buffer& buffer = stream.use.buffer;
      stream.registers = make_local(buffer->name + "_vector", buffer->dtype, group_);
    }
  }

  bool needs_no_barrier() const {
    return std::ranges::all_of(uses_, [&](const ir::Use& use) {
      if (!use.writes || !is_memory(use.buffer)) return true;
      const Stream* stream = stream_of(use);
      return stream != nullptr && tiles_memory(*stream, extent_);
    });
  }

  void note_crossings() const {
    for (auto write = uses_.begin(); write != uses_.end(); ++write) {
      if (!write->writes) continue;
      for (auto later = write + 1; later != uses_.end(); ++later) {
        if (stream_of(*write) != nullptr || stream_of(*later) != nullptr)
          note_crossing(write->buffer, later->buffer, context_);
      }
    }
  }

  void explain_narrow_accesses() const {
    for (const ir::Use& use : uses_) {
      if (extent_ == 1 || !advances(use) || stream_of(use) != nullptr) continue;
      context_.remark(where_,
                      fmt::format("'{}' is accessed one element at a time here: a wide access needs a "
                                  "constant count of consecutive, aligned elements that the loop "
                                  "always reaches and does not write elsewhere",
                                  use.buffer->name));
    }
  }

  ir::Block transfer(const Stream& stream, bool store, const Expr& first) const {
    AccessPattern pattern = stream.pattern;
    pattern.store = store;
    return repeated("v", group_ / stream.access.slots, [&](const Expr& index) -> ir::Block {
      const Expr offset = index * stream.access.slots;
      ir::Stmt move =
          move_slots(pattern, stream.access, first + offset, {stream.registers, {offset}}, context_);
      move.where = where_;
      // Fences for asynchronous readers follow Steps.
      return {store && !place_.in_step ? step("vector store", {std::move(move)}, where_) : std::move(move)};
    });
  }

  ir::Block one_group(const Expr& first) const {
    ir::Block out;
    for (const Stream& stream : streams_) {
      if (stream.loaded) append(out, transfer(stream, false, first));
    }
    append(out, repeated(loop_.variable->name, group_, [&](const Expr& index) {
             ir::Block body = loop_.body;
             ir::redirect(body, [&](ir::Buffer& buffer, std::vector<Expr>& indices) {
               const Stream* stream = stream_of({buffer, indices});
               if (stream == nullptr) return;
               buffer = stream->registers;
               indices = {index};
             });
             ir::substitute(body, {{loop_.variable, first + index}});
             return body;
           }));
    for (const Stream& stream : streams_) {
      if (stream.stored) append(out, transfer(stream, true, first));
    }
    return out;
  }

  const ir::For& loop_;
  const int64_t extent_;
  const SourceLocation where_;
  const Place place_;
  const std::span<const Expr> unknown_;
  Context& context_;
  const std::vector<ir::Use> uses_;
  const std::vector<Expr> inner_variables_;
  std::vector<Stream> streams_;
  int64_t group_ = 1;
};

void vectorize(ir::Block& block, Place place, const Uniformity& uniformity, std::vector<Expr>& unknown,
               Context& context) {
  ir::Block out;
  for (ir::Stmt& stmt : block) {
    const auto* let = stmt.as<ir::Let>();
    if (let != nullptr && (place.in_step || uniformity.varies(let->variable)))
      unknown.push_back(let->variable);
    const auto* loop = stmt.as<ir::For>();
    const bool is_step = stmt.as<ir::Step>() != nullptr;
    // Only inside a Step can control flow differ between threads.
    const bool is_uniform =
        !place.in_step || is_step || (loop != nullptr && loop->extent->op == Op::Constant);
    const Place inside{place.in_step || is_step, place.convergent && is_uniform};
    ir::visit_fields(
        stmt, {.block = [&](ir::Block& body) { vectorize(body, inside, uniformity, unknown, context); }});
    std::optional<ir::Block> wide;
    if (loop != nullptr && loop->vectorized) wide = merge_additions(*loop, stmt.where, context);
    if (loop != nullptr && loop->vectorized && !wide)
      wide = Vectorizer(*loop, stmt.where, place, unknown, context).run();
    if (wide) {
      append(out, std::move(*wide));
    } else {
      out.push_back(std::move(stmt));
    }
  }
  block = std::move(out);
}

}  // namespace

void vectorize_loops(Context& context) {
  std::vector<Expr> unknown{context.warp, context.lane};
  const Uniformity uniformity(context.kernel, unknown);
  vectorize(context.kernel.body, {}, uniformity, unknown, context);
}

}  // namespace tilewright::passes
