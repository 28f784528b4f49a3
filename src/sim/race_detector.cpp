#include "sim/race_detector.h"

#include <algorithm>
#include <cstring>

#include "sim/machine.h"
#include "sim/memory_limit.h"

namespace tilewright::sim {
namespace {

using Times = std::vector<int64_t>;

int64_t time_on(const Times& times, int clock) {
  return clock >= 0 && clock < std::ssize(times) ? times[clock] : 0;
}

void advance(Times& times, int clock, int64_t time) {
  if (clock >= std::ssize(times)) times.resize(clock + 1);
  times[clock] = std::max(times[clock], time);
}

void merge(Times& into, const Times& from) {
  into.resize(std::max(into.size(), from.size()));
  for (size_t clock = 0; clock < from.size(); ++clock) into[clock] = std::max(into[clock], from[clock]);
}

void merge(Signal& into, const Signal& from) {
  merge(into.heard, from.heard);
  merge(into.fenced, from.fenced);
}

/// Names the first of `which` among the 16 bytes around the access.
std::string element_of(const Bytes& bytes, unsigned which, const Warp& accessor) {
  const std::string element =
      describe(accessor.cluster(), *bytes.array, bytes.address / 16 * 16 + std::countr_zero(which));
  return bytes.block == nullptr || bytes.block == accessor.block
             ? element
             : fmt::format("{} of {}", element, describe(*bytes.block));
}

Mask first_of(Mask lanes) { return lane_bit(std::countr_zero(lanes)); }

}  // namespace

RaceDetector::RaceDetector(const Cluster& cluster)
    : cluster_(cluster),
      views_(cluster.blocks.size() * cluster.blocks[0].warps.size()),
      lines_(cluster.blocks.size(), std::vector<Line>(ceil_div(cluster.kernel.shared_bytes, 128) * 8)),
      visits_(cluster.blocks.size()),
      device_clock_(static_cast<int>(views_.size())),
      clocks_(device_clock_ + 1) {}

bool RaceDetector::watches(const Array& array) const {
  if (array.space != ir::Space::Global) return array.space == ir::Space::Shared;
  return cluster_.history->may_change(array) || cluster_.launch.values[array.buffer->parameter].written;
}

RaceDetector::Access RaceDetector::access_by(const Warp& warp, Mask lanes, const Bytes& bytes,
                                             Ticket ticket) const {
  return {.warp = &warp,
          .operation = warp.operation,
          .array = bytes.array,
          .lanes = lanes,
          .time = views_[warp.id].now,
          .ticket = ticket,
          .bytes = static_cast<uint16_t>(((1U << bytes.bytes) - 1) << bytes.address % 16),
          .writes = false,
          .needs_fence = false,
          .atomic = false,
          .acquired = time_on(views_[warp.id].signal.heard, device_clock_) > 0};
}

RaceDetector::Line& RaceDetector::line_of(const Bytes& bytes) {
  if (bytes.block != nullptr) return lines_[bytes.block->rank][bytes.address / 16];
  // With its node in the map and one access.
  constexpr int64_t kLineBytes = sizeof(Line) + sizeof(Access) + 4 * sizeof(void*);
  constexpr size_t kLinesBetweenChecks = 4096;
  const auto [place, is_new] = global_lines_.try_emplace(bytes.address / 16);
  if (is_new && global_lines_.size() % kLinesBetweenChecks == 0) {
    check_memory(std::ssize(global_lines_) * kLineBytes, cluster_.kernel.where,
                 "checking one block's accesses to tensors");
  }
  return place->second;
}

RaceDetector::Stamp RaceDetector::stamp_of(const Access& access) const {
  return access.ticket == kNoTicket ? Stamp{access.warp->id, access.time} : tickets_[access.ticket];
}

bool RaceDetector::precedes(const Access& earlier, const Access& later) const {
  // A block that only pads its cluster repeats its neighbour's reads, and discards what it computes.
  if (earlier.array->space == ir::Space::Global && earlier.warp->block != later.warp->block &&
      earlier.writes != later.writes)
    return true;
  const Stamp stamp = stamp_of(earlier);
  if (stamp.clock < 0) return false;
  if (stamp.clock == later.warp->id && earlier.lanes == later.lanes) return true;
  return stamp.time <= time_on(views_[later.warp->id].signal.heard, stamp.clock);
}

void RaceDetector::report_race(const Access& earlier, const Access& later, const Bytes& bytes) const {
  const Mask others = earlier.warp == later.warp ? earlier.lanes & ~later.lanes : earlier.lanes;
  const char* const kind = earlier.writes ? "write" : "read";
  const bool unfinished = earlier.ticket != kNoTicket && stamp_of(earlier).clock != earlier.warp->id;
  fault(*later.warp, later.lanes, "{} {}, in a race with the {}{} of {} by {} at {}; {}",
        verb_for(later.writes, later.atomic), element_of(bytes, earlier.bytes & later.bytes, *later.warp),
        earlier.atomic ? "atomic " : (earlier.ticket == kNoTicket ? "" : "asynchronous "), kind,
        earlier.array->buffer->name, describe(*earlier.warp, first_of(others != 0 ? others : earlier.lanes)),
        describe(earlier.operation->where),
        unfinished ? "no wait for it comes first" : "no barrier lies between them");
}

void RaceDetector::separate_atomics(const Access& access, const Line& line, const Bytes& bytes) const {
  for (const Access& earlier : line.accesses) {
    if (earlier.atomic != access.atomic && (earlier.writes || access.writes) &&
        (earlier.bytes & access.bytes) != 0 && !precedes(earlier, access))
      report_race(earlier, access, bytes);
  }
}

void RaceDetector::note_first_read(const Access& access, unsigned which, const Bytes& bytes) {
  if (blind_read_ || access.acquired) return;
  const unsigned unwritten = cluster_.history->unwritten(*bytes.array, bytes.address / 16 * 16, which);
  if (unwritten == 0) return;
  blind_read_ = summarise(access, bytes.address / 16);
  blind_read_->bytes = unwritten;
}

// Several plain writes to a byte are on record only if they store the same value, so any one of them will do.
void RaceDetector::require_written(const Access& access, const Line& line, const Bytes& bytes) {
  const bool is_shared = bytes.block != nullptr;
  const auto is_leftover = [&](const Access& write) { return is_shared && write.array != access.array; };
  const Times& fenced = views_[access.warp->id].signal.fenced;
  unsigned missing = access.bytes;
  for (const Access& write : line.accesses) {
    if (!write.writes || is_leftover(write) || !(write.atomic || precedes(write, access))) continue;
    const Stamp stamp = stamp_of(write);
    if (is_shared && access.needs_fence && write.needs_fence && stamp.time > time_on(fenced, stamp.clock))
      continue;
    missing &= ~write.bytes;
  }
  if (missing == 0) return;

  const std::string_view verb = verb_for(access.writes, access.atomic);
  for (const Access& write : line.accesses) {
    if (!write.writes || (write.bytes & missing) == 0) continue;
    if (!precedes(write, access)) report_race(write, access, bytes);
    const std::string element = element_of(bytes, write.bytes & missing, *access.warp);
    if (is_leftover(write)) {
      fault(*access.warp, access.lanes, "{} {}, which is uninitialised: it holds what {} wrote to {}", verb,
            element, describe(write.operation->where), write.array->buffer->name);
    }
    fault(*access.warp, access.lanes,
          "starts an asynchronous read of {} with no AsyncFence since {} wrote it at {}", element,
          describe(*write.warp, write.lanes), describe(write.operation->where));
  }
  if (!is_shared) return note_first_read(access, missing, bytes);
  fault(*access.warp, access.lanes, "{} {}, which is uninitialised{}", verb,
        element_of(bytes, missing, *access.warp), since_allocation(bytes.array->buffer->where));
}

// A barrier does not wait for the loads before it, and TMA's writes take another path, which can pass them.
void RaceDetector::require_fenced_loads(const Access& access, const Bytes& bytes) {
  const Times& fenced = views_[access.warp->id].signal.fenced;
  for (const Access& load : line_of(bytes).accesses) {
    if (load.writes || load.ticket != kNoTicket || (load.bytes & access.bytes) == 0) continue;
    if (load.time <= time_on(fenced, load.warp->id) || !precedes(load, access)) continue;
    fault(*access.warp, access.lanes,
          "starts an asynchronous write of {} with no AsyncFence since {} read it at {}",
          element_of(bytes, load.bytes & access.bytes, *access.warp), describe(*load.warp, load.lanes),
          describe(load.operation->where));
  }
}

void RaceDetector::add_read(const Access& access, const Bytes& bytes) {
  if (access.bytes == 0) return;
  if (bytes.block == nullptr && !cluster_.history->may_change(*bytes.array))
    return note_first_read(access, access.bytes, bytes);
  Line& line = line_of(bytes);
  separate_atomics(access, line, bytes);
  require_written(access, line, bytes);
  std::vector<Access>& accesses = line.accesses;
  // A write that races with a read which precedes this one races with this one too.
  std::erase_if(accesses, [&](const Access& earlier) {
    return !earlier.writes && earlier.atomic == access.atomic && (earlier.bytes & ~access.bytes) == 0 &&
           (earlier.ticket != kNoTicket || access.ticket == kNoTicket) && precedes(earlier, access);
  });
  const auto twin = std::ranges::find_if(accesses, [&](const Access& earlier) {
    return !earlier.writes && earlier.bytes == access.bytes && earlier.operation == access.operation &&
           earlier.ticket == access.ticket && (access.ticket != kNoTicket || earlier.warp == access.warp);
  });
  if (twin == accesses.end()) {
    accesses.push_back(access);
  } else if (access.ticket == kNoTicket) {
    twin->lanes |= access.lanes;
    twin->time = access.time;
  }
}

void RaceDetector::add_write(const Access& access, const Bytes& bytes, const void* values) {
  if (access.bytes == 0) return;
  Line& line = line_of(bytes);
  separate_atomics(access, line, bytes);
  const int64_t first = bytes.address % 16;
  unsigned unchanged = 0;
  for (int64_t i = 0; values != nullptr && i < bytes.bytes; ++i) {
    const std::byte value = static_cast<const std::byte*>(values)[i];
    if (std::exchange(line.values[first + i], value) == value) unchanged |= 1U << (first + i);
  }
  // Threads that hold replicas of an element all store it, in any order.
  unsigned replicated = 0;
  for (const Access& earlier : line.accesses) {
    if (earlier.writes && earlier.needs_fence && earlier.array == access.array &&
        earlier.warp->block == access.warp->block && !precedes(earlier, access)) {
      replicated |= earlier.bytes & unchanged;
    }
  }
  for (Access& earlier : line.accesses) {
    const unsigned replaced = earlier.bytes & access.bytes & ~replicated;
    if (replaced != 0 && !precedes(earlier, access)) report_race(earlier, access, bytes);
    const bool repeats = earlier.writes && earlier.lanes == access.lanes && earlier.warp == access.warp;
    earlier.bytes &= ~(repeats && precedes(earlier, access) ? access.bytes : replaced);
  }
  std::erase_if(line.accesses, [](const Access& earlier) { return earlier.bytes == 0; });
  line.accesses.push_back(access);
}

void RaceDetector::read(const Warp& warp, Mask lanes, const Bytes& bytes, Ticket ticket) {
  add_read(access_by(warp, lanes, bytes, ticket), bytes);
}

void RaceDetector::write(const Warp& warp, Mask lanes, const Bytes& bytes, const void* values) {
  Access access = access_by(warp, lanes, bytes, kNoTicket);
  access.writes = access.needs_fence = true;
  add_write(access, bytes, values);
}

void RaceDetector::atomic(const Warp& warp, int lane, const Bytes& bytes, const ir::Atomic& statement) {
  using enum ir::MemoryOrder;
  View& view = views_[warp.id];
  const bool orders_blocks = bytes.block == nullptr && statement.order != Relaxed;
  if (orders_blocks && statement.order != Release) advance(view.signal.heard, device_clock_, 1);
  Access access = access_by(warp, lane_bit(lane), bytes, kNoTicket);
  if (orders_blocks && statement.order != Acquire) {
    merge(released_, view.signal.heard);
    advance(released_, warp.id, view.now++);
  }
  access.atomic = true;
  if (statement.kind == ir::AtomicKind::Load) return add_read(access, bytes);
  access.writes = true;
  Line& line = line_of(bytes);
  separate_atomics(access, line, bytes);
  const bool overwrites = statement.kind == ir::AtomicKind::Store ||
                          (statement.kind == ir::AtomicKind::Exchange && !statement.previous.buffer);
  if (!overwrites) require_written(access, line, bytes);
  access.needs_fence = true;
  // It replaces no plain access, which another thread's atomic could still race with.
  const auto twin = std::ranges::find_if(line.accesses, [&](const Access& earlier) {
    return earlier.operation == access.operation && earlier.warp == &warp && earlier.bytes == access.bytes;
  });
  if (twin == line.accesses.end()) return line.accesses.push_back(access);
  twin->lanes |= access.lanes;
  twin->time = access.time;
}

GlobalAccess RaceDetector::summarise(const Access& access, int64_t line) const {
  const Stamp stamp = stamp_of(access);
  const bool released = stamp.clock >= 0 && stamp.time <= time_on(released_, stamp.clock);
  return {{access.operation, access.array, access.warp->block->number, access.writes, access.atomic,
           access.acquired, released},
          access.warp->thread(std::countr_zero(access.lanes)),
          access.bytes,
          line * 16};
}

ClusterHistory RaceDetector::history() const {
  ClusterHistory result{.blind_read = blind_read_};
  for (const auto& [number, line] : global_lines_) {
    for (const Access& access : line.accesses) result.accesses.push_back(summarise(access, number));
  }
  return result;
}

Ticket RaceDetector::start() {
  tickets_.emplace_back();
  return std::ssize(tickets_) - 1;
}

void RaceDetector::start_copy(const Warp& warp, int lane, const Bytes& bytes, Ticket ticket,
                              const void* values) {
  constexpr std::array<std::byte, 16> kZeros{};
  Access access = access_by(warp, lane_bit(lane), bytes, ticket);
  access.writes = access.needs_fence = true;
  add_write(access, bytes, values != nullptr ? values : kZeros.data());
}

void RaceDetector::start_read(const Warp& warp, Mask lanes, const Bytes& bytes, Ticket ticket) {
  Access access = access_by(warp, lanes, bytes, ticket);
  access.needs_fence = true;
  add_read(access, bytes);
}

void RaceDetector::start_write(const Warp& warp, int lane, const Bytes& bytes, Ticket ticket) {
  Access access = access_by(warp, lane_bit(lane), bytes, ticket);
  access.writes = true;
  if (bytes.block != nullptr) require_fenced_loads(access, bytes);
  add_write(access, bytes, nullptr);
}

void RaceDetector::finish(Ticket ticket, const Warp& warp) {
  tickets_[ticket] = {warp.id, views_[warp.id].now};
}

void RaceDetector::finish(Ticket ticket, Signal& signal) {
  if (signal.clock < 0) signal.clock = clocks_++;
  tickets_[ticket] = {signal.clock, time_on(signal.heard, signal.clock) + 1};
  advance(signal.heard, signal.clock, tickets_[ticket].time);
}

void RaceDetector::observe(const Warp& warp, Ticket ticket) {
  advance(views_[warp.id].signal.heard, tickets_[ticket].clock, tickets_[ticket].time);
}

void RaceDetector::arrive(const Warp& warp, const Block& owner, Signal& signal) {
  View& view = views_[warp.id];
  if (&owner != warp.block) {
    visits_[owner.rank].insert_or_assign(warp.id, access_by(warp, warp.active, {}, kNoTicket));
  }
  merge(signal, view.signal);
  advance(signal.heard, warp.id, view.now++);
}

void RaceDetector::arrive_relaxed(const Warp& warp, Signal& signal) {
  advance(signal.heard, warp.id, views_[warp.id].published);
}

void RaceDetector::publish(const Warp& warp) { views_[warp.id].published = views_[warp.id].now++; }

void RaceDetector::acquire(const Warp& warp, const Signal& signal) { merge(views_[warp.id].signal, signal); }

void RaceDetector::converge(const Warp& warp) {
  View& view = views_[warp.id];
  advance(view.signal.heard, warp.id, view.now++);
}

void RaceDetector::fence(const Warp& warp) {
  View& view = views_[warp.id];
  merge(view.signal.fenced, view.signal.heard);
  advance(view.signal.fenced, warp.id, view.now++);
}

void RaceDetector::check_exit(const Block& block) const {
  for (const auto& entry : visits_[block.rank]) {
    const Access& visit = entry.second;
    const auto has_heard = [&](const Warp& warp) {
      return visit.time <= time_on(views_[warp.id].signal.heard, visit.warp->id);
    };
    if (std::ranges::any_of(block.warps, has_heard)) continue;
    fail_at<KernelError>(
        visit.operation->where,
        "{} arrives on an mbarrier of {}, which may have exited: nothing makes it wait for this",
        describe(*visit.warp, visit.lanes), describe(block));
  }
}

}  // namespace tilewright::sim
