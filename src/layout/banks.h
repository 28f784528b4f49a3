#pragma once

#include <span>
#include <vector>

#include "support/integers.h"

namespace tilewright::layout {

/// How shared memory serves one kind of access. In each pass a bank gives one word, to every lane of a group
/// that wants it.
struct BankModel {
  /// Both are powers of two, and there are at most 64 banks.
  int banks = 32;
  int bank_bytes = 4;
  /// Masks of the lanes that are served together. Lanes conflict only within a group.
  std::vector<uint64_t> groups;
};

struct Conflicts {
  /// Passes beyond one for each group.
  int64_t cycles = 0;
  /// The passes of the worst group.
  int ways = 1;
};

/// When each lane in the mask `lanes` accesses `bytes` (at most 16) at its address.
Conflicts count_conflicts(const BankModel& model, std::span<const int64_t> addresses, uint64_t lanes,
                          int bytes);

}  // namespace tilewright::layout
