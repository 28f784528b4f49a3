#pragma once

#include "amdgcn/instruction.h"

namespace tilewright::amdgcn {

/// For each queue, a count of operations. Counts only grow, so nothing is cleared between workgroups.
struct Tickets {
  std::array<uint64_t, kQueues> counts{};

  uint64_t& operator[](Queue queue) { return counts[static_cast<int>(queue)]; }
  uint64_t operator[](Queue queue) const { return counts[static_cast<int>(queue)]; }
  bool operator==(const Tickets&) const = default;
};

/// One wave's wait counters. Memory operations take effect at once, and this tracks which of them the
/// hardware might not have finished.
class Waits {
 public:
  uint64_t issue(Queue queue) { return ++issued_[queue]; }
  /// Issues `load`, whose result is not to be touched until it is waited for.
  void issue(Queue queue, const Instruction& load, const Operand& result);
  /// Until at most `outstanding` operations remain.
  void wait(Queue queue, uint64_t outstanding);
  void drain() { finished_ = issued_; }

  /// Throws KernelError if the use comes before the wait that it needs.
  void check(const RegisterUse& use, Generation generation) const;
  bool idle() const { return finished_ == issued_; }
  const Tickets& issued() const { return issued_; }
  const Tickets& finished() const { return finished_; }

 private:
  struct Load {
    uint64_t ticket = 0;
    Queue queue{};
    const Instruction* instruction = nullptr;
  };

  Tickets issued_;
  Tickets finished_;
  std::array<Load, size_t{2} * (kScalarRegisters + kVectorRegisters)> loads_;
};

/// The instruction that waits until at most `outstanding` of the queue's operations remain.
std::string spell_wait(Queue queue, uint64_t outstanding, Generation generation);

}  // namespace tilewright::amdgcn
