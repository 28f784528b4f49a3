#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tilewright/kernel.h"

namespace tilewright::amdgcn {

struct ArgumentInfo {
  int offset = 0;
  int size = 0;
  /// The metadata's spelling: "global_buffer", "by_value", "hidden_block_count_x" and so on.
  std::string kind;

  bool hidden() const { return kind.starts_with("hidden_"); }
};

/// What a code object's metadata says of one kernel.
struct KernelInfo {
  std::string name;
  /// Of its kernel descriptor.
  std::string symbol;
  std::vector<ArgumentInfo> arguments;
  /// Of all the arguments, the hidden ones included.
  int argument_bytes = 0;
  int lanes = 0;
  int max_threads = 0;
  /// Where the two share a register file, `vgprs` includes `agprs`.
  int vgprs = 0;
  int agprs = 0;
  int sgprs = 0;
  int vgpr_spills = 0;
  int sgpr_spills = 0;
  /// Without what a launch adds.
  int lds_bytes = 0;
  /// For each lane.
  int scratch_bytes = 0;
};

/// Host memory that a kernel may touch. The kernel sees host addresses. Ranges may overlap.
struct MemoryRange {
  const void* data = nullptr;
  std::size_t bytes = 0;
  bool writable = false;
};

/// One wave's access to global memory or LDS, or from one to the other.
struct TracedAccess {
  std::string instruction;
  int wave = 0;
  /// An address for each lane, or -1 where it has none. Empty if the instruction does not go there.
  std::vector<std::int64_t> global;
  std::vector<std::int64_t> lds;
};

struct Launch {
  /// In workgroups.
  std::array<std::int64_t, 3> grid{1, 1, 1};
  std::array<int, 3> block{1, 1, 1};
  /// The explicit arguments, each at its offset. The hidden ones are filled in.
  std::span<const std::byte> arguments;
  std::int64_t dynamic_lds_bytes = 0;
  std::vector<MemoryRange> memory;
  /// Whose rounding matrix instructions follow. Empty means the target's own chip.
  std::string chip;
  /// Run only the first workgroups.
  std::optional<std::int64_t> block_limit;
  /// Count into this, adding to what it holds.
  Profile* profile = nullptr;
  /// Receives the first workgroup's vector loads and stores, in each wave's order.
  std::vector<TracedAccess>* trace = nullptr;
};

/// AMD machine code, decoded once and run on CPU threads. Copies share their state, and any thread may
/// launch.
class CodeObject {
 public:
  /// Throws ArgumentError unless this is a code object for a known target, and ToolchainError without LLVM.
  explicit CodeObject(std::span<const std::uint8_t> bytes);
  /// From a code object, or from assembly text with an .amdgcn_target line.
  static CodeObject load(const std::string& path);

  /// Such as "gfx942".
  const std::string& target() const;
  const std::vector<KernelInfo>& kernels() const;
  /// Throws ArgumentError, listing the kernels, for an unknown name.
  const KernelInfo& kernel(std::string_view name) const;

  /// Throws ArgumentError for a launch that the hardware would refuse. Throws KernelError for an unknown
  /// instruction, a missing wait, a stray access or a deadlock.
  void launch(std::string_view name, const Launch& launch) const;

 private:
  struct State;
  std::shared_ptr<const State> state_;
};

}  // namespace tilewright::amdgcn
