#include <utility>

#include "passes/passes.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

constexpr int64_t kBarriers = 16;
/// The block's own barrier, and the one that stands in for it beside a producer.
constexpr int64_t kReservedBarriers = 2;

ir::Sync* named_barrier(ir::Stmt& stmt) {
  auto* marker = stmt.as<ir::Sync>();
  return marker != nullptr && marker->kind == ir::SyncKind::BlockBarrier && marker->value.defined() ? marker
                                                                                                    : nullptr;
}

void avoid_reserved_numbers(Context& context, std::set<int64_t> used) {
  std::map<int64_t, int64_t> moved;
  ir::walk(context.kernel.body, [&](ir::Stmt& stmt) {
    ir::Sync* const barrier = named_barrier(stmt);
    if (barrier == nullptr || barrier->count >= kReservedBarriers) return;
    for (int64_t id = kReservedBarriers; !moved.contains(barrier->count); ++id) {
      if (id == kBarriers) {
        fail_at<CompileError>(stmt.where, "a kernel can use {} named barriers; give two of them one id",
                              kBarriers - kReservedBarriers);
      }
      if (used.insert(id).second) moved[barrier->count] = id;
    }
    barrier->count = moved[barrier->count];
  });
}

/// Each warp counts itself in, and waits for the count to reach the next multiple of `warps`.
ir::Block count_and_wait(const ir::Access& counter, int64_t warps, const Context& context) {
  const auto scalar = [](std::string name, DType type) {
    return ir::Access{make_local(std::move(name), type, 1), {ir::constant(0)}};
  };
  const auto value = [](const ir::Access& access) { return ir::load(access.buffer, access.indices); };
  const ir::Access ticket = scalar("ticket", DType::Int32);
  const ir::Access seen = scalar("seen", DType::Int32);
  const ir::Access waiting = scalar("waiting", DType::Bool);
  ir::For poll{.variable = ir::variable("poll", DType::Int64),
               .extent = ir::constant(INT64_MAX, DType::Int64),
               .proceed = value(waiting)};
  poll.body = {{ir::Atomic{ir::AtomicKind::Load, counter, {}, {}, seen, ir::MemoryOrder::Acquire}},
               {ir::Store{waiting, value(seen) < (value(ticket) / warps + 1) * warps}}};
  ir::Block out{sync(ir::SyncKind::WarpBarrier)};
  append_if(
      out, context.lane == 0,
      {{ir::Atomic{ir::AtomicKind::Add, counter, {ir::constant(1)}, {}, ticket, ir::MemoryOrder::Release}},
       {ir::Store{waiting, true}},
       {std::move(poll)}});
  out.push_back(sync(ir::SyncKind::WarpBarrier));
  return out;
}

void replace_with_counters(Context& context) {
  std::map<int64_t, ir::Access> counters;
  ir::transform(context.kernel.body, [&](ir::Stmt&& stmt, ir::Block& out) {
    const ir::Sync* const barrier = named_barrier(stmt);
    if (barrier == nullptr) return out.push_back(std::move(stmt));
    ir::Access& counter = counters[barrier->count];
    if (!counter.buffer) {
      context.remark(stmt.where,
                     fmt::format("{} has no named barriers, so warps poll a counter in shared memory",
                                 context.target.name));
      counter = {context.add_shared("arrivals", DType::Int32, std::array<int64_t, 1>{1}, Lifetime::Throughout,
                                    stmt.where),
                 {ir::constant(0)}};
    }
    const int64_t warps = barrier->value->bounds.min / context.target.lanes;
    out.push_back(step("named barrier", count_and_wait(counter, warps, context), stmt.where));
  });
  ir::Block start{sync(ir::SyncKind::BlockBarrier)};
  for (const auto& [id, counter] : counters) start.push_back({ir::Store{counter, ir::constant(0)}});
  start.push_back(sync(ir::SyncKind::BlockBarrier));
  context.kernel.body.insert(context.kernel.body.begin(), start.begin(), start.end());
}

}  // namespace

void place_named_barriers(Context& context) {
  std::set<int64_t> used;
  ir::walk(context.kernel.body, [&](ir::Stmt& stmt) {
    const ir::Sync* const barrier = named_barrier(stmt);
    if (barrier == nullptr) return;
    if (!ir::is_multiple(barrier->value, context.target.lanes)) {
      fail_at<CompileError>(
          stmt.where, "a barrier waits for whole warps, and {} threads are not a multiple of {}'s {} lanes",
          barrier->value->bounds.min, context.target.name, context.target.lanes);
    }
    used.insert(barrier->count);
  });
  // A SYCL device may run its warps one after another, so polling could never end. Its printer refuses these.
  if (used.empty() || context.target.vendor == arch::Vendor::Sycl) return;
  if (context.target.has(arch::Feature::NamedBarriers))
    return avoid_reserved_numbers(context, std::move(used));
  replace_with_counters(context);
}

}  // namespace tilewright::passes
