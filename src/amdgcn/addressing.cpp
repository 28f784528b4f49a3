#include "amdgcn/addressing.h"

#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

bool in_aperture(uint64_t address, uint64_t aperture) { return address >> 32 == aperture >> 32; }

struct Buffer {
  /// RDNA's OOB_SELECT.
  enum class Check { IndexAndOffset, Index, NotEmpty, Offset };

  uint64_t base;
  uint32_t stride;
  uint32_t records;
  Check check;
  bool is_scratch;

  /// Each word of a wide access is checked on its own.
  int bytes_in_range(uint32_t index, uint32_t offset, int bytes) const {
    if (check == Check::NotEmpty) return records != 0 ? bytes : 0;
    if (check != Check::Offset && index >= records) return 0;
    if (check == Check::Index) return bytes;
    const int64_t room = int64_t{check == Check::Offset ? records : stride} - offset;
    return room >= bytes ? bytes : static_cast<int>(std::max<int64_t>(room, 0) / 4 * 4);
  }
};

Buffer read_descriptor(const Wave& wave, const Addressing& addressing) {
  const int first = addressing.descriptor.index;
  const uint64_t low = wave.pair(first);
  const uint32_t flags = wave.s[first + 3];
  const bool gfx9 = wave.machine.generation == Generation::Gfx9;
  Buffer buffer{low & low_bits(48), field(low, 48, 14), wave.s[first + 2]};
  buffer.check = !gfx9 ? static_cast<Buffer::Check>(field(flags, 28, 2))
                 : addressing.has_index && buffer.stride != 0 ? Buffer::Check::Index
                                                              : Buffer::Check::Offset;
  buffer.is_scratch = flags == kScratchDescriptor[3] && field(low, 63, 1) != 0;
  if (buffer.is_scratch) return buffer;
  // On gfx9, bit 62 only spreads accesses over the cache.
  if (field(low, gfx9 ? 63 : 62, 2) != 0 || field(flags, 23, 1) != 0)
    fail<KernelError>("swizzled buffers, and those that add the lane's number, are not modelled");
  if (buffer.records != 0 && (gfx9 ? field(flags, 15, 4) : field(flags, 12, 6)) == 0)
    fail<KernelError>("the buffer descriptor's last word, {:#x}, gives no data format", flags);
  return buffer;
}

void locate_in_buffer(const Addressing& addressing, Wave& wave, int bytes, Access access, Places& places) {
  const Buffer buffer = read_descriptor(wave, addressing);
  // The scalar offset takes no part in the range check.
  const uint64_t base = buffer.base + static_cast<uint32_t>(wave.read(addressing.scalar));
  for_lanes(wave.exec(), [&](int lane) {
    const uint64_t words = wave.read(addressing.vector, lane);
    const uint32_t index = addressing.has_index ? words : 0;
    const uint32_t offset =
        addressing.offset + (addressing.has_offset ? words >> (addressing.has_index ? 32 : 0) : 0);
    if (buffer.is_scratch) {
      // Scalar offsets into scratch count the bytes of all the lanes.
      places[lane] = {wave.scratch_at(lane, base / wave.machine.lanes + offset, bytes), bytes};
      return;
    }
    const int size = buffer.bytes_in_range(index, offset, bytes);
    const uint64_t address = base + uint64_t{index} * buffer.stride + offset;
    places[lane] = {size == 0 ? nullptr : wave.group->global.at(address, size, access, lane), size};
  });
}

std::byte* locate_lane(const Addressing& addressing, Wave& wave, int lane, uint64_t address, int bytes,
                       Access access) {
  const Addressing::Space space = addressing.space;
  for (int i = 0; addressing.may_overhang && i < bytes; ++i) {
    if (wave.group->global.room(address + i, access) > 0) return reinterpret_cast<std::byte*>(address);
  }
  const bool flat = space == Addressing::Space::Flat;
  if (space == Addressing::Space::Scratch || (flat && in_aperture(address, kPrivateAperture)))
    return wave.scratch_at(lane, address, bytes);
  if (!flat || !in_aperture(address, kSharedAperture))
    return wave.group->global.at(address, bytes, access, lane);
  Lds& lds = wave.group->lds;
  return access == Access::Read ? lds.read(wave, lane, address, bytes)
                                : lds.write(wave, lane, address, bytes, Queue::Lds);
}

}  // namespace

void Addressing::decode_rest(Decoder& decoder) {
  if (space == Space::Buffer) {
    descriptor = decoder.source();
    has_index = decoder.flag("idxen");
    has_offset = decoder.flag("offen");
  }
  if (space != Space::Flat) scalar = decoder.source();
  offset = decoder.number("offset").value_or(0);
  decoder.skip_cache_policy();
}

void Addressing::locate(Wave& wave, int bytes, Access access, Places& places) const {
  if (wave.exec() == 0) return;
  if (space == Space::Buffer) return locate_in_buffer(*this, wave, bytes, access, places);
  const uint64_t base = wave.read(scalar) + offset;
  for_lanes(wave.exec(), [&](int lane) {
    places[lane] = {locate_lane(*this, wave, lane, base + wave.read(vector, lane), bytes, access), bytes};
  });
}

Queue Addressing::queue(const Wave& wave) const {
  const bool reaches_lds = space == Space::Flat && wave.exec() != 0 &&
                           in_aperture(wave.read(vector, std::countr_zero(wave.exec())), kSharedAperture);
  return reaches_lds ? Queue::Lds : Queue::VectorMemory;
}

}  // namespace tilewright::amdgcn
