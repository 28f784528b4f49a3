#include "amdgcn/lds.h"

#include <algorithm>

#include "amdgcn/wave.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

/// Calls `visit(word, mask of its bytes)` for each word that an access touches.
template <class F>
void for_words(uint32_t address, int bytes, F&& visit) {
  uint32_t word = address / 4;
  for (uint64_t mask = low_bits(bytes) << address % 4; mask != 0; mask >>= 4)
    visit(word++, field(mask, 0, 4));
}

}  // namespace

Lds::Lds(int64_t bytes, int waves)
    : memory_(bytes), writes_(ceil_div(bytes, 4)), arriving_(waves), at_barrier_(waves) {}

void Lds::start_workgroup() {
  std::ranges::fill(memory_, kPoison);
  pass_barrier();
}

std::byte* Lds::read(const Wave& wave, int lane, uint32_t address, int bytes) {
  check_bounds(lane, address, bytes);
  constexpr Queue kDirect = Queue::VectorMemory;
  if (unfinished_at_barrier_ || wave.waits.issued()[kDirect] != wave.waits.finished()[kDirect]) {
    for_words(address, bytes, [&](uint32_t word, uint32_t mask) {
      if ((writes_[word].byte_mask & mask) != 0) check_finished(wave, writes_[word], 4 * word);
    });
  }
  return &memory_[address];
}

std::byte* Lds::write(const Wave& wave, int lane, uint32_t address, int bytes, Queue queue) {
  check_bounds(lane, address, bytes);
  Write write{wave.waits.issued()[queue], wave.instruction, queue, static_cast<uint8_t>(wave.index)};
  for_words(address, bytes, [&](uint32_t word, uint32_t mask) {
    write.byte_mask = mask;
    writes_[word] = write;
  });
  return &memory_[address];
}

void Lds::arrive(const Wave& wave) { arriving_[wave.index] = {wave.waits.issued(), wave.waits.finished()}; }

void Lds::pass_barrier() {
  at_barrier_ = arriving_;
  unfinished_at_barrier_ =
      std::ranges::any_of(at_barrier_, [](const Progress& wave) { return wave.issued != wave.finished; });
}

void Lds::check_bounds(int lane, uint32_t address, int bytes) const {
  if (uint64_t{address} + bytes <= memory_.size()) return;
  fail<KernelError>("lane {} accesses {} bytes at LDS address {}, but the workgroup has {} bytes of LDS",
                    lane, bytes, address, memory_.size());
}

void Lds::check_finished(const Wave& reader, const Write& write, uint32_t address) const {
  const Generation generation = reader.machine.generation;
  if (write.wave == reader.index) {
    // A wave's own LDS instructions keep their order, but its loads into LDS do not.
    if (write.queue == Queue::Lds || write.ticket <= reader.waits.finished()[write.queue]) return;
    fail<KernelError>("it reads LDS address {} while {} may still be loading it; put `{}` between them",
                      address, describe(*write.instruction),
                      spell_wait(write.queue, reader.waits.issued()[write.queue] - write.ticket, generation));
  }
  const Progress& writer = at_barrier_[write.wave];
  if (write.ticket <= writer.finished[write.queue] || write.ticket > writer.issued[write.queue]) return;
  fail<KernelError>(
      "it reads LDS address {}, which wave {} may still be writing with {}; put `{}` before the barrier",
      address, write.wave, describe(*write.instruction),
      spell_wait(write.queue, writer.issued[write.queue] - write.ticket, generation));
}

}  // namespace tilewright::amdgcn
