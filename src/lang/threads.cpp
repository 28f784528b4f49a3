#include "tilewright/threads.h"

#include "lang/atomics.h"
#include "lang/calls.h"
#include "lang/diagnosis.h"
#include "lang/warp_operations.h"

namespace tilewright::lang {
namespace {

static_assert(static_cast<int>(AtomicOp::Exchange) == static_cast<int>(ir::AtomicKind::Exchange));
static_assert(static_cast<int>(MemoryOrder::Sequential) == static_cast<int>(ir::MemoryOrder::Sequential));

ir::Access access(const Reference& element) { return {element.buffer(), element.indices()}; }
Operand operand(const Reference& region) { return {region.buffer(), region.subscripts()}; }

Expr update(ir::AtomicKind kind, const Reference& element, const Expr& value, MemoryOrder order, Here here,
            const Expr& expected = {}) {
  return atomic(builder_at(here), access(element),
                {kind, value, static_cast<ir::MemoryOrder>(order), expected});
}

}  // namespace

void while_loop(const std::function<Expr()>& condition, const std::function<void()>& body, Here here) {
  builder_at(here).begin_loop(0, INT64_MAX, 1);
  if_then(
      !condition(), [&] { loop_break(here); }, {}, here);
  body();
  builder_at(here).end();
}

void loop_break(Here here) { builder_at(here).jump(true); }
void loop_continue(Here here) { builder_at(here).jump(false); }

Expr atomic(AtomicOp op, const Reference& element, const Expr& value, MemoryOrder order, Here here) {
  return update(static_cast<ir::AtomicKind>(op), element, value, order, here);
}
Expr atomic_cas(const Reference& element, const Expr& expected, const Expr& value, MemoryOrder order,
                Here here) {
  return update(ir::AtomicKind::CompareSwap, element, value, order, here, expected);
}
Expr atomic_load(const Reference& element, MemoryOrder order, Here here) {
  return update(ir::AtomicKind::Load, element, {}, order, here);
}
void atomic_store(const Reference& element, const Expr& value, MemoryOrder order, Here here) {
  update(ir::AtomicKind::Store, element, value, order, here);
}
void atomic_tile(AtomicOp op, const Reference& target, const Reference& source, MemoryOrder order,
                 Here here) {
  builder_at(here).atomic(static_cast<ir::AtomicKind>(op), operand(target), operand(source), {},
                          static_cast<ir::MemoryOrder>(order));
}

Expr warp_size() { return target_lanes(); }

Expr shfl_sync(const Expr& value, const Expr& lane, const Lanes& lanes, Here here) {
  return shuffle(builder_at(here), Shuffle::Index, value, lane, lanes.width, lanes.mask);
}
Expr shfl_up(const Expr& value, const Expr& delta, const Lanes& lanes, Here here) {
  return shuffle(builder_at(here), Shuffle::Up, value, delta, lanes.width, lanes.mask);
}
Expr shfl_down(const Expr& value, const Expr& delta, const Lanes& lanes, Here here) {
  return shuffle(builder_at(here), Shuffle::Down, value, delta, lanes.width, lanes.mask);
}
Expr shfl_xor(const Expr& value, const Expr& bits, const Lanes& lanes, Here here) {
  return shuffle(builder_at(here), Shuffle::Xor, value, bits, lanes.width, lanes.mask);
}

Expr ballot(const Expr& predicate, const Expr& mask, Here here) {
  return ballot(builder_at(here), predicate, mask);
}
Expr activemask(Here here) { return ballot(builder_at(here), true, {}); }
Expr match_any(const Expr& value, const Expr& mask, Here here) {
  return matching_lanes(builder_at(here), value, mask);
}

Expr warp_reduce_sum(const Expr& value, Here here) {
  return reduce_warp(builder_at(here), ir::Op::Add, value);
}
Expr warp_reduce_max(const Expr& value, Here here) {
  return reduce_warp(builder_at(here), ir::Op::Max, value);
}
Expr warp_reduce_min(const Expr& value, Here here) {
  return reduce_warp(builder_at(here), ir::Op::Min, value);
}
Expr warp_reduce_bitand(const Expr& value, Here here) {
  return reduce_warp(builder_at(here), ir::Op::BitAnd, value);
}
Expr warp_reduce_bitor(const Expr& value, Here here) {
  return reduce_warp(builder_at(here), ir::Op::BitOr, value);
}

void sync_warp(const Expr& mask, Here here) { sync_warp(builder_at(here), mask); }
void sync_threads(int barrier, int threads, Here here) {
  sync_some_threads(builder_at(here), barrier, threads);
}
Expr syncthreads_count(const Expr& predicate, Here here) {
  return sync_and_count(builder_at(here), predicate);
}

void print(const std::string& message, const Expr& value, Here here) {
  print_value(builder_at(here), message, value);
}
void print_tile(const std::string& message, const Reference& region, Here here) {
  print_elements(builder_at(here), message, operand(region), 0);
}
void device_assert(const Expr& condition, const std::string& message, Here here) {
  require(builder_at(here), condition, message, false);
}
void assume(const Expr& condition, Here here) { require(builder_at(here), condition, "", true); }

void import_source(std::string text, Here here) { builder_at(here).import_source(std::move(text)); }

Expr call_extern(std::optional<DType> result, std::string function,
                 const std::vector<CallArgument>& arguments, Here here) {
  std::vector<ir::Call::Argument> passed;
  passed.reserve(arguments.size());
  for (const auto& [value, element, writes] : arguments)
    passed.push_back({value, element ? access(*element) : ir::Access{}, writes});
  return call(builder_at(here), result, std::move(function), std::move(passed));
}

}  // namespace tilewright::lang
