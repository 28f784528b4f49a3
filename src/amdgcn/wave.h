#pragma once

#include <bit>
#include <map>

#include "amdgcn/global_memory.h"
#include "amdgcn/lds.h"
#include "arch/matrix_unit.h"

namespace tilewright::amdgcn {

/// A NaN in every float format but FNUZ, and an address that nothing has.
constexpr std::byte kPoison{0xff};

/// What the waves of a workgroup share. A CPU thread reuses one for all the workgroups that it runs.
struct Workgroup {
  GlobalMemory global;
  Lds lds;
  /// The host address of the code object's address 0.
  uint64_t image_base = 0;
  std::string chip;
  std::map<const arch::Instruction*, arch::MatrixUnit> matrix_units;
  bool profiling = false;
  int64_t bank_conflict_cycles = 0;
  int64_t read_conflict_cycles = 0;
  std::vector<TracedAccess>* trace = nullptr;

  int running_waves = 0;
  int arrived_waves = 0;
  int64_t barriers_passed = 0;
};

/// What starts afresh with each wave.
struct WaveControl {
  enum class State { Running, Yielded, Blocked, Ended };
  State state = State::Running;
  /// The next instruction's address in the code object.
  uint64_t pc = 0;
  bool scc = false;
  /// The MODE register.
  uint32_t mode = 0;
  /// gfx9's s_set_gpr_idx_on: a bit for each of three sources and the destination, to which M0 is added.
  uint32_t indexed_operands = 0;
  int64_t barriers_signalled = 0;
  int64_t barriers_awaited = 0;
};

struct Wave : WaveControl {
  Machine machine{};
  Workgroup* group = nullptr;
  int index = 0;
  const Instruction* instruction = nullptr;
  std::array<uint32_t, kScalarRegisters> s{};
  /// The kernel has `vgprs` from 0 and `agprs` from kFirstAgpr.
  std::vector<Register> v;
  int vgprs = 0;
  int agprs = 0;
  /// Lane after lane.
  std::vector<std::byte> scratch;
  Waits waits;

  uint64_t pair(int first) const { return s[first] | uint64_t{s[first + 1]} << 32; }
  uint64_t all_lanes() const { return low_bits(machine.lanes); }
  uint64_t exec() const { return pair(kExec) & all_lanes(); }

  /// Up to 64 bits of an operand that is not a vector register.
  uint64_t read(const Operand& operand) const {
    if (operand.kind == Operand::Kind::Scalar)
      return operand.count > 1 ? pair(operand.index) : s[operand.index];
    return operand.kind == Operand::Kind::Scc ? static_cast<uint64_t>(scc) : operand.value;
  }

  uint64_t read(const Operand& operand, int lane) const {
    if (!operand.is_vector()) return read(operand);
    return v[operand.index][lane] | (operand.count > 1 ? uint64_t{v[operand.index + 1][lane]} << 32 : 0);
  }

  void write(const Operand& operand, uint64_t value) {
    if (operand.kind != Operand::Kind::Scalar) return;
    s[operand.index] = value;
    if (operand.count > 1) s[operand.index + 1] = value >> 32;
  }

  void write(const Operand& operand, int lane, uint64_t value) {
    v[operand.index][lane] = value;
    if (operand.count > 1) v[operand.index + 1][lane] = value >> 32;
  }

  /// The registers `offset` further on, checked as those that an instruction names are.
  Operand relative(Operand operand, uint32_t offset, bool written) const;
  /// Throws KernelError for a stray access.
  std::byte* scratch_at(int lane, uint32_t address, int bytes);
  /// Throws KernelError for a rounding or overflow mode that is not modelled.
  void set_mode(uint32_t value);

  void signal_barrier();
  /// If the others have not all signalled, the wave blocks and will run its instruction again.
  void await_barrier();
  void end();
};

template <class F>
void for_lanes(uint64_t lanes, F&& visit) {
  for (; lanes != 0; lanes &= lanes - 1) visit(std::countr_zero(lanes));
}

/// For a trace: `address_of(lane)` in each active lane.
template <class F>
std::vector<int64_t> lane_addresses(const Wave& wave, F&& address_of) {
  std::vector<int64_t> addresses(wave.machine.lanes, -1);
  for_lanes(wave.exec(), [&](int lane) { addresses[lane] = address_of(lane); });
  return addresses;
}

}  // namespace tilewright::amdgcn
