#include "arch/bank_conflicts.h"

#include <algorithm>
#include <array>
#include <bit>

namespace tilewright::arch {
namespace {

constexpr int kMostLanes = 64;
constexpr int kMostBanks = 64;
/// Of an access of 16 bytes that starts inside a word.
constexpr int kMostWords = 5;

/// A bank gives one word in each pass, to every lane that wants it.
int extra_passes(const Target& target, int banks, std::span<const int64_t> addresses, uint64_t group,
                 int bytes) {
  std::array<int64_t, kMostLanes * kMostWords> words;
  int count = 0;
  for (; group != 0; group &= group - 1) {
    const int64_t address = addresses[std::countr_zero(group)];
    const int64_t last = (address + bytes - 1) / target.bank_bytes;
    for (int64_t word = address / target.bank_bytes; word <= last; ++word) words.at(count++) = word;
  }
  std::sort(words.begin(), words.begin() + count);
  std::array<int, kMostBanks> depth{};
  int passes = 1;
  for (int i = 0; i < count; ++i) {
    if (i == 0 || words[i] != words[i - 1]) passes = std::max(passes, ++depth.at(words[i] % banks));
  }
  return passes - 1;
}

}  // namespace

int64_t bank_conflict_cycles(const Target& target, SharedAccess access, std::span<const int64_t> addresses,
                             uint64_t lanes, int bytes) {
  const int width = std::max(static_cast<int>(std::bit_ceil<unsigned>(bytes)), target.bank_bytes);
  int64_t cycles = 0;
  for (const LaneGroups& groups : target.lane_groups) {
    if (groups.access != access || groups.bytes != width) continue;
    for (const uint64_t mask : groups.masks) {
      cycles += extra_passes(target, groups.banks, addresses, lanes & mask, bytes) +
                extra_passes(target, groups.banks, addresses, lanes & mask << 32, bytes);
    }
    return cycles;
  }
  const int together = std::max(target.banks * target.bank_bytes / width, 1);
  const uint64_t mask = UINT64_MAX >> (kMostLanes - together);
  for (int first = 0; first < kMostLanes - std::countl_zero(lanes); first += together) {
    cycles += extra_passes(target, target.banks, addresses, lanes & mask << first, bytes);
  }
  return cycles;
}

}  // namespace tilewright::arch
