#pragma once

#include "amdgcn/code_object.h"
#include "arch/target.h"

namespace tilewright::amdgcn {

using Access = arch::SharedAccess;

/// The host memory that a launch may touch. Each CPU thread needs a copy of its own.
class GlobalMemory {
 public:
  explicit GlobalMemory(std::vector<MemoryRange> ranges);

  /// How many bytes from `address` on may be accessed.
  uint64_t room(uint64_t address, Access access) {
    Ranges& ranges = access == Access::Read ? readable_ : writable_;
    if (address < ranges.latest.begin || address >= ranges.latest.end) return search(ranges, address);
    return ranges.latest.end - address;
  }

  /// Throws KernelError for a stray access. `lane` is for the message, and -1 for a scalar access.
  std::byte* at(uint64_t address, int bytes, Access access, int lane) {
    if (room(address, access) < static_cast<uint64_t>(bytes)) report_stray(address, bytes, access, lane);
    return reinterpret_cast<std::byte*>(address);
  }

 private:
  struct Range {
    uint64_t begin = 0;
    uint64_t end = 0;
  };
  struct Ranges {
    /// Sorted and apart.
    std::vector<Range> all;
    Range latest;
  };

  static uint64_t search(Ranges& ranges, uint64_t address);
  [[noreturn]] void report_stray(uint64_t address, int bytes, Access access, int lane);

  Ranges readable_;
  Ranges writable_;
};

}  // namespace tilewright::amdgcn
