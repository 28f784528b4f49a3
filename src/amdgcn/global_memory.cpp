#include "amdgcn/global_memory.h"

#include <algorithm>

#include "support/diagnostics.h"

namespace tilewright::amdgcn {

GlobalMemory::GlobalMemory(std::vector<MemoryRange> ranges) {
  const auto append = [](std::vector<Range>& all, const MemoryRange& range) {
    const auto begin = reinterpret_cast<uint64_t>(range.data);
    if (all.empty() || all.back().end < begin) all.push_back({begin, begin});
    all.back().end = std::max(all.back().end, begin + range.bytes);
  };
  std::ranges::sort(ranges, {}, &MemoryRange::data);
  for (const MemoryRange& range : ranges) {
    append(readable_.all, range);
    if (range.writable) append(writable_.all, range);
  }
}

uint64_t GlobalMemory::search(Ranges& ranges, uint64_t address) {
  const auto found = std::ranges::upper_bound(ranges.all, address, {}, &Range::end);
  if (found == ranges.all.end() || address < found->begin) return 0;
  ranges.latest = *found;
  return found->end - address;
}

void GlobalMemory::report_stray(uint64_t address, int bytes, Access access, int lane) {
  const std::string what =
      fmt::format("{} {} {} bytes at {:#x}", lane < 0 ? "it" : fmt::format("lane {}", lane),
                  access == Access::Read ? "reads" : "writes", bytes, address);
  if (room(address, Access::Read) >= static_cast<uint64_t>(bytes))
    fail<KernelError>("{}, which is read-only", what);
  const Range nearest = std::ranges::min(readable_.all, {}, [&](const Range& range) {
    return address < range.begin ? range.begin - address : address - std::min(address, range.end);
  });
  fail<KernelError>("{}, outside every argument; that is offset {} of the nearest, which has {} bytes", what,
                    static_cast<int64_t>(address - nearest.begin), nearest.end - nearest.begin);
}

}  // namespace tilewright::amdgcn
