#include <algorithm>
#include <utility>

#include "passes/gathers.h"
#include "passes/passes.h"
#include "passes/shared_loop.h"
#include "passes/statements.h"
#include "passes/teams.h"

namespace tilewright::passes {
namespace {

using ir::Op;
using ir::SyncKind;

constexpr int kWarpsPerGroup = 4;

constexpr int kConsumerBarrier = 1;

bool touches_tensors(const ir::Block& block) {
  return std::ranges::any_of(ir::uses_in(block),
                             [](const ir::Use& use) { return use.buffer->space == ir::Space::Global; });
}

/// Whether nothing outside the cluster can affect the statement, or tell that it ran.
bool is_set_up(const ir::Stmt& stmt) {
  bool plain = stmt.as<ir::Let>() != nullptr || stmt.as<ir::Store>() != nullptr ||
               stmt.as<ir::Sync>() != nullptr || stmt.as<ir::If>() != nullptr ||
               stmt.as<ir::For>() != nullptr;
  ir::for_each_block(stmt,
                     [&](const ir::Block& body) { plain = plain && std::ranges::all_of(body, is_set_up); });
  return plain && !touches_tensors({stmt});
}

ir::Block for_each_tile(ir::Block body, const Context& context) {
  ir::Block out = context.tile_bindings;
  append(out, std::move(body));
  if (context.kernel.starts_early) {
    // Finding the first tile takes divisions, which need not wait.
    ir::Block turn;
    append_if(turn, context.tile_loop ? context.tile_loop->variable == 0 : Expr(true),
              {sync(SyncKind::AwaitTurn)});
    out.insert(std::ranges::find_if_not(out, is_set_up), turn.front());
  }
  if (!context.tile_loop) return out;
  return {{ir::For{context.tile_loop->variable, context.tile_loop->extent, std::move(out)}}};
}

/// The producer's registers and the consumers', if the consumers may need more than an even share.
std::optional<std::pair<int, int>> handover(const ir::Block& consumers, int threads, const Context& context) {
  constexpr int kWorkingRegisters = 48;
  const arch::Target& target = context.target;
  const int group = kWarpsPerGroup * target.lanes;
  if (!target.has(arch::Feature::RegisterHandover) || threads % group != 0) return std::nullopt;
  const int64_t wanted = kWorkingRegisters + register_words(ir::uses_in(consumers));
  const int even = registers_each(threads + group, target);
  if (wanted <= even || even >= target.registers_per_thread) return std::nullopt;
  const int consumer = consumer_registers(threads, target);
  if (consumer == even) return std::nullopt;
  return std::pair(producer_registers(threads), consumer);
}

/// Makes the block barriers among the consumers' statements leave out the producer, and any other set.
void confine_barriers(ir::Block& consumers, const Context& context) {
  const auto barrier = [&](int set, SourceLocation where) {
    return ir::Stmt{
        ir::Sync{SyncKind::BlockBarrier, kConsumerBarrier + set, {}, ir::constant(context.threads)}, where};
  };
  ir::transform(consumers, [&](ir::Stmt&& stmt, ir::Block& out) {
    const auto* marker = stmt.as<ir::Sync>();
    if (marker == nullptr || marker->kind != SyncKind::BlockBarrier || marker->value.defined()) {
      out.push_back(std::move(stmt));
    } else if (context.set.defined()) {
      out.push_back(
          {ir::If{context.set == 0, {barrier(0, stmt.where)}, {barrier(1, stmt.where)}}, stmt.where});
    } else {
      out.push_back(barrier(0, stmt.where));
    }
  });
}

ir::Block warm_up(Context& context) {
  if (!context.kernel.starts_early || context.warm_up.empty()) return {};
  ir::Block first_tile = context.tile_bindings;
  append(first_tile, std::move(context.warm_up));
  if (context.tile_loop) ir::substitute(first_tile, {{context.tile_loop->variable, ir::constant(0)}});
  return {step("warm the cache", std::move(first_tile), context.kernel.where)};
}

void add_producer(ir::Block consumers, ir::Block& out, Context& context) {
  ir::Kernel& kernel = context.kernel;
  const int lanes = context.target.lanes;
  const int threads = context.threads * (context.set.defined() ? 2 : 1);
  const auto registers = handover(consumers, threads, context);
  ir::Block gathers = take_gathers(
      context.producer, ir::hardware_index(Op::ThreadIndex, context.target.max_threads) - (threads + lanes));
  kernel.threads = threads + (registers ? kWarpsPerGroup : (gathers.empty() ? 1 : 1 + kGatherWarps)) * lanes;
  const Expr warp = ir::variable("any_warp", DType::Int32, {0, kernel.threads / lanes - 1});
  // Unless an election shows that one lane runs it, ptxas wraps each TMA instruction in a loop over the
  // lanes.
  const Expr is_producer = warp == threads / lanes && ir::hardware_index(Op::Elected, 2) == 1;
  out.push_back({ir::Let{warp, ir::hardware_index(Op::WarpIndex, kernel.threads / lanes)}});

  ir::Block setup;
  for (size_t map = 0; map < kernel.tensor_maps.size(); ++map)
    setup.push_back(sync(SyncKind::PrefetchMap, static_cast<int64_t>(map)));
  append(setup, std::move(context.barrier_setup));
  setup.push_back(sync(SyncKind::BarrierInitFence));
  // ptxas may spill a lane index that is first used before the registers are handed over.
  const Expr sets_up = ir::hardware_index(Op::ThreadIndex, kernel.threads) == threads;
  append_if(out, sets_up, std::move(setup));
  out.push_back(kernel.cluster > 1 ? sync(SyncKind::ClusterBarrier, 1) : sync(SyncKind::BlockBarrier));

  confine_barriers(consumers, context);
  ir::If roles{warp >= threads / lanes};
  if (registers) {
    kernel.entry_registers = registers_each(kernel.threads, context.target);
    roles.then_body.push_back(sync(SyncKind::ReleaseRegisters, registers->first));
    roles.else_body.push_back(sync(SyncKind::AcquireRegisters, registers->second));
  }
  ir::Block loads = for_each_tile(std::exchange(context.producer, {}), context);
  append(loads, std::move(context.producer_teardown));
  ir::Block producer;
  append_if(producer, is_producer, {step("producer", std::move(loads), kernel.where)});
  if (!gathers.empty()) {
    gathers = for_each_tile(std::move(gathers), context);
    append(gathers, {sync(SyncKind::CopyCommit), sync(SyncKind::CopyWait, 0)});
    producer = {{ir::If{warp > threads / lanes, std::move(gathers), std::move(producer)}}};
  }
  append(roles.then_body, std::move(producer));
  if (context.set.defined())
    roles.else_body.push_back({ir::Let{context.set, warp / (context.threads / lanes)}});
  roles.else_body.push_back(
      {ir::Let{context.warp, context.set.defined() ? warp % (context.threads / lanes) : warp}});
  // The consumers have time for this while they wait for the first stage. The producer has none.
  append_if(roles.else_body, context.set.defined() ? context.set == 0 : Expr(true), warm_up(context));
  append(roles.else_body, std::move(consumers));
  out.push_back({std::move(roles)});
}

/// Unasked, only kernels with barriers and descriptors to set up gain by it.
void decide_early_start(Context& context) {
  const bool wanted = context.options.schedule.dependent_launch.value_or(!context.kernel.tensor_maps.empty());
  context.kernel.starts_early = wanted && context.target.has(arch::Feature::Clusters);
  if (wanted && !context.kernel.starts_early)
    context.remark(context.kernel.where, "dependent_launch is not honoured: this target does not have it");
}

}  // namespace

void assemble_roles(Context& context) {
  ir::Kernel& kernel = context.kernel;
  const int lanes = context.target.lanes;
  decide_early_start(context);
  for (ir::Block* block : {&context.barrier_setup, &context.thread_setup, &context.teardown}) {
    if (kernel.starts_early && touches_tensors(*block))
      block->insert(block->begin(), sync(SyncKind::AwaitTurn));
  }
  ir::Block consumers{{ir::Let{
      kernel.thread_index,
      context.threads % lanes == 0 ? context.thread : ir::hardware_index(Op::ThreadIndex, context.threads)}}};
  append(consumers, for_each_tile(std::move(kernel.body), context));
  append(consumers, std::move(context.teardown));

  ir::Block out{{ir::Let{context.lane, ir::hardware_index(Op::LaneIndex, lanes)}}};
  append(out, std::move(context.thread_setup));
  if (context.producer.empty()) {
    out.push_back(
        {ir::Let{context.warp, ir::hardware_index(Op::WarpIndex, ceil_div(context.threads, lanes))}});
    if (kernel.cluster > 1) {
      context.barrier_setup.push_back(sync(SyncKind::BarrierInitFence));
      append_if(out, context.thread == 0, std::move(context.barrier_setup));
      out.push_back(sync(SyncKind::ClusterBarrier, 1));
    }
    append(out, std::move(consumers));
  } else {
    add_producer(std::move(consumers), out, context);
  }
  kernel.body = std::move(out);
}

}  // namespace tilewright::passes
