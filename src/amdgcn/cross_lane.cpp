// Instructions that move values between lanes, or between registers that they do not name.
#include "amdgcn/decoder.h"
#include "amdgcn/wave.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

bool is_active(const Wave& wave, int lane) { return field(wave.exec(), lane, 1) != 0; }

/// Each active lane gets `value(lane)`, which sees the registers as they were.
template <class F>
void assign(Wave& wave, const Operand& result, F&& value) {
  Register values = wave.v[result.index];
  for_lanes(wave.exec(), [&](int lane) { values[lane] = value(lane); });
  wave.v[result.index] = values;
}

Action read_lane(Decoder& d) {
  const Operand result = d.destination();
  const Operand from = d.source();
  const Operand lane = d.source();
  return [=](Wave& wave) { wave.write(result, wave.read(from, wave.read(lane) % wave.machine.lanes)); };
}

Action read_first_lane(Decoder& d) {
  const Operand result = d.destination();
  const Operand from = d.source();
  return [=](Wave& wave) { wave.write(result, wave.read(from, std::countr_zero(wave.exec()) % kMostLanes)); };
}

Action write_lane(Decoder& d) {
  const Operand result = d.destination();
  const Operand from = d.source();
  const Operand lane = d.source();
  return [=](Wave& wave) { wave.write(result, wave.read(lane) % wave.machine.lanes, wave.read(from)); };
}

Action count_lanes_below(Decoder& d) {
  const Operand result = d.destination();
  const Operand mask = d.source();
  const Operand start = d.source();
  return [=, first = d.name() == "v_mbcnt_hi_u32_b32" ? 32 : 0](Wave& wave) {
    assign(wave, result, [&](int lane) {
      return std::popcount(wave.read(mask, lane) & field(low_bits(lane), first, 32)) + wave.read(start, lane);
    });
  };
}

/// Each lane picks from its own row of 16, or with permlanex from the neighbouring one.
Action permute_rows(Decoder& d) {
  const Operand result = d.destination();
  const Operand from = d.source();
  const Operand low = d.source();
  const Operand high = d.source();
  const uint32_t options = d.bits("op_sel");
  const bool reads_inactive = field(options, 0, 1) != 0;
  const bool reads_zero = field(options, 1, 1) != 0;
  return [=, other_row = d.name() == "v_permlanex16_b32" ? 16 : 0](Wave& wave) {
    const uint64_t selectors = field(wave.read(low), 0, 32) | wave.read(high) << 32;
    assign(wave, result, [&](int lane) -> uint32_t {
      const int source = ((lane & ~15) ^ other_row) + field(selectors, lane % 16 * 4, 4);
      if (reads_inactive || is_active(wave, source)) return wave.read(from, source);
      return reads_zero ? 0 : wave.read(result, lane);
    });
  };
}

Action exchange_halves(Decoder& d) {
  const Operand result = d.destination();
  const Operand from = d.source();
  return [=](Wave& wave) {
    if (wave.machine.lanes == 64) assign(wave, result, [&](int lane) { return wave.read(from, lane ^ 32); });
  };
}

/// The odd rows of the first register change places with the even rows of the second.
Action swap_rows(Decoder& d) {
  const Operand first = d.destination();
  const Operand second = d.destination();
  d.flag("fi");
  d.flag("bound_ctrl");
  return [=, row = d.name() == "v_permlane16_swap_b32" ? 16 : 32](Wave& wave) {
    if (wave.exec() == 0) return;
    if (wave.exec() != wave.all_lanes()) fail<KernelError>("it is modelled only with every lane active");
    for (int lane = 0; lane < kMostLanes; ++lane) {
      if ((lane & row) == 0) std::swap(wave.v[first.index][lane + row], wave.v[second.index][lane]);
    }
  };
}

