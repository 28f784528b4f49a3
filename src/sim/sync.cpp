#include "sim/sync.h"

#include "sim/mbarrier.h"
#include "sim/memory.h"
#include "sim/mma.h"
#include "sim/tensor_copy.h"
#include "sim/thread_operations.h"

namespace tilewright::sim {
namespace {

using ir::SyncKind;

const ir::Sync& statement_of(const Warp& warp) { return *warp.operation->stmt->as<ir::Sync>(); }

void require_converged(const Warp& warp, std::string_view barrier) {
  if (warp.active == warp.lanes) return;
  fault(warp, warp.active, "deadlocks: only {} of the warp's {} threads reach this {} barrier",
        std::popcount(warp.active), std::popcount(warp.lanes), barrier);
}

/// As in the hardware, a warp counts in full even if it lacks some lanes.
bool meet(Warp& warp, Meeting& meeting, int64_t threads, bool relaxed = false) {
  RaceDetector* const detector = warp.cluster().detector;
  if (!warp.meeting) {
    if (meeting.arrived != 0 && meeting.expected != threads) {
      fault(warp, warp.active, "expects {} threads at this barrier, but those already there expect {}",
            threads, meeting.expected);
    }
    if (detector != nullptr && relaxed) detector->arrive_relaxed(warp, meeting.arriving);
    if (detector != nullptr && !relaxed) detector->arrive(warp, *warp.block, meeting.arriving);
    warp.meeting = meeting.generation;
    meeting.expected = threads;
    meeting.arrived += warp.cluster().target.lanes;
    if (meeting.arrived == threads) {
      meeting.arrived = 0;
      ++meeting.generation;
      meeting.completed = std::exchange(meeting.arriving, {});
    }
  }
  if (*warp.meeting == meeting.generation) return false;
  if (detector != nullptr) detector->acquire(warp, meeting.completed);
  warp.meeting.reset();
  return true;
}

int64_t block_threads(const Warp& warp) {
  return std::ssize(warp.block->warps) * warp.cluster().target.lanes;
}

bool block_barrier(Warp& warp, const ir::Sync& sync) {
  require_converged(warp, "block");
  const int lanes = warp.cluster().target.lanes;
  const int64_t threads = sync.value.defined()
                              ? require_uniform(warp, warp.operation->a, "a barrier's threads")
                              : block_threads(warp);
  if (threads <= 0 || threads % lanes != 0) {
    fault(warp, warp.active, "expects {} threads at this barrier, which is not a multiple of {}", threads,
          lanes);
  }
  return meet(warp, warp.block->barriers.at(sync.count), threads);
}

bool cluster_barrier(Warp& warp, bool relaxed) {
  require_converged(warp, "cluster");
  return meet(warp, warp.cluster().barrier, block_threads(warp) * warp.cluster().kernel.cluster, relaxed);
}

bool hand_over_registers(Warp& warp, const ir::Sync& sync) {
  require_warpgroup(warp, "a register handover");
  const int64_t gain = sync.count - warp.register_count;
  const bool releasing = sync.kind == SyncKind::ReleaseRegisters;
  if (releasing ? gain > 0 : gain < 0) {
    fault(warp, warp.active, "{} registers to go from {} to {} a thread", releasing ? "releases" : "acquires",
          warp.register_count, sync.count);
  }
  if (gain > warp.block->spare_registers) return false;
  warp.block->spare_registers -= gain;
  warp.register_count = sync.count;
  return true;
}

std::string describe_meeting(const Meeting& meeting, std::string_view name) {
  return fmt::format("{}, which {} of {} threads have reached", name, meeting.arrived, meeting.expected);
}

std::string describe_wait(const Warp& warp) {
  const ir::Sync& sync = statement_of(warp);
  switch (sync.kind) {
    case SyncKind::BlockBarrier:
      return describe_meeting(warp.block->barriers.at(sync.count),
                              fmt::format("block barrier {}", sync.count));
    case SyncKind::ClusterBarrier: return describe_meeting(warp.cluster().barrier, "the cluster barrier");
    case SyncKind::BarrierWait: return describe_phase_wait(warp);
    case SyncKind::AcquireRegisters:
      return fmt::format("{} registers a thread, up from {}, which is more than other warps have released",
                         sync.count, warp.register_count);
    default: return "the rest of the warpgroup to issue the same matrix instructions";
  }
}

std::string describe_state(const Warp& warp) {
  if (warp.exited) return "exited";
  return fmt::format("at {}, waiting for {}", describe(warp.operation->where), describe_wait(warp));
}

}  // namespace

bool sync(Warp& warp) {
  const ir::Sync& sync = statement_of(warp);
  RaceDetector* const detector = warp.cluster().detector;
  switch (sync.kind) {
    case SyncKind::BlockBarrier: return block_barrier(warp, sync);
    case SyncKind::ClusterBarrier: return cluster_barrier(warp, /*relaxed=*/sync.count == 1);
    case SyncKind::MmaWait: return wait_for_mmas(warp, sync.count);
    case SyncKind::BarrierWait: return wait_for_phase(warp);
    case SyncKind::ReleaseRegisters:
    case SyncKind::AcquireRegisters: return hand_over_registers(warp, sync);
    case SyncKind::WarpBarrier:
      sync.value.defined() ? require_named_lanes(warp, warp.operation->a, "a warp barrier")
                           : require_converged(warp, "warp");
      if (detector != nullptr) detector->converge(warp);
      break;
    case SyncKind::CopyCommit: warp.moves.commit(warp.active); break;
    case SyncKind::CopyWait: wait_for_moves(warp, sync.count); break;
    case SyncKind::MmaFence: fence_mmas(warp); break;
    case SyncKind::MmaCommit: commit_mmas(warp); break;
    case SyncKind::StoreCommit: warp.stores.commit(warp.active); break;
    case SyncKind::StoreWait: wait_for_stores(warp, sync.count); break;
    case SyncKind::AsyncFence:
      if (detector != nullptr) detector->fence(warp);
      break;
    case SyncKind::BarrierInit: init_mbarriers(warp, sync.count); break;
    case SyncKind::BarrierArrive: arrive(warp, 0, sync.value.defined()); break;
    case SyncKind::BarrierExpect: arrive(warp, sync.count, /*remote=*/false); break;
    case SyncKind::BarrierAddBytes: expect_bytes(warp, sync.count); break;
    case SyncKind::CopyArrive:
      warp.moves.commit(warp.active);
      wait_for_moves(warp, 0);
      // Asynchronous instructions may read what an mbarrier reports as landed.
      if (detector != nullptr) detector->fence(warp);
      arrive(warp, 0, /*remote=*/false);
      break;
    case SyncKind::BarrierInitFence:
      if (detector != nullptr) detector->publish(warp);
      break;
    case SyncKind::PinRegisters:
    case SyncKind::AwaitTurn:
    case SyncKind::PrefetchLine:
    case SyncKind::PrefetchMap: break;
  }
  return true;
}

void report_deadlock(const Cluster& cluster) {
  const int lanes = cluster.target.lanes;
  std::optional<SourceLocation> first_stuck;
  std::string text = "deadlock: no thread can go on";
  for (const Block& block : cluster.blocks) {
    const int warps = static_cast<int>(block.warps.size());
    for (int first = 0, end = 0; first < warps; first = end) {
      const Warp& warp = block.warps[first];
      const std::string state = describe_state(warp);
      while (end < warps && describe_state(block.warps[end]) == state) ++end;
      text += fmt::format("\n  {}, threads {} to {}: {}", describe(block), first * lanes,
                          std::min(end * lanes, cluster.kernel.threads) - 1, state);
      if (!first_stuck && !warp.exited) first_stuck = warp.operation->where;
    }
  }
  throw KernelError(located(first_stuck.value_or(cluster.kernel.where), text));
}

}  // namespace tilewright::sim
