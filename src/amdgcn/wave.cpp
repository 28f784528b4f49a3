#include "amdgcn/wave.h"

#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

/// Waves that have ended are not waited for.
void release_if_complete(Workgroup& group) {
  if (group.arrived_waves == 0 || group.arrived_waves < group.running_waves) return;
  group.arrived_waves = 0;
  ++group.barriers_passed;
  group.lds.pass_barrier();
}

}  // namespace

Operand Wave::relative(Operand operand, uint32_t offset, bool written) const {
  const int limit = !operand.is_vector() ? kVcc : operand.index < kFirstAgpr ? vgprs : kFirstAgpr + agprs;
  if (int64_t{offset} + operand.index + operand.count > limit)
    fail<KernelError>("the index {} in M0 reaches past the kernel's registers", offset);
  operand.index += static_cast<int>(offset);
  RegisterUse use = use_of(operand);
  use.written = written;
  waits.check(use, machine.generation);
  return operand;
}

std::byte* Wave::scratch_at(int lane, uint32_t address, int bytes) {
  const size_t size = scratch.size() / machine.lanes;
  if (uint64_t{address} + bytes > size) {
    fail<KernelError>(
        "lane {} accesses {} bytes at scratch address {}, but each lane has {} bytes of scratch", lane, bytes,
        address, size);
  }
  return &scratch[lane * size + address];
}

void Wave::set_mode(uint32_t value) {
  if (field(value, 0, 4) != 0) fail<KernelError>("only rounding to nearest even is modelled");
  if (field(value, 23, 1) != 0) fail<KernelError>("the FP16_OVFL mode is not modelled");
  if (machine.generation != Generation::Gfx12 && field(value, 8, 2) != 3)
    fail<KernelError>("the IEEE and DX10_CLAMP modes must be on, as they are by default");
  mode = value;
}

void Wave::signal_barrier() {
  if (barriers_signalled > group->barriers_passed)
    fail<KernelError>("it signals the barrier again before the other waves have; put s_barrier_wait between");
  ++barriers_signalled;
  ++group->arrived_waves;
  group->lds.arrive(*this);
  release_if_complete(*group);
}

void Wave::await_barrier() {
  if (barriers_awaited < group->barriers_passed) {
    ++barriers_awaited;
    return;
  }
  state = State::Blocked;
  pc = instruction->address;
}

void Wave::end() {
  state = State::Ended;
  waits.drain();
  if (barriers_signalled > group->barriers_passed) --group->arrived_waves;
  --group->running_waves;
  group->lds.arrive(*this);
  release_if_complete(*group);
}

}  // namespace tilewright::amdgcn
