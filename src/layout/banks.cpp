#include "layout/banks.h"

#include <algorithm>
#include <array>
#include <bit>

namespace tilewright::layout {
namespace {

constexpr int kMostLanes = 64;
constexpr int kMostBanks = 64;
/// Of an access of 16 bytes that starts inside a word.
constexpr int kMostWords = 5;

int passes_of(const BankModel& model, std::span<const int64_t> addresses, uint64_t group, int bytes) {
  const int shift = std::countr_zero<unsigned>(model.bank_bytes);
  std::array<int64_t, kMostLanes * kMostWords> words;
  int count = 0;
  for (; group != 0; group &= group - 1) {
    const int64_t address = addresses[std::countr_zero(group)];
    const int64_t last = (address + bytes - 1) >> shift;
    for (int64_t word = address >> shift; word <= last; ++word) words.at(count++) = word;
  }
  std::sort(words.begin(), words.begin() + count);
  std::array<int, kMostBanks> depth{};
  int passes = 1;
  for (int i = 0; i < count; ++i) {
    if (i == 0 || words[i] != words[i - 1])
      passes = std::max(passes, ++depth.at(words[i] & (model.banks - 1)));
  }
  return passes;
}

}  // namespace

Conflicts count_conflicts(const BankModel& model, std::span<const int64_t> addresses, uint64_t lanes,
                          int bytes) {
  Conflicts found;
  for (const uint64_t group : model.groups) {
    if ((lanes & group) == 0) continue;
    const int passes = passes_of(model, addresses, lanes & group, bytes);
    found.cycles += passes - 1;
    found.ways = std::max(found.ways, passes);
  }
  return found;
}

}  // namespace tilewright::layout
