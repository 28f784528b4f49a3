#include "sim/race_detector.h"

#include <algorithm>
#include <cstring>

#include "sim/machine.h"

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
std::string element_of(const SharedBytes& bytes, unsigned which, const Warp& accessor) {
  const std::string element = describe(*bytes.array, bytes.address / 16 * 16 + std::countr_zero(which));
  return bytes.block == accessor.block ? element : fmt::format("{} of {}", element, describe(*bytes.block));
}

Mask first_of(Mask lanes) { return lane_bit(std::countr_zero(lanes)); }

}  // namespace

RaceDetector::RaceDetector(const Cluster& cluster)
    : views_(cluster.blocks.size() * cluster.blocks[0].warps.size()),
      lines_(cluster.blocks.size(), std::vector<Line>(ceil_div(cluster.kernel.shared_bytes, 128) * 8)),
      visits_(cluster.blocks.size()),
      clocks_(static_cast<int>(views_.size())) {}

RaceDetector::Access RaceDetector::access_by(const Warp& warp, Mask lanes, const SharedBytes& bytes,
                                             Ticket ticket) const {
  return {.warp = &warp,
          .operation = warp.operation,
          .array = bytes.array,
          .lanes = lanes,
          .time = views_[warp.id].now,
          .ticket = ticket,
          .bytes = static_cast<uint16_t>(((1U << bytes.bytes) - 1) << bytes.address % 16),
          .writes = false,
          .needs_fence = false};
}

RaceDetector::Line& RaceDetector::line_of(const SharedBytes& bytes) {
  return lines_[bytes.block->rank][bytes.address / 16];
}

RaceDetector::Stamp RaceDetector::stamp_of(const Access& access) const {
  return access.ticket == kNoTicket ? Stamp{access.warp->id, access.time} : tickets_[access.ticket];
}

bool RaceDetector::precedes(const Access& earlier, const Access& later) const {
  const Stamp stamp = stamp_of(earlier);
  if (stamp.clock < 0) return false;
  if (stamp.clock == later.warp->id && earlier.lanes == later.lanes) return true;
  return stamp.time <= time_on(views_[later.warp->id].signal.heard, stamp.clock);
}

void RaceDetector::report_race(const Access& earlier, const Access& later, const SharedBytes& bytes) const {
  const Mask others = earlier.warp == later.warp ? earlier.lanes & ~later.lanes : earlier.lanes;
  const char* const kind = earlier.writes ? "write" : "read";
  const bool unfinished = earlier.ticket != kNoTicket && stamp_of(earlier).clock != earlier.warp->id;
  fault(*later.warp, later.lanes, "{} {}, in a race with the {}{} of {} by {} at {}; {}",
        later.writes ? "writes" : "reads", element_of(bytes, earlier.bytes & later.bytes, *later.warp),
        earlier.ticket == kNoTicket ? "" : "asynchronous ", kind, earlier.array->buffer->name,
        describe(*earlier.warp, first_of(others != 0 ? others : earlier.lanes)),
        describe(earlier.operation->where),
        unfinished ? "no wait for it comes first" : "no barrier lies between them");
}

// Several writes to a byte are on record only if they store the same value, so any one of them will do.
void RaceDetector::require_written(const Access& access, const SharedBytes& bytes) {
  const std::vector<Access>& accesses = line_of(bytes).accesses;
  const Times& fenced = views_[access.warp->id].signal.fenced;
  unsigned missing = access.bytes;
  for (const Access& write : accesses) {
    if (!write.writes || write.array != access.array || !precedes(write, access)) continue;
    const Stamp stamp = stamp_of(write);
    if (access.needs_fence && write.needs_fence && stamp.time > time_on(fenced, stamp.clock)) continue;
    missing &= ~write.bytes;
  }
  if (missing == 0) return;

  for (const Access& write : accesses) {
    if (!write.writes || (write.bytes & missing) == 0) continue;
    if (!precedes(write, access)) report_race(write, access, bytes);
    const std::string element = element_of(bytes, write.bytes & missing, *access.warp);
    if (write.array != access.array) {
      fault(*access.warp, access.lanes, "reads {}, which is uninitialised: it holds what {} wrote to {}",
            element, describe(write.operation->where), write.array->buffer->name);
    }
    fault(*access.warp, access.lanes,
          "starts an asynchronous read of {} with no AsyncFence since {} wrote it at {}", element,
          describe(*write.warp, write.lanes), describe(write.operation->where));
  }
  fault(*access.warp, access.lanes, "reads {}, which is uninitialised",
        element_of(bytes, missing, *access.warp));
}

void RaceDetector::add_read(const Access& access, const SharedBytes& bytes) {
  if (access.bytes == 0) return;
  require_written(access, bytes);
  std::vector<Access>& accesses = line_of(bytes).accesses;
  // A write that races with a read which precedes this one races with this one too.
  std::erase_if(accesses, [&](const Access& earlier) {
    return !earlier.writes && (earlier.bytes & ~access.bytes) == 0 && precedes(earlier, access);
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

void RaceDetector::add_write(const Access& access, const SharedBytes& bytes, const void* values) {
  Line& line = line_of(bytes);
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
        !precedes(earlier, access)) {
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

void RaceDetector::read(const Warp& warp, Mask lanes, const SharedBytes& bytes) {
  add_read(access_by(warp, lanes, bytes, kNoTicket), bytes);
}

void RaceDetector::write(const Warp& warp, Mask lanes, const SharedBytes& bytes, const void* values) {
  Access access = access_by(warp, lanes, bytes, kNoTicket);
  access.writes = access.needs_fence = true;
  add_write(access, bytes, values);
}

Ticket RaceDetector::start() {
  tickets_.emplace_back();
  return std::ssize(tickets_) - 1;
}

void RaceDetector::start_copy(const Warp& warp, int lane, const SharedBytes& bytes, Ticket ticket,
                              const void* values) {
  constexpr std::array<std::byte, 16> kZeros{};
  Access access = access_by(warp, lane_bit(lane), bytes, ticket);
  access.writes = access.needs_fence = true;
  add_write(access, bytes, values != nullptr ? values : kZeros.data());
}

void RaceDetector::start_read(const Warp& warp, Mask lanes, const SharedBytes& bytes, Ticket ticket) {
  Access access = access_by(warp, lanes, bytes, ticket);
  access.needs_fence = true;
  add_read(access, bytes);
}

void RaceDetector::start_write(const Warp& warp, int lane, const SharedBytes& bytes, Ticket ticket) {
  Access access = access_by(warp, lane_bit(lane), bytes, ticket);
  access.writes = true;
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
