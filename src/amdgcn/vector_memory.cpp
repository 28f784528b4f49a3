// global_, flat_, scratch_ and buffer_ instructions.
#include <cstring>

#include "amdgcn/addressing.h"

namespace tilewright::amdgcn {
namespace {

using Space = Addressing::Space;
using LaneBytes = std::array<std::byte, 16>;

/// What is out of a buffer's range reads as zero.
const std::byte* padded(const Place& place, int bytes, LaneBytes& padding) {
  if (place.bytes == bytes) return place.data;
  padding = {};
  std::copy_n(place.data, place.bytes, padding.begin());
  return padding.data();
}

/// After gfx9, global stores have a counter of their own.
void count_store(Wave& wave, Queue queue) {
  if (wave.machine.generation == Generation::Gfx9 || queue == Queue::Lds) wave.waits.issue(queue);
}

/// The trace's new entry, if there is a trace.
TracedAccess* trace(const Wave& wave, const Places& places) {
  if (wave.group->trace == nullptr) return nullptr;
  const auto address_of = [&](int lane) {
    return places[lane].bytes > 0 ? reinterpret_cast<intptr_t>(places[lane].data) : -1;
  };
  wave.group->trace->push_back({wave.instruction->name, wave.index, lane_addresses(wave, address_of)});
  return &wave.group->trace->back();
}

/// The lanes land side by side from the address in M0.
Action decode_load_to_lds(Decoder& d, Addressing addressing, const Transfer& transfer) {
  addressing.vector = d.source();
  addressing.decode_rest(d);
  d.reads(Decoder::scalar(kM0, 1));
  return [=](Wave& wave) {
    Places places;
    addressing.locate(wave, transfer.bytes, Access::Read, places);
    wave.waits.issue(Queue::VectorMemory);
    const int size = std::max(transfer.bytes, 4);
    const uint32_t base = field(wave.s[kM0], 0, 18) + addressing.offset;
    const auto address_of = [&](int lane) { return base + lane * std::bit_ceil<uint32_t>(size); };
    if (TracedAccess* entry = trace(wave, places)) entry->lds = lane_addresses(wave, address_of);
    for_lanes(wave.exec(), [&](int lane) {
      LaneBytes bytes{};
      std::copy_n(places[lane].data, places[lane].bytes, bytes.begin());
      std::memcpy(wave.group->lds.write(wave, lane, address_of(lane), size, Queue::VectorMemory),
                  bytes.data(), size);
    });
  };
}

Action decode_load(Decoder& d, Addressing addressing, const Transfer& transfer) {
  const Operand data = d.loads(transfer.narrow(d.next(), Access::Read), Queue::VectorMemory);
  addressing.vector = d.source();
  addressing.decode_rest(d);
  return [=](Wave& wave) {
    Places places;
    addressing.locate(wave, transfer.bytes, Access::Read, places);
    wave.waits.issue(addressing.queue(wave), *wave.instruction, data);
    trace(wave, places);
    LaneBytes padding;
    for_lanes(wave.exec(), [&](int lane) {
      transfer.load(wave, data, lane, padded(places[lane], transfer.bytes, padding));
    });
  };
}

/// A buffer instruction names its data first, and the others their address.
Operand take_address_and_data(Decoder& d, Addressing& addressing) {
  Operand data = d.next();
  addressing.vector = d.next();
  if (addressing.space != Space::Buffer) std::swap(data, addressing.vector);
  d.reads(addressing.vector);
  addressing.decode_rest(d);
  return data;
}

Action decode_store(Decoder& d, Addressing addressing, const Transfer& transfer) {
  const Operand data = d.reads(transfer.narrow(take_address_and_data(d, addressing), Access::Write));
  return [=](Wave& wave) {
    count_store(wave, addressing.queue(wave));
    Places places;
    addressing.locate(wave, transfer.bytes, Access::Write, places);
    trace(wave, places);
    for_lanes(wave.exec(),
              [&](int lane) { Transfer::store(wave, data, lane, places[lane].data, places[lane].bytes); });
  };
}

Action decode_atomic(Decoder& d, Addressing addressing, const Atomic& atomic) {
  const bool returns = d.flag("glc") || d.flag("sc0") || d.text("th").value_or("").ends_with("RETURN");
  const int words = atomic.bytes / 4;
  addressing.may_overhang = atomic.compares && words == 1 && addressing.space == Space::Global;
  Operand result = returns && addressing.space != Space::Buffer ? d.next() : Operand{};
  const Operand data = d.reads(take_address_and_data(d, addressing));
  if (returns && addressing.space == Space::Buffer) result = slice(data, 0, words);
  d.loads(result, Queue::VectorMemory);
  const Operand value = slice(data, 0, words);
  const Operand expected = atomic.compares ? slice(data, words, words) : Operand{};
  return [=](Wave& wave) {
    const Queue queue = addressing.queue(wave);
    returns ? wave.waits.issue(queue, *wave.instruction, result) : count_store(wave, queue);
    Places places;
    addressing.locate(wave, atomic.bytes, Access::Write, places);
    for_lanes(wave.exec(), [&](int lane) {
      const Place& place = places[lane];
      const uint64_t old = place.bytes < atomic.bytes
                               ? 0
                               : atomic.apply(place.data, wave.read(value, lane), wave.read(expected, lane));
      if (returns) wave.write(result, lane, old);
    });
  };
}

std::optional<Space> strip_space(std::string_view& name) {
  if (strip_prefix(name, "global_")) return Space::Global;
  if (strip_prefix(name, "flat_")) return Space::Flat;
  if (strip_prefix(name, "scratch_")) return Space::Scratch;
  if (strip_prefix(name, "buffer_")) return Space::Buffer;
  return std::nullopt;
}

}  // namespace

Action decode_vector_memory(Decoder& decoder) {
  std::string_view name = decoder.name();
  const std::optional<Space> space = strip_space(name);
  if (!space) return {};
  if (strip_prefix(name, "atomic_")) {
    const auto atomic = parse_atomic(name);
    return atomic ? decode_atomic(decoder, {*space}, *atomic) : Action{};
  }
  const bool loads = strip_prefix(name, "load_");
  if (!loads && !strip_prefix(name, "store_")) return {};
  const bool to_lds = loads && (strip_prefix(name, "lds_") || decoder.flag("lds"));
  const auto transfer = parse_transfer(name);
  if (!transfer || (to_lds && transfer->sign_extends)) return {};
  return (to_lds ? decode_load_to_lds : loads ? decode_load : decode_store)(decoder, {*space}, *transfer);
}

}  // namespace tilewright::amdgcn
