// Branches, waits, barriers and the mode register.
#include "amdgcn/decoder.h"
#include "amdgcn/wave.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

/// These change only timing, priority or caches, of which the executor has none.
constexpr std::string_view kHints =
    "s_nop v_nop s_clause s_delay_alu s_wait_alu s_waitcnt_depctr s_setprio s_inst_prefetch "
    "s_set_inst_prefetch_distance s_icache_inv s_dcache_inv s_dcache_inv_vol s_dcache_wb s_gl1_inv "
    "buffer_inv "
    "buffer_wbl2 buffer_invl2 buffer_wbinvl1 buffer_wbinvl1_vol buffer_gl0_inv buffer_gl1_inv global_wb "
    // Stores take effect at once and in order, and nothing that the other counters count is modelled.
    "s_waitcnt_vscnt s_wait_storecnt s_wait_samplecnt s_wait_bvhcnt s_wait_expcnt s_waitcnt_expcnt";

constexpr uint32_t kModeRegister = 1;

Action decode_branch(Decoder& d) {
  static const std::map<std::string_view, bool (*)(const Wave&)> conditions = {
      {"s_branch", [](const Wave&) { return true; }},
      {"s_cbranch_scc0", [](const Wave& wave) { return !wave.scc; }},
      {"s_cbranch_scc1", [](const Wave& wave) { return wave.scc; }},
      {"s_cbranch_vccz", [](const Wave& wave) { return (wave.pair(kVcc) & wave.all_lanes()) == 0; }},
      {"s_cbranch_vccnz", [](const Wave& wave) { return (wave.pair(kVcc) & wave.all_lanes()) != 0; }},
      {"s_cbranch_execz", [](const Wave& wave) { return wave.exec() == 0; }},
      {"s_cbranch_execnz", [](const Wave& wave) { return wave.exec() != 0; }},
  };
  const auto found = conditions.find(d.name());
  if (found == conditions.end()) return {};
  if (d.name().starts_with("s_cbranch_vcc")) d.reads(d.lane_mask(kVcc));
  d.skip_rest();
  return [taken = found->second, distance = 4 * sign_extend(d.immediate(), 16)](Wave& wave) {
    if (taken(wave)) wave.pc += distance;
  };
}

Action decode_jump(Decoder& d) {
  if (!one_of(d.name(), "s_getpc_b64 s_setpc_b64 s_swappc_b64")) return {};
  const Operand link = d.name() == "s_setpc_b64" ? Operand{} : d.destination();
  const bool jumps = d.name() != "s_getpc_b64";
  const Operand target = jumps ? d.source() : Operand{};
  return [=](Wave& wave) {
    const uint64_t next = wave.pc;
    if (jumps) wave.pc = wave.read(target) - wave.group->image_base;
    wave.write(link, wave.group->image_base + next);
  };
}

Action wait_for(std::vector<std::pair<Queue, uint64_t>> limits) {
  return [limits = std::move(limits)](Wave& wave) {
    for (const auto& [queue, outstanding] : limits) wave.waits.wait(queue, outstanding);
  };
}

Action decode_wait(Decoder& d) {
  const std::string_view name = d.name();
  const uint32_t bits = d.immediate();
  const uint32_t low = field(bits, 0, 6);
  const uint32_t high = field(bits, 8, 6);
  if (name == "s_waitcnt") {
    const bool gfx9 = d.is(Generation::Gfx9);
    const uint32_t vmcnt = gfx9 ? field(bits, 0, 4) | field(bits, 14, 2) << 4 : field(bits, 10, 6);
    const uint32_t lgkmcnt = gfx9 ? field(bits, 8, 4) : field(bits, 4, 6);
    return wait_for({{Queue::VectorMemory, vmcnt}, {Queue::Lds, lgkmcnt}, {Queue::Scalar, lgkmcnt}});
  }
  if (name == "s_wait_loadcnt") return wait_for({{Queue::VectorMemory, low}});
  if (name == "s_wait_dscnt" || name == "s_wait_storecnt_dscnt") return wait_for({{Queue::Lds, low}});
  if (name == "s_wait_loadcnt_dscnt") return wait_for({{Queue::VectorMemory, high}, {Queue::Lds, low}});
  if (name == "s_wait_kmcnt") return wait_for({{Queue::Scalar, low}});
  if (name == "s_wait_idle") return [](Wave& wave) { wave.waits.drain(); };
  return {};
}

