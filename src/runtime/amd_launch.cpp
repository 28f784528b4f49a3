#include "runtime/amd_launch.h"

#include <cstring>

#include "numeric/dtype.h"
#include "support/diagnostics.h"

namespace tilewright::runtime {

std::vector<std::byte> pack_arguments(const Call& call) {
  std::vector<std::byte> buffer;
  buffer.reserve(call.values.size() * sizeof(int64_t));
  for (std::size_t i = 0; i < call.values.size(); ++i) {
    const Slot& slot = call.signature->slots[i];
    const int64_t size = slot.is_tensor ? sizeof(void*) : bytes_of(slot.dtype);
    const int64_t offset = round_up(std::ssize(buffer), size);
    buffer.resize(offset + size);
    // A narrower value is in the low bytes, which come first.
    std::memcpy(&buffer[offset], &call.values[i], size);
  }
  return buffer;
}

void check_amd_grids(const Plan& plan, const Call& call) {
  for (const LaunchPlan& launch : plan.launches) {
    const int64_t limit = UINT32_MAX / launch.threads;
    const std::optional<Grid> grid = grid_of(launch, call, limit);
    if (!grid || (*grid)[0] <= limit) continue;
    fail<ArgumentError>(
        "axis 0 of the grid of {} has {} blocks, but AMD's limit for blocks of {} threads is {}; use larger "
        "tiles",
        plan.signature.name, (*grid)[0], launch.threads, limit);
  }
}

}  // namespace tilewright::runtime
