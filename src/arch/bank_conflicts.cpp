#include "arch/bank_conflicts.h"

#include <algorithm>
#include <bit>

namespace tilewright::arch {

layout::BankModel bank_model(const Target& target, SharedAccess access, int bytes) {
  constexpr int kMostLanes = 64;
  const int width = std::max(static_cast<int>(std::bit_ceil<unsigned>(bytes)), target.bank_bytes);
  layout::BankModel model{target.banks, target.bank_bytes};
  for (const LaneGroups& groups : target.lane_groups) {
    if (groups.access != access || groups.bytes != width) continue;
    model.banks = groups.banks;
    for (const uint64_t mask : groups.masks) model.groups.insert(model.groups.end(), {mask, mask << 32});
    return model;
  }
  const int together = std::max(target.banks * target.bank_bytes / width, 1);
  for (int first = 0; first < kMostLanes; first += together)
    model.groups.push_back(UINT64_MAX >> (kMostLanes - together) << first);
  return model;
}

int64_t bank_conflict_cycles(const Target& target, SharedAccess access, std::span<const int64_t> addresses,
                             uint64_t lanes, int bytes) {
  return count_conflicts(bank_model(target, access, bytes), addresses, lanes, bytes).cycles;
}

}  // namespace tilewright::arch