Action decode_barrier(Decoder& d) {
  if (d.name() == "s_barrier") {
    return [](Wave& wave) {
      if (wave.barriers_signalled == wave.barriers_awaited) wave.signal_barrier();
      wave.await_barrier();
    };
  }
  if (!one_of(d.name(), "s_barrier_signal s_barrier_wait")) return {};
  if (sign_extend(d.next().value, 16) != -1)
    fail<KernelError>("only the workgroup's barrier, -1, is modelled");
  if (d.name() == "s_barrier_signal") return [](Wave& wave) { wave.signal_barrier(); };
  return [](Wave& wave) { wave.await_barrier(); };
}

Action set_mode_field(int first, int count, const Operand& value) {
  return [=, mask = low_bits(count) << first](Wave& wave) {
    wave.set_mode((wave.mode & ~mask) | (wave.read(value) << first & mask));
  };
}

Action decode_mode(Decoder& d) {
  if (d.name() == "s_round_mode") return set_mode_field(0, 4, d.next());
  if (d.name() == "s_denorm_mode") return set_mode_field(4, 4, d.next());
  if (!one_of(d.name(), "s_setreg_b32 s_setreg_imm32_b32 s_getreg_b32")) return {};
  if (field(d.immediate(), 0, 6) != kModeRegister)
    fail<KernelError>("of the hardware registers, only MODE is modelled");
  const int first = field(d.immediate(), 6, 5);
  const int count = field(d.immediate(), 11, 5) + 1;
  if (d.name() == "s_getreg_b32") {
    const Operand result = d.destination();
    d.skip_rest();
    return [=](Wave& wave) { wave.write(result, field(wave.mode, first, count)); };
  }
  // hwreg(...) has commas of its own.
  d.skip(d.remaining() - 1);
  return set_mode_field(first, count, d.source());
}

Action decode_indexing(Decoder& d) {
  if (d.name() == "s_set_gpr_idx_off") return [](Wave& wave) { wave.indexed_operands = 0; };
  if (d.name() != "s_set_gpr_idx_on") return {};
  const Operand index = d.source();
  d.skip_rest();
  return [index, operands = field(d.immediate(), 8, 4)](Wave& wave) {
    wave.indexed_operands = operands;
    wave.s[kM0] = (wave.s[kM0] & ~0xf0ffU) | operands << 12 | field(wave.read(index), 0, 8);
  };
}

/// Those whose operands, if any, are all in `immediate()`.
Action decode_plain(Decoder& d) {
  const std::string_view name = d.name();
  if (one_of(name, kHints) || d.instruction().text == "s_sendmsg sendmsg(MSG_DEALLOC_VGPRS)")
    return [](Wave&) {};
  if (name == "global_inv") return [](Wave& wave) { wave.waits.issue(Queue::VectorMemory); };
  if (name == "s_endpgm") return [](Wave& wave) { wave.end(); };
  if (name == "s_sleep") return [](Wave& wave) { wave.state = Wave::State::Yielded; };
  if (name == "s_trap") return [](Wave&) { fail<KernelError>("the kernel traps"); };
  return decode_wait(d);
}

}  // namespace

Action decode_control(Decoder& decoder) {
  if (Action action = decode_plain(decoder)) {
    decoder.skip_rest();
    return action;
  }
  for (const auto kind : {decode_branch, decode_jump, decode_barrier, decode_mode, decode_indexing}) {
    if (Action action = kind(decoder)) return action;
  }
  return {};
}

}  // namespace tilewright::amdgcn
