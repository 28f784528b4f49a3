#include "arch/occupancy.h"

#include <algorithm>
#include <array>

namespace tilewright::arch {
namespace {

struct Limits {
  std::string_view target;
  int warps;
  int blocks;
  /// A thread's registers and a block's shared bytes are handed out in multiples of these.
  int register_step;
  int shared_step;
  /// What the driver adds to each block's shared bytes.
  int reserved_bytes;
};

constexpr auto kLimits = std::to_array<Limits>({
    {"sm_80", 64, 32, 8, 128, 1024},
    {"sm_89", 48, 24, 8, 128, 1024},
    {"sm_90a", 64, 32, 8, 128, 1024},
    {"gfx90a", 32, 32, 8, 512, 0},
    {"gfx942", 32, 32, 8, 512, 0},
    {"gfx950", 32, 32, 8, 1280, 0},
    {"gfx1100", 64, 32, 24, 512, 0},
    {"gfx1201", 64, 32, 24, 512, 0},
});

}  // namespace

std::optional<Occupancy> occupancy_of(const BlockNeeds& needs, const Target& target) {
  const auto* const limits = std::ranges::find(kLimits, target.name, &Limits::target);
  if (limits == kLimits.end()) return std::nullopt;
  const int64_t warps = ceil_div(needs.threads, target.lanes);
  Occupancy result{.blocks = limits->warps / warps, .most_warps = limits->warps, .limited_by = "warps"};
  const auto limit = [&](int64_t blocks, std::string_view cause) {
    if (blocks >= result.blocks) return;
    result.blocks = blocks;
    result.limited_by = cause;
  };
  limit(limits->blocks, "blocks");
  if (const int64_t bytes = round_up(needs.shared_bytes + limits->reserved_bytes, limits->shared_step))
    limit(target.shared_bytes_per_multiprocessor / bytes, "shared memory");
  if (const int64_t registers = round_up(needs.registers, limits->register_step) * target.lanes)
    limit(target.registers_per_multiprocessor / target.simds / registers * target.simds / warps, "registers");
  result.warps = result.blocks * warps;
  return result;
}

}  // namespace tilewright::arch
