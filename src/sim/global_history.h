#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <unordered_map>
#include <vector>

#include "sim/code.h"

// Finds races between the clusters of a launch, and reads of outputs that nothing has written.
//
// No barrier orders two clusters, so it is enough to know who touched each element. A cluster hands in what
// it touched when it ends. They are compared in the order of their numbers, so a report does not depend on
// which CPU thread was first.
namespace tilewright::sim {

struct Job;

/// One instruction as one cluster ran it.
struct Site {
  const Operation* operation = nullptr;
  const Array* array = nullptr;
  /// In the order of the grid.
  int64_t block = 0;
  bool writes = false;
  bool atomic = false;
  /// An acquire comes before it, or a release after it. A released access is taken to precede an acquired
  /// one.
  bool acquired = false;
  bool released = false;

  bool operator==(const Site&) const = default;
};

struct GlobalAccess {
  Site site;
  int thread = 0;
  /// Of the 16 bytes at `address`, a host address.
  uint16_t bytes = 0;
  int64_t address = 0;
};

struct ClusterHistory {
  std::vector<GlobalAccess> accesses;
  /// The first read of an output that neither this cluster nor an earlier launch had written.
  std::optional<GlobalAccess> blind_read;
};

/// Any thread may call it. A finding throws KernelError.
class GlobalHistory {
 public:
  explicit GlobalHistory(const Job& job);

  /// Whether the launch may write any of the tensor. If not, no access to it can race.
  bool may_change(const Array& tensor) const;
  /// Which of the 16 bytes at `address` belong to an output, and were not written before this launch.
  unsigned unwritten(const Array& tensor, int64_t address, unsigned bytes) const;
  /// For accesses through a tensor map.
  const Array& tensor(int parameter) const { return tensors_[parameter]; }

  void add(int64_t cluster, ClusterHistory history);
  /// Reports a read of an unwritten output, which no race explained, and records what the launch wrote.
  void finish();

 private:
  static constexpr int64_t kPageElements = 4096;

  /// One access to each of some elements: four bytes for each, whatever the number of blocks.
  struct Page {
    std::vector<Site> sites;
    /// 0, or (1 + an index in `sites`) * 1024 + the thread.
    std::vector<uint32_t> marks = std::vector<uint32_t>(kPageElements);
  };
  using Pages = std::unordered_map<int64_t, Page>;

  template <class F>
  void for_elements(const GlobalAccess& access, F&& visit) const;
  void compare(const GlobalAccess& access, const Pages& pages) const;
  void record(const GlobalAccess& access);
  void note_written(const Value& output) const;
  std::string describe_thread(int64_t block, int thread) const;

  const Job& job_;
  /// By parameter.
  std::vector<Array> tensors_;
  std::vector<bool> changing_;
  /// Of the narrowest access.
  int element_bytes_ = 16;

  std::mutex mutex_;
  /// Clusters that ended before an earlier one did.
  std::map<int64_t, ClusterHistory> waiting_;
  int64_t next_ = 0;
  Pages reads_;
  Pages writes_;
  std::optional<GlobalAccess> blind_read_;
};

}  // namespace tilewright::sim
