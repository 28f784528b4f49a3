#include "sim/machine.h"

namespace tilewright::sim {

Mask Warp::where(Register condition) const {
  if (condition.uniform()) return read(condition, 0) != 0 ? active : 0;
  Mask result = 0;
  for_lanes(active, [&](int lane) { result |= (registers[condition.at + lane] & 1) << lane; });
  return result;
}

std::string describe(const Block& block) {
  return fmt::format("block ({}, {}, {})", block.position[0], block.position[1], block.position[2]);
}

std::string describe(const Warp& warp, Mask lanes) {
  const int first = warp.index * warp.cluster().target.lanes;
  if (std::has_single_bit(lanes)) {
    return fmt::format("thread {} of {}", first + std::countr_zero(lanes), describe(*warp.block));
  }
  return fmt::format("warp {} (threads {} to {}) of {}", warp.index, first + std::countr_zero(lanes),
                     first + std::bit_width(lanes) - 1, describe(*warp.block));
}

std::string describe(SourceLocation where) {
  return where.line == 0 ? "an unknown line" : fmt::format("{}:{}", where.file, where.line);
}

std::string since_allocation(SourceLocation where) {
  return where.line == 0 ? "" : " since its allocation at " + describe(where);
}

std::string_view verb_for(bool writes, bool atomic) {
  if (atomic) return writes ? "atomically updates" : "atomically reads";
  return writes ? "writes" : "reads";
}

void require_full_warp(const Warp& warp, std::string_view what) {
  const int lanes = warp.cluster().target.lanes;
  if (warp.active == first_lanes(lanes)) return;
  fault(warp, warp.active, "runs {} with {} of the warp's {} lanes, but all must take part", what,
        std::popcount(warp.active), lanes);
}

Warpgroup& require_warpgroup(const Warp& warp, std::string_view what) {
  require_full_warp(warp, what);
  const size_t group = warp.index / kWarpsInGroup;
  if (group >= warp.block->warpgroups.size()) {
    fault(warp, warp.active, "runs {}, but a block of {} threads leaves its warpgroup incomplete", what,
          warp.cluster().kernel.threads);
  }
  return warp.block->warpgroups[group];
}

int64_t require_uniform(const Warp& warp, Register value, std::string_view what) {
  const int64_t first = warp.read(value, warp.first_active());
  if (value.uniform()) return first;
  for_lanes(warp.active, [&](int lane) {
    if (warp.read(value, lane) == first) return;
    fault(warp, lane_bit(lane), "gives {} as {} and another lane gives {}, but a warp must agree on it", what,
          warp.read(value, lane), first);
  });
  return first;
}

Block& require_block(const Warp& warp, int lane, int64_t rank) {
  std::vector<Block>& blocks = warp.cluster().blocks;
  if (rank < 0 || rank >= std::ssize(blocks)) {
    fault(warp, lane_bit(lane), "reaches for rank {} in a cluster of {} blocks", rank, blocks.size());
  }
  if (blocks[rank].running_warps == 0) {
    fault(warp, lane_bit(lane), "reaches into {}, which has exited", describe(blocks[rank]));
  }
  return blocks[rank];
}

}  // namespace tilewright::sim
