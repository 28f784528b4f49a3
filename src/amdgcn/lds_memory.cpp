// ds_ instructions that touch LDS.
#include "amdgcn/transfer.h"
#include "arch/bank_conflicts.h"
#include "numeric/packed.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

using Pointers = std::array<std::byte*, kMostLanes>;

/// One access by each lane. The two-address forms make two.
struct Part {
  uint32_t offset = 0;
  Operand data;
};

void locate(Wave& wave, const Operand& base, uint32_t offset, int bytes, Access access, Pointers& places) {
  Workgroup& group = *wave.group;
  std::array<int64_t, kMostLanes> addresses{};
  for_lanes(wave.exec(), [&](int lane) {
    const uint32_t address = wave.v[base.index][lane] + offset;
    addresses[lane] = address;
    places[lane] = access == Access::Read ? group.lds.read(wave, lane, address, bytes)
                                          : group.lds.write(wave, lane, address, bytes, Queue::Lds);
  });
  if (group.trace != nullptr) {
    group.trace->push_back({wave.instruction->name, wave.index, {}, lane_addresses(wave, [&](int lane) {
                              return addresses[lane];
                            })});
  }
  if (!group.profiling) return;
  // Twelve bytes are served as sixteen are.
  const int64_t cycles = arch::bank_conflict_cycles(*wave.machine.target, access, addresses, wave.exec(),
                                                    std::bit_ceil<uint32_t>(bytes));
  group.bank_conflict_cycles += cycles;
  if (access == Access::Read) group.read_conflict_cycles += cycles;
}

uint32_t take_offset(Decoder& d, std::string_view name = "offset") { return d.number(name).value_or(0); }

/// A two-address form's offsets count elements, or 64 of them. Returns that factor, or 0 for another form.
int strip_two_addresses(std::string_view& name) {
  if (strip_prefix(name, "2st64") || strip_prefix(name, "_2addr_stride64")) return 64;
  return strip_prefix(name, "2") || strip_prefix(name, "_2addr") ? 1 : 0;
}

Action decode_read(Decoder& d, const Transfer& transfer, int stride) {
  const Operand result = d.loads(transfer.narrow(d.next(), Access::Read), Queue::Lds);
  const Operand base = d.source();
  std::vector<Part> parts;
  if (stride == 0) parts.push_back({take_offset(d), result});
  for (int i = 0, words = transfer.bytes / 4; stride != 0 && i < 2; ++i)
    parts.push_back({take_offset(d, i == 0 ? "offset0" : "offset1") * stride * transfer.bytes,
                     slice(result, i * words, words)});
  return [=](Wave& wave) {
    // The result may overwrite the address.
    std::array<Pointers, 2> places;
    for (size_t i = 0; i < parts.size(); ++i)
      locate(wave, base, parts[i].offset, transfer.bytes, Access::Read, places[i]);
    for (size_t i = 0; i < parts.size(); ++i)
      for_lanes(wave.exec(), [&](int lane) { transfer.load(wave, parts[i].data, lane, places[i][lane]); });
    wave.waits.issue(Queue::Lds, *wave.instruction, result);
  };
}

Action decode_write(Decoder& d, const Transfer& transfer, int stride) {
  const Operand base = d.source();
  std::vector<Part> parts;
  if (stride == 0) parts.push_back({take_offset(d), d.reads(transfer.narrow(d.next(), Access::Write))});
  for (int i = 0; stride != 0 && i < 2; ++i)
    parts.push_back({take_offset(d, i == 0 ? "offset0" : "offset1") * stride * transfer.bytes, d.source()});
  return [=](Wave& wave) {
    wave.waits.issue(Queue::Lds);
    for (const Part& part : parts) {
      Pointers places;
      locate(wave, base, part.offset, transfer.bytes, Access::Write, places);
      for_lanes(wave.exec(),
                [&](int lane) { Transfer::store(wave, part.data, lane, places[lane], transfer.bytes); });
    }
  };
}

/// What 16 lanes read makes a matrix of 16 columns, row after row, and each lane gets a column.
Action decode_transposing_read(Decoder& d, int bits) {
  const Operand result = d.loads(d.next(), Queue::Lds);
  const Operand base = d.source();
  return [=, offset = take_offset(d), rows = 64 / bits](Wave& wave) {
    wave.waits.issue(Queue::Lds, *wave.instruction, result);
    if (wave.exec() == 0) return;
    if (wave.exec() != wave.all_lanes())
      fail<KernelError>("a transposing read needs every lane to be active");
    Pointers places;
    locate(wave, base, offset, 8, Access::Read, places);
    for_lanes(wave.exec(), [&](int lane) {
      uint64_t column = 0;
      for (int row = 0; row < rows; ++row) {
        const int element = 16 * row + lane % 16;
        column |= numeric::load_packed(places[lane / 16 * 16 + element / rows], element % rows, bits)
                  << row * bits;
      }
      wave.write(result, lane, column);
    });
  };
}

Action decode_atomic(Decoder& d, std::string name) {
  const size_t infix = name.find("_rtn");
  const bool returns = infix != std::string::npos;
  if (returns) name.erase(infix, 4);
  const std::optional<Atomic> parsed = parse_atomic(name);
  if (!parsed) return {};
  const Operand result = returns ? d.loads(d.next(), Queue::Lds) : Operand{};
  const Operand base = d.source();
  Operand value = d.source();
  Operand expected = parsed->compares ? d.source() : Operand{};
  if (name.starts_with("cmpst_")) std::swap(value, expected);
  return [=, atomic = *parsed, offset = take_offset(d)](Wave& wave) {
    wave.waits.issue(Queue::Lds, *wave.instruction, result);
    Pointers places;
    locate(wave, base, offset, atomic.bytes, Access::Write, places);
    for_lanes(wave.exec(), [&](int lane) {
      const uint64_t old = atomic.apply(places[lane], wave.read(value, lane), wave.read(expected, lane));
      if (returns) wave.write(result, lane, old);
    });
  };
}

}  // namespace

Action decode_lds(Decoder& decoder) {
  std::string_view name = decoder.name();
  if (!strip_prefix(name, "ds_")) return {};
  if (Action atomic = decode_atomic(decoder, std::string(name))) return atomic;
  if (strip_prefix(name, "read_b64_tr_b"))
    return decode_transposing_read(decoder, parse_integer(name).value_or(16));
  const bool reads = strip_prefix(name, "read") || strip_prefix(name, "load");
  if (!reads && !strip_prefix(name, "write") && !strip_prefix(name, "store")) return {};
  const int stride = strip_two_addresses(name);
  const auto transfer = parse_transfer(name);
  return transfer ? (reads ? decode_read : decode_write)(decoder, *transfer, stride) : Action{};
}

}  // namespace tilewright::amdgcn
