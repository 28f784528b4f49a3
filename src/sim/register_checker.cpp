#include "sim/register_checker.h"

#include <algorithm>

#include "ir/placed_tile.h"
#include "ir/visit.h"
#include "sim/machine.h"

namespace tilewright::sim {

RegisterChecker::RegisterChecker(const Job& job)
    : frame_bytes_(job.code.frame_bytes),
      written_(job.kernel.cluster * ceil_div(job.kernel.threads, job.target.lanes) * frame_bytes_) {
  const std::vector<ir::Use> uses = ir::uses_in(job.kernel.body);
  for (const ir::PlacedTile& fragment : job.kernel.tiles) {
    if (fragment.tile->space != ir::Space::Fragment || !ir::writes(uses, fragment.storage)) continue;
    for (const ir::SharedAllocation& tile : job.kernel.shared) {
      if (tile.buffer->name == ir::exchange_name(fragment.tile))
        exchanged_.emplace(tile.buffer->where.line, fragment.storage.get());
    }
  }
}

void RegisterChecker::reset() { std::ranges::fill(written_, 0); }

void RegisterChecker::read(const Warp& warp, Mask lanes, const Array& array, int64_t address,
                           int64_t bytes) const {
  const Mask* const written = &written_[warp.id * frame_bytes_];
  for (int64_t byte = address; byte < address + bytes; ++byte) {
    const Mask unwritten = lanes & ~written[byte];
    if (unwritten == 0) continue;
    const ir::BufferNode& buffer = *array.buffer;
    if (exchanged_.contains({warp.operation->where.line, &buffer})) return;
    const ir::PlacedTile* const fragment = ir::tile_in(warp.cluster().kernel, &buffer);
    const int64_t slot = (byte - array.offset) * 8 / bits_of(buffer.dtype);
    for_lanes(unwritten, [&](int lane) {
      // A wide move or a matrix instruction also takes a fragment's padding.
      if (fragment != nullptr && !ir::element_at(*fragment, slot, warp.thread(lane))) return;
      const SourceLocation declared = fragment != nullptr ? fragment->tile->where : buffer.where;
      fault(warp, lane_bit(lane), "reads {}, which is uninitialised{}; fill or clear it first",
            describe(warp.cluster(), array, byte, warp.thread(lane)), since_allocation(declared));
    });
  }
}

void RegisterChecker::write(const Warp& warp, Mask lanes, int64_t address, int64_t bytes) {
  Mask* const written = &written_[warp.id * frame_bytes_];
  for (int64_t byte = address; byte < address + bytes; ++byte) written[byte] |= lanes;
}

}  // namespace tilewright::sim
