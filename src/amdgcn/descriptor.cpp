#include "amdgcn/descriptor.h"

#include <cstring>

#include "amdgcn/addressing.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

/// HIP's default, for a kernel whose calls have no known depth.
constexpr int kDynamicStackBytes = 1024;
/// Firmware that preloads arguments skips the code that would load them.
constexpr int kPreloadPrologueBytes = 256;

void poison(void* data, size_t bytes) { std::fill_n(static_cast<std::byte*>(data), bytes, kPoison); }

void set_user_registers(const Start& start, Wave& wave) {
  const Descriptor& descriptor = start.descriptor;
  int next = 0;
  const auto give = [&](int property, const auto& value) {
    if (field(descriptor.properties, property, 1) == 0) return;
    std::memcpy(&wave.s[next], &value, sizeof value);
    next += sizeof value / 4;
  };
  const auto address = [](const void* pointer) { return reinterpret_cast<uint64_t>(pointer); };
  give(0, kScratchDescriptor);
  give(1, address(start.packet));
  give(2, /*the queue*/ uint64_t{0});
  give(3, address(start.arguments.data()));
  give(4, /*the dispatch's number*/ uint64_t{0});
  give(5, /*flat scratch*/ uint64_t{0});
  give(6, descriptor.scratch_bytes);
  if (descriptor.preloaded() == 0) return;
  if (next + descriptor.preloaded() > 32)
    fail<KernelError>("the kernel descriptor preloads {} words, more than fit", descriptor.preloaded());
  std::memcpy(&wave.s[next], &start.arguments[4 * descriptor.first_preloaded()], 4 * descriptor.preloaded());
  wave.pc += kPreloadPrologueBytes;
}

void set_system_registers(const Start& start, const std::array<int64_t, 3>& workgroup, Wave& wave) {
  if (wave.machine.generation == Generation::Gfx12) {
    wave.s[kTtmp + 7] = workgroup[1] | workgroup[2] << 16;
    wave.s[kTtmp + 8] = wave.index << 25;
    wave.s[kTtmp + 9] = workgroup[0];
    return;
  }
  const uint32_t resources = start.descriptor.resources2;
  uint32_t next = field(resources, 1, 5);
  for (int axis = 0; axis < 3; ++axis) {
    if (field(resources, 7 + axis, 1) != 0) wave.s[next++] = workgroup[axis];
  }
  // The workgroup's info is not modelled, and stays poison.
  next += field(resources, 10, 1);
  // Only gfx90a is told its wave's offset into scratch.
  if (field(resources, 0, 1) != 0 && wave.machine.target->name == "gfx90a") wave.s[next] = 0;
}

/// All three coordinates are packed into v0.
void set_lanes(const Start& start, Wave& wave) {
  const std::array<int, 3>& block = start.block;
  const int first = wave.index * wave.machine.lanes;
  const int lanes = std::min(wave.machine.lanes, block[0] * block[1] * block[2] - first);
  const uint32_t given = low_bits(10 * (field(start.descriptor.resources2, 11, 2) + 1));
  for (int lane = 0; lane < lanes; ++lane) {
    const int thread = first + lane;
    wave.v[0][lane] =
        (thread % block[0] | thread / block[0] % block[1] << 10 | thread / block[0] / block[1] << 20) & given;
  }
  wave.write(Decoder::scalar(kExec, 2), low_bits(lanes));
}

uint32_t initial_mode(const Descriptor& descriptor) {
  const uint32_t bits = descriptor.resources1;
  return field(bits, 12, 8) | field(bits, 21, 1) << 8 | field(bits, 23, 1) << 9 | field(bits, 26, 1) << 23;
}

}  // namespace

void allocate_wave(const Start& start, Wave& wave) {
  const Descriptor& descriptor = start.descriptor;
  const bool gfx9 = wave.machine.generation == Generation::Gfx9;
  const int registers = (field(descriptor.resources1, 0, 6) + 1) * (gfx9 || wave.machine.lanes == 32 ? 8 : 4);
  wave.vgprs = std::min<int>(registers, gfx9 ? 4 * (field(descriptor.resources3, 0, 6) + 1) : kFirstAgpr);
  wave.agprs = gfx9 ? std::min(registers - wave.vgprs, kVectorRegisters - kFirstAgpr) : 0;
  wave.v.resize(wave.agprs > 0 ? kFirstAgpr + wave.agprs : wave.vgprs);
  const size_t scratch = descriptor.scratch_bytes + (descriptor.has_dynamic_stack() ? kDynamicStackBytes : 0);
  wave.scratch.resize(round_up(scratch, 4) * wave.machine.lanes);
}

void start_wave(const Start& start, const std::array<int64_t, 3>& workgroup, Wave& wave) {
  static_cast<WaveControl&>(wave) = {.pc = start.descriptor_address + start.descriptor.entry_offset};
  wave.set_mode(initial_mode(start.descriptor));
  poison(wave.s.data(), sizeof wave.s);
  poison(wave.v.data(), wave.vgprs * sizeof(Register));
  if (wave.agprs > 0) poison(&wave.v[kFirstAgpr], wave.agprs * sizeof(Register));
  poison(wave.scratch.data(), wave.scratch.size());
  set_user_registers(start, wave);
  set_system_registers(start, workgroup, wave);
  set_lanes(start, wave);
}

}  // namespace tilewright::amdgcn
