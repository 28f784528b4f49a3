#pragma once

#include <array>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tilewright/ops.h"

// Data tiling: matrices stored in the order in which lanes feed them to a matrix instruction.
// docs/packing.md gives the layouts and the file format. Every refusal is an ArgumentError.
namespace tilewright::packing {

using Shape = std::vector<std::int64_t>;

/// Unpacked, they are [..., M, K], [..., K, N] and [..., M, N].
enum class Role { Lhs, Rhs, Acc };

/// "lhs", "rhs" or "acc".
std::string_view name_of(Role role);
Role parse_role(std::string_view name);

/// The figures of a target that decide a plan. A copy may be altered.
struct Target {
  std::string name;
  /// The widest load of a lane.
  int load_bits = 0;
  int simds = 0;
  /// Of one lane.
  int register_bits = 0;
};

/// Takes the names that CompileOptions takes.
Target target(const std::string& name);

/// How often a tile repeats its instruction: in each subgroup, and in subgroups side by side.
struct Factors {
  int unroll_m = 1;
  int unroll_n = 1;
  int unroll_k = 1;
  int subgroups_m = 1;
  int subgroups_n = 1;

  bool operator==(const Factors&) const = default;
};

struct PackOptions {
  /// "gpu", "sim" or "isa" runs the tile program there. Otherwise GPU tensors run it on their GPU, and host
  /// tensors are moved by the CPU's threads.
  std::string executor;
  void* stream = nullptr;
};

/// An instruction and its factors, from which the three packed layouts follow. Packed tensors are contiguous.
class Plan {
 public:
  struct State;
  Plan(const std::string& target, DType dtype, std::string_view instruction, const Factors& factors);

  const std::string& target() const;
  const std::string& instruction() const;
  const Factors& factors() const;
  DType dtype(Role role = Role::Lhs) const;
  /// M, N and K of one tile.
  std::array<std::int64_t, 3> tile() const;
  const Shape& inner_shape(Role role) const;
  /// The batch axes of `shape`, two axes that number the tiles, and the inner shape.
  Shape packed_shape(Role role, const Shape& shape) const;
  /// The largest shape that packs to `packed`.
  Shape padded_shape(Role role, const Shape& packed) const;
  /// Whether both put each element of `role` in the same place.
  bool packs_like(const Plan& other, Role role) const;
  std::string text() const;
  bool operator==(const Plan& other) const;

  /// Pads with zeros. `source` may have any strides. Here and below, a GPU launch returns without waiting.
  void pack(const TensorView& source, Role role, const TensorView& packed,
            const PackOptions& options = {}) const;
  void unpack(const TensorView& packed, Role role, const TensorView& out,
              const PackOptions& options = {}) const;

  /// acc = lhs @ rhs, all packed. An operand with no batch axes serves the whole batch.
  void matmul(const TensorView& lhs, const TensorView& rhs, const TensorView& acc,
              const ops::MatmulOptions& options = {}, void* stream = nullptr) const;
  /// The shape of that result, unpacked, for operands of these unpacked shapes.
  static Shape product_shape(const Shape& lhs, const Shape& rhs);
  /// What `matmul` runs for tensors on `device`. It takes all three as [batch, tiles, tiles, elements].
  Kernel matmul_kernel(const ops::MatmulOptions& options = {}, Device device = {}) const;

  const State& state() const { return *state_; }

 private:
  std::shared_ptr<const State> state_;
};

/// The problem's sizes, where they are known. A narrow one gets a narrow tile.
struct Problem {
  std::optional<std::int64_t> m;
  std::optional<std::int64_t> n;
};

Plan plan(const Target& target, DType dtype, const Problem& problem = {});
Plan plan(const std::string& target, DType dtype, const Problem& problem = {});

/// A packed tensor with what it holds.
struct Packed {
  TensorView tensor;
  Plan plan;
  Role role;
  /// Unpacked.
  Shape shape;
};

/// Writes a safetensors file, whole or not at all. For a GPU tensor it first waits for `stream`.
void save(const std::filesystem::path& path, const Packed& packed, bool overwrite = false,
          void* stream = nullptr);

/// Reads it into memory that `allocate` makes on `device`. With `expected`, any other plan is refused.
Packed load(const std::filesystem::path& path, const Allocator& allocate,
            const std::optional<Plan>& expected = {}, Device device = {}, void* stream = nullptr);

}  // namespace tilewright::packing

namespace tilewright::ops {

/// out = a @ b, for a weight that was packed as Role::Rhs. `a` and `out` are plain, with any strides.
void matmul(const TensorView& a, const packing::Packed& b, const TensorView& out,
            const MatmulOptions& options = {}, void* stream = nullptr);

/// What that runs. It takes a, the weight as [1, tiles along N, lines, 128 bytes], and out; without `out`,
/// one that is contiguous and of the usual type.
Kernel matmul_kernel(const TensorView& a, const packing::Packed& b, const std::optional<TensorView>& out = {},
                     const MatmulOptions& options = {});

}  // namespace tilewright::ops
