#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "sim/code.h"
#include "sim/global_history.h"

// Finds races among the threads of one cluster, and reads of what nothing wrote, with vector clocks.
//
// Each warp has a clock, and so has each thing that asynchronous work completes on. An access is stamped with
// its warp's time. Asynchronous work takes a ticket, which is stamped when the work completes; until then it
// races with everything. An access is ordered before a warp's present if the warp has heard of that time.
namespace tilewright::sim {

struct Block;
struct Cluster;
struct Warp;

/// One bit for each lane.
using Mask = uint64_t;

using Ticket = int64_t;
constexpr Ticket kNoTicket = -1;

/// What someone has heard, which a barrier carries from those who arrive to those who wait.
struct Signal {
  /// For each clock, the latest time.
  std::vector<int64_t> heard;
  /// For each clock, the latest time whose loads and stores an AsyncFence has since followed.
  std::vector<int64_t> fenced;
  /// Its own clock, once work has completed on it.
  int clock = -1;
};

/// At most 16 bytes, which do not cross a multiple of 16.
struct Bytes {
  /// Whose shared memory it is. Null for a tensor's, and then the address is the host's.
  const Block* block;
  const Array* array;
  int64_t address;
  int64_t bytes;
};

/// An access is by the warp's current operation, and is noted before it changes memory. `lanes` is one lane,
/// or all of them for an instruction that they run together. A finding throws KernelError.
class RaceDetector {
 public:
  explicit RaceDetector(const Cluster& cluster);

  /// Whether accesses to the array need noting.
  bool watches(const Array& array) const;

  /// With a ticket, the read is an asynchronous Move's.
  void read(const Warp& warp, Mask lanes, const Bytes& bytes, Ticket ticket = kNoTicket);
  void write(const Warp& warp, Mask lanes, const Bytes& bytes, const void* values);
  void atomic(const Warp& warp, int lane, const Bytes& bytes, const ir::Atomic& statement);

  Ticket start();
  /// An asynchronous Move. Null `values` are zeros.
  void start_copy(const Warp& warp, int lane, const Bytes& bytes, Ticket ticket, const void* values);
  /// These two are for TensorCopy and Mma, which follow ordinary accesses only after an AsyncFence.
  void start_read(const Warp& warp, Mask lanes, const Bytes& bytes, Ticket ticket);
  void start_write(const Warp& warp, int lane, const Bytes& bytes, Ticket ticket);
  /// The work is complete for the thread that started it, or for whoever acquires the signal.
  void finish(Ticket ticket, const Warp& warp);
  void finish(Ticket ticket, Signal& signal);
  /// The warp hears that this work is complete, and all that completed before it on the same signal.
  void observe(const Warp& warp, Ticket ticket);

  /// `owner` is the block that holds the barrier.
  void arrive(const Warp& warp, const Block& owner, Signal& signal);
  /// Passes on only what the warp did before it last published its mbarriers.
  void arrive_relaxed(const Warp& warp, Signal& signal);
  void publish(const Warp& warp);
  void acquire(const Warp& warp, const Signal& signal);
  /// A warp barrier.
  void converge(const Warp& warp);
  void fence(const Warp& warp);

  /// Faults if nothing kept the block alive until other blocks' arrivals on it.
  void check_exit(const Block& block) const;
  /// What the cluster has done to global memory.
  ClusterHistory history() const;

 private:
  struct Stamp {
    /// -1 while the work is in flight.
    int clock = -1;
    int64_t time = 0;
  };

  struct Access {
    const Warp* warp;
    const Operation* operation;
    const Array* array;
    Mask lanes;
    /// The warp's, unless there is a ticket.
    int64_t time;
    Ticket ticket;
    /// Which of the 16.
    uint16_t bytes;
    bool writes;
    bool needs_fence;
    bool atomic;
    /// As in Site.
    bool acquired;
  };

  /// The accesses to 16 bytes that later ones could still race with.
  struct Line {
    std::vector<Access> accesses;
    /// What the latest writes store, even those still in flight.
    std::array<std::byte, 16> values{};
  };

  struct View {
    Signal signal;
    /// The warp's time. Its own entry in `signal` is what all of its lanes have heard.
    int64_t now = 1;
    int64_t published = 0;
  };

  Access access_by(const Warp& warp, Mask lanes, const Bytes& bytes, Ticket ticket) const;
  Line& line_of(const Bytes& bytes);
  Stamp stamp_of(const Access& access) const;
  bool precedes(const Access& earlier, const Access& later) const;
  void add_read(const Access& access, const Bytes& bytes);
  void add_write(const Access& access, const Bytes& bytes, const void* values);
  void separate_atomics(const Access& access, const Line& line, const Bytes& bytes) const;
  void require_written(const Access& access, const Line& line, const Bytes& bytes);
  void require_fenced_loads(const Access& access, const Bytes& bytes);
  void note_first_read(const Access& access, unsigned which, const Bytes& bytes);
  GlobalAccess summarise(const Access& access, int64_t line) const;
  [[noreturn]] void report_race(const Access& earlier, const Access& later, const Bytes& bytes) const;

  const Cluster& cluster_;
  /// By Warp::id, which is also the number of its clock.
  std::vector<View> views_;
  /// By block.
  std::vector<std::vector<Line>> lines_;
  /// By address / 16.
  std::unordered_map<int64_t, Line> global_lines_;
  std::optional<GlobalAccess> blind_read_;
  /// By block, the latest arrival on it by each warp of another block.
  std::vector<std::map<int, Access>> visits_;
  std::vector<Stamp> tickets_;
  /// It ticks for a warp when that acquires from an atomic in global memory.
  int device_clock_ = 0;
  int clocks_ = 0;
  /// What warps had heard when they released to one.
  std::vector<int64_t> released_;
};

}  // namespace tilewright::sim
