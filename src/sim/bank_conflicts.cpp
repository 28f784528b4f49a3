#include "sim/bank_conflicts.h"

#include <algorithm>

#include "sim/machine.h"

namespace tilewright::sim {

int64_t bank_conflict_cycles(const arch::Target& target, std::span<const int64_t> addresses, uint64_t lanes,
                             int bytes) {
  // Accesses are aligned, so two of them share all their banks or none.
  const int width = std::max(bytes, target.bank_bytes);
  const int columns = target.banks * target.bank_bytes / width;
  const int together = std::min(columns, target.lanes);
  int64_t cycles = 0;
  for (int first = 0; first < target.lanes; first += together) {
    std::array<int64_t, kMostLanes> words{};
    std::array<int, kMostLanes> depth{};
    int distinct = 0;
    int passes = 1;
    for_lanes(lanes & first_lanes(together) << first, [&](int lane) {
      const int64_t word = addresses[lane] / width;
      if (std::count(words.begin(), words.begin() + distinct, word) != 0) return;
      words[distinct++] = word;
      passes = std::max(passes, ++depth.at(word % columns));
    });
    cycles += passes - 1;
  }
  return cycles;
}

}  // namespace tilewright::sim
