#pragma once

#include <set>
#include <vector>

#include "sim/code.h"
#include "sim/race_detector.h"

namespace tilewright::sim {

struct Job;

/// Finds reads of registers that their thread has not written.
class RegisterChecker {
 public:
  explicit RegisterChecker(const Job& job);

  /// Forgets every write, for the next cluster.
  void reset();

  /// By those lanes in the warp's current operation, at that byte of their frames. A finding throws
  /// KernelError.
  void read(const Warp& warp, Mask lanes, const Array& array, int64_t address, int64_t bytes) const;
  void write(const Warp& warp, Mask lanes, int64_t address, int64_t bytes);

 private:
  int64_t frame_bytes_;
  /// For each byte of each warp's frame, the lanes that have written it.
  std::vector<Mask> written_;
  /// The compiler passes a whole fragment through shared memory even if the program wants only a part, or is
  /// about to write it. These are the lines at which it does, with the fragments.
  std::set<std::pair<int, const ir::BufferNode*>> exchanged_;
};

}  // namespace tilewright::sim
