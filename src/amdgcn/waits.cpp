#include "amdgcn/waits.h"

#include <algorithm>

#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

std::string register_name(int index) {
  if (index < kScalarRegisters) return fmt::format("s{}", index);
  index -= kScalarRegisters;
  return index < kFirstAgpr ? fmt::format("v{}", index) : fmt::format("a{}", index - kFirstAgpr);
}

}  // namespace

RegisterUse use_of(const Operand& operand) {
  const int first = 2 * (operand.index + (operand.is_vector() ? kScalarRegisters : 0));
  if (operand.width < 32 && operand.count == 1) return {first + operand.shift / 16, 1};
  return {first, 2 * operand.count};
}

void Waits::issue(Queue queue, const Instruction& load, const Operand& result) {
  const RegisterUse use = use_of(result);
  std::fill_n(loads_.begin() + use.first, use.count, Load{issue(queue), queue, &load});
}

void Waits::wait(Queue queue, uint64_t outstanding) {
  // Scalar loads return in any order, so only an empty counter says that a given one has.
  if (queue == Queue::Scalar && outstanding > 0) return;
  if (issued_[queue] - finished_[queue] > outstanding) finished_[queue] = issued_[queue] - outstanding;
}

void Waits::check(const RegisterUse& use, Generation generation) const {
  for (int half = use.first; half < use.first + use.count; ++half) {
    const Load& load = loads_[half];
    if (load.ticket <= finished_[load.queue]) continue;
    const bool in_order = load.queue != Queue::Scalar;
    if (in_order && use.queue == load.queue) continue;
    fail<KernelError>("it {} {} while {} may still be loading it; put `{}` between them",
                      use.written ? "overwrites" : "reads", register_name(half / 2),
                      describe(*load.instruction),
                      spell_wait(load.queue, in_order ? issued_[load.queue] - load.ticket : 0, generation));
  }
}

std::string spell_wait(Queue queue, uint64_t outstanding, Generation generation) {
  constexpr std::array<const char*, kQueues> kSplitCounters = {"loadcnt", "dscnt", "kmcnt"};
  if (generation == Generation::Gfx12)
    return fmt::format("s_wait_{} {}", kSplitCounters.at(static_cast<int>(queue)), outstanding);
  return fmt::format("s_waitcnt {}({})", queue == Queue::VectorMemory ? "vmcnt" : "lgkmcnt", outstanding);
}

}  // namespace tilewright::amdgcn
