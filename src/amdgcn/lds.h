#pragma once

#include <cstddef>

#include "amdgcn/waits.h"

namespace tilewright::amdgcn {

/// A workgroup's shared memory. It remembers each word's last write, so that a read can be refused while the
/// hardware might not have finished that write.
class Lds {
 public:
  Lds(int64_t bytes, int waves);

  void start_workgroup();
  /// These throw KernelError for a stray access. A write counts as the wave's latest operation of `queue`.
  std::byte* read(const Wave& wave, int lane, uint32_t address, int bytes);
  std::byte* write(const Wave& wave, int lane, uint32_t address, int bytes, Queue queue);

  /// The wave signals the barrier, or ends.
  void arrive(const Wave& wave);
  void pass_barrier();

 private:
  struct Write {
    uint64_t ticket = 0;
    const Instruction* instruction = nullptr;
    Queue queue{};
    uint8_t wave = 0;
    uint8_t byte_mask = 0;
  };
  struct Progress {
    Tickets issued;
    Tickets finished;
  };

  void check_bounds(int lane, uint32_t address, int bytes) const;
  void check_finished(const Wave& reader, const Write& write, uint32_t address) const;

  std::vector<std::byte> memory_;
  std::vector<Write> writes_;
  /// Of each wave, when it reached the coming barrier and the last one.
  std::vector<Progress> arriving_;
  std::vector<Progress> at_barrier_;
  bool unfinished_at_barrier_ = false;
};

}  // namespace tilewright::amdgcn
