#pragma once

#include <bit>
#include <deque>
#include <map>
#include <utility>

#include "sim/code.h"
#include "sim/element_names.h"
#include "sim/race_detector.h"
#include "support/diagnostics.h"

// The state of one cluster of blocks as it runs.
namespace tilewright::sim {

constexpr int kMostLanes = 64;
constexpr int kNamedBarriers = 16;
constexpr int kMostMapAxes = 5;
constexpr int kWarpsInGroup = 4;
/// Fills memory that holds nothing yet. As a float it is a NaN.
constexpr int kPoison = 0xff;

constexpr Mask first_lanes(int count) { return count >= kMostLanes ? ~Mask{0} : (Mask{1} << count) - 1; }
constexpr Mask lane_bit(int lane) { return Mask{1} << lane; }

template <class F>
void for_lanes(Mask lanes, F&& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

/// Where the hardware keeps the shared byte that would be at `address`, given a swizzle of 0, 32, 64 or 128
/// bytes: the number of its 128-byte line is XORed into the number of its 16-byte chunk.
constexpr int64_t swizzled(int64_t address, int swizzle_bytes) {
  return swizzle_bytes == 0 ? address : address ^ (address >> 3 & (swizzle_bytes - 16));
}

/// Work that each thread of a warp has started, in the groups that its commits make.
template <class Work>
class ThreadGroups {
 public:
  void add(int lane, const Work& work) { pending_.push_back({work, lane, commits_[lane]}); }
  void commit(Mask lanes) {
    for_lanes(lanes, [&](int lane) { ++commits_[lane]; });
  }
  /// Passes all but those lanes' latest `spared` groups to `finish`, oldest first.
  template <class F>
  void wait(Mask lanes, int64_t spared, F&& finish) {
    size_t kept = 0;
    for (const Entry& entry : pending_) {
      if ((lanes & lane_bit(entry.lane)) != 0 && entry.group + spared < commits_[entry.lane]) {
        finish(entry.work);
      } else {
        pending_[kept++] = entry;
      }
    }
    pending_.resize(kept);
  }
  const Work* oldest() const { return pending_.empty() ? nullptr : &pending_.front().work; }

 private:
  struct Entry {
    Work work;
    int lane;
    int64_t group;
  };
  std::vector<Entry> pending_;
  std::array<int64_t, kMostLanes> commits_{};
};

struct PendingMove {
  /// Null for zeros.
  const std::byte* source;
  std::byte* target;
  int bytes;
  Ticket ticket;
};

struct PendingBox {
  const Operation* operation;
  const Warp* warp;
  int lane;
  std::array<int64_t, kMostMapAxes> coordinates;
  int64_t address;
  Ticket ticket;
};

/// An asynchronous Mma. Its operands are byte offsets in shared memory or in each thread's frame.
struct PendingMma {
  const Operation* operation;
  int64_t a;
  int64_t b;
  int64_t d;
  bool accumulate;
  Ticket ticket;
};

/// The warps of a warpgroup issue the same sequence of Mmas, and each runs once for all of them.
struct Warpgroup {
  /// The sequence from number `forgotten` on.
  std::deque<PendingMma> mmas;
  int64_t forgotten = 0;
  int64_t finished = 0;
  Signal signal;

  const PendingMma& mma(int64_t number) const { return mmas[number - forgotten]; }
};

/// One warp's place in its warpgroup's sequence.
struct MmaProgress {
  int64_t issued = 0;
  int64_t retired = 0;
  /// `issued` at each commit that no wait has passed.
  std::deque<int64_t> commits;
  /// For each byte of a frame, the latest access since the last MmaFence. Empty if there has been none.
  std::vector<const Operation*> unfenced;
  bool fenced = false;
};

/// A barrier that whole warps wait at.
struct Meeting {
  int64_t expected = 0;
  int64_t arrived = 0;
  int64_t generation = 0;
  Signal arriving;
  Signal completed;
};

struct MBarrier {
  int64_t count = 0;
  /// What the current phase still lacks. `bytes` is negative if more have landed than were expected.
  int64_t arrivals = 0;
  int64_t bytes = 0;
  int64_t phase = 0;
  std::vector<PendingBox> loads;
  Signal arriving;
  Signal completed;
};

struct Cluster;
class RegisterChecker;

struct Warp {
  Block* block = nullptr;
  /// In its block, and in its cluster.
  int index = 0;
  int id = 0;
  /// The lanes that exist.
  Mask lanes = 0;
  Mask active = 0;
  uint64_t* registers = nullptr;
  /// Lane 0's frame; the others follow it, and then the next warp's.
  std::byte* frames = nullptr;
  /// The operation that is running, or that it is blocked at.
  const Operation* operation = nullptr;
  bool exited = false;
  /// The generation of the Meeting that it has arrived at.
  std::optional<int64_t> meeting;
  int64_t register_count = 0;
  ThreadGroups<PendingMove> moves;
  ThreadGroups<PendingBox> stores;
  MmaProgress mmas;

  int64_t read(Register r, int lane) const { return static_cast<int64_t>(registers[r.at + lane * r.step]); }
  int first_active() const { return std::countr_zero(active); }
  /// The active lanes where `condition` holds.
  Mask where(Register condition) const;
  Cluster& cluster() const;
  /// In its block.
  int thread(int lane) const;
};

struct Block {
  Cluster* cluster = nullptr;
  int rank = 0;
  /// In the order of the grid, and along each of its axes.
  int64_t number = 0;
  std::array<int64_t, 3> position{};
  std::byte* shared = nullptr;
  std::vector<Warp> warps;
  std::vector<Warpgroup> warpgroups;
  std::array<Meeting, kNamedBarriers> barriers;
  /// By address.
  std::map<int64_t, MBarrier> mbarriers;
  /// Released and not yet acquired, counted as one thread of each warp sees them.
  int64_t spare_registers = 0;
  int running_warps = 0;
  /// What its warps' atomics have released.
  Signal released;
};

/// What every cluster of a launch runs.
struct Job {
  const ir::Function& function;
  const ir::Kernel& kernel;
  const arch::Target& target;
  const Launch& launch;
  const Code& code;
  /// Null unless the launch is checked.
  GlobalHistory* history = nullptr;

  std::array<int64_t, 3> position_of(int64_t block) const {
    const std::array<int64_t, 3>& grid = launch.grid;
    return {block % grid[0], block / grid[0] % grid[1], block / grid[0] / grid[1]};
  }
};

struct Counters {
  /// For each operation, how many times a warp has run it.
  std::vector<int64_t> runs;
  int64_t bank_conflict_cycles = 0;
  int64_t read_conflict_cycles = 0;
};

struct Cluster : Job {
  std::vector<Block> blocks;
  Meeting barrier;
  /// Each is null unless the launch asks for it.
  Counters* counters = nullptr;
  RaceDetector* detector = nullptr;
  RegisterChecker* registers = nullptr;
  /// Room for a matrix instruction's dense operands.
  std::vector<std::byte> matrices;
};

inline Cluster& Warp::cluster() const { return *block->cluster; }
inline int Warp::thread(int lane) const { return index * cluster().target.lanes + lane; }

/// "block (1, 0, 0)".
std::string describe(const Block& block);
/// "thread 37 of block (1, 0, 0)", or a range of threads.
std::string describe(const Warp& warp, Mask lanes);
/// "kernel.py:12".
std::string describe(SourceLocation where);
/// " since its allocation at kernel.py:12", or nothing.
std::string since_allocation(SourceLocation where);
/// "reads", "atomically updates" and so on.
std::string_view verb_for(bool writes, bool atomic);

/// Throws KernelError for what those lanes of the warp are doing now. The message goes on from their names.
template <class... Args>
[[noreturn]] void fault(const Warp& warp, Mask lanes, fmt::format_string<Args...> format, Args&&... args) {
  fail_at<KernelError>(warp.operation->where, "{} {}", describe(warp, lanes),
                       fmt::format(format, std::forward<Args>(args)...));
}

/// Faults unless every lane of a whole warp is active.
void require_full_warp(const Warp& warp, std::string_view what);
/// The warp's group. Faults unless the block has all of its threads and the whole warp is active.
Warpgroup& require_warpgroup(const Warp& warp, std::string_view what);
/// Faults unless `value` is the same in every active lane.
int64_t require_uniform(const Warp& warp, Register value, std::string_view what);
/// The block of that rank in the warp's cluster. Faults if there is none or it has exited.
Block& require_block(const Warp& warp, int lane, int64_t rank);

}  // namespace tilewright::sim