Action swap_registers(Decoder& d) {
  const Operand a = d.destination();
  const Operand b = d.destination();
  return [=](Wave& wave) {
    for_lanes(wave.exec(), [&](int lane) {
      uint32_t& x = wave.v[a.index][lane];
      uint32_t& y = wave.v[b.index][lane];
      const uint32_t difference = field(x, a.shift, a.width) ^ field(y, b.shift, a.width);
      x ^= difference << a.shift;
      y ^= difference << b.shift;
    });
  };
}

Action move_relative(Decoder& d) {
  const Operand result = d.destination();
  const Operand from = d.source();
  const bool moves_source = d.name() != "v_movreld_b32";
  const bool moves_result = d.name() != "v_movrels_b32";
  return [=](Wave& wave) {
    if (wave.exec() == 0) return;
    const Operand source = moves_source ? wave.relative(from, wave.s[kM0], false) : from;
    assign(wave, moves_result ? wave.relative(result, wave.s[kM0], true) : result,
           [&](int lane) { return wave.read(source, lane); });
  };
}

/// These go through the LDS unit without touching its memory. An inactive lane supplies 0.
Action permute_through_lds(Decoder& d) {
  const Operand result = d.loads(d.next(), Queue::Lds);
  const Operand address = d.source();
  const Operand from = d.source();
  const int64_t offset = d.number("offset").value_or(0);
  // gfx11 treats each half of a wave of 64 as a wave.
  const int span = d.is(Generation::Gfx11) ? 32 : d.machine().lanes;
  return [=, pulls = d.name() == "ds_bpermute_b32"](Wave& wave) {
    Register values{};
    for_lanes(wave.exec(), [&](int lane) {
      const int other = lane / span * span + (wave.read(address, lane) + offset) / 4 % span;
      if (!pulls) values[other] = wave.read(from, lane);
      if (pulls && is_active(wave, other)) values[lane] = wave.read(from, other);
    });
    assign(wave, result, [&](int lane) { return values[lane]; });
    wave.waits.issue(Queue::Lds, *wave.instruction, result);
  };
}

Action swizzle(Decoder& d) {
  const Operand result = d.loads(d.next(), Queue::Lds);
  const Operand from = d.source();
  const uint32_t pattern = d.immediate();
  d.flag("offset");
  if (pattern >= 0xc000) fail<KernelError>("the executor does not know the rotate and FFT swizzles");
  return [=](Wave& wave) {
    assign(wave, result, [&](int lane) {
      const int in_quad = (lane & ~3) + field(pattern, lane % 4 * 2, 2);
      const int masked =
          ((lane & (32 | field(pattern, 0, 5))) | field(pattern, 5, 5)) ^ field(pattern, 10, 5);
      const int source = pattern >= 0x8000 ? in_quad : masked;
      return is_active(wave, source) ? wave.read(from, source) : 0;
    });
    wave.waits.issue(Queue::Lds, *wave.instruction, result);
  };
}

}  // namespace

Action decode_cross_lane(Decoder& decoder) {
  static const std::map<std::string_view, Action (*)(Decoder&)> kinds = {
      {"v_readlane_b32", read_lane},
      {"v_readfirstlane_b32", read_first_lane},
      {"v_writelane_b32", write_lane},
      {"v_mbcnt_lo_u32_b32", count_lanes_below},
      {"v_mbcnt_hi_u32_b32", count_lanes_below},
      {"v_permlane16_b32", permute_rows},
      {"v_permlanex16_b32", permute_rows},
      {"v_permlane64_b32", exchange_halves},
      {"v_permlane16_swap_b32", swap_rows},
      {"v_permlane32_swap_b32", swap_rows},
      {"v_swap_b32", swap_registers},
      {"v_swap_b16", swap_registers},
      {"v_movrels_b32", move_relative},
      {"v_movreld_b32", move_relative},
      {"v_movrelsd_b32", move_relative},
      {"ds_permute_b32", permute_through_lds},
      {"ds_bpermute_b32", permute_through_lds},
      {"ds_swizzle_b32", swizzle},
  };
  const auto found = kinds.find(decoder.name());
  return found == kinds.end() ? Action{} : found->second(decoder);
}

}  // namespace tilewright::amdgcn
