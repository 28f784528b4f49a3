#pragma once

#include <map>
#include <set>

#include "ir/function.h"
#include "ir/visit.h"
#include "passes/lower.h"
#include "support/diagnostics.h"

namespace tilewright::passes {

using layout::Input;
using layout::Layout;

/// What the compiler may spend shared memory on unasked. Lowering tries again with less if it runs out.
struct Budget {
  /// Buffers of 2 KiB to a warp, through which results leave by tensor copies.
  int staging_buffers = 2;
  /// A persistent kernel's stages are never dead, so nothing else can reuse them.
  bool persistent = true;
  /// Direct copies need a tile for each stage, where copies through registers need one in all.
  bool direct_copies = false;
};

/// The kernel's tiles do not fit in the target's shared memory.
class SharedMemoryExhausted : public CompileError {
 public:
  using CompileError::CompileError;
};

/// How long a shared buffer keeps its bytes. By default, from its first use to its last, loops included.
enum class Lifetime {
  /// Every run of its uses begins by writing it, so it does not live around a loop.
  Transient,
  /// Asynchronous copies may touch it before its first use in program order.
  FromStart,
  /// Or after its last.
  UntilEnd,
  Throughout,
};

struct SharedLoop;

/// One kernel on its way through the passes, and what they have decided about it.
struct Context {
  Context(ir::Function& function, ir::Kernel& kernel, const LowerOptions& options, Budget budget);

  ir::Function& function;
  ir::Kernel& kernel;
  const LowerOptions& options;
  const arch::Target& target;
  const Budget budget;

  /// The threads that run `kernel.body`, and variables for a thread's place among them.
  /// Within a TeamScope they are the team's, and `first_thread` is where it starts in the block.
  int threads;
  Expr warp;
  const Expr lane;
  Expr thread;
  int first_thread = 0;
  /// Each team's `warp`, by its first thread and its size.
  std::map<std::pair<int, int>, Expr> team_warps;
  /// The program has teams or barriers of its own, so the compiler adds no pipeline.
  bool hand_scheduled = false;

  /// Of fragments and shared tiles.
  std::map<ir::Buffer, Layout> layouts;
  /// The width of a swizzled shared tile's panels. Before layouts are chosen, a limit on it.
  std::map<ir::Buffer, int> panel_bytes;
  std::map<ir::Buffer, Lifetime> lifetimes;
  /// Fragments that pass the same elements to each other, in row-major order, under two shapes.
  std::vector<std::pair<ir::Buffer, ir::Buffer>> reshapes;
  /// Shared buffers whose accesses are ordered by other means than block barriers.
  std::set<ir::Buffer> self_ordered;

  /// Views of tensors that are used only where the access is known to be inside.
  std::set<ir::Buffer> unmasked;
  /// Tiles with several stages. What fills them may no longer stand in the loop that reads them.
  std::set<ir::Buffer> staged_tiles;
  /// Those of them whose accesses lie within 2^30 bytes after an element, with its indices.
  std::map<ir::Buffer, std::vector<Expr>> windows;
  /// Staged tiles that direct copies fill. Until the layout is final, these variables stand for the element
  /// that belongs where a lane lands.
  std::map<ir::Buffer, std::vector<Expr>> landing_elements;

  /// What one extra thread runs for each tile, beside `kernel.body`.
  ir::Block producer;
  /// Run once: by one thread before all else; by every thread before its first tile; after the last tile.
  ir::Block barrier_setup;
  ir::Block thread_setup;
  ir::Block teardown;
  /// Run by the producer after its last tile.
  ir::Block producer_teardown;
  /// Run by the consumers for the first tile alone, while they wait for its first stage.
  ir::Block warm_up;
  /// Bindings of the block indices, and the loop over tiles if the kernel is persistent.
  ir::Block tile_bindings;
  std::optional<ir::For> tile_loop;

  /// If defined, two sets of `threads` threads take tiles in turn, and this says which one a thread is in.
  Expr set;

  /// Null unless several blocks share each tile's pipelined loop.
  std::shared_ptr<SharedLoop> shared_loop;

  /// A cluster's blocks along each axis of the grid. Their ranks count along the first axis first.
  std::array<int, 3> cluster_shape{1, 1, 1};
  /// False in a block that only pads the grid to whole clusters. It must not write global memory.
  Expr block_is_real = true;
  /// Bytes a pipeline step loads that depend on the block's index along the grid's first two axes.
  std::array<int64_t, 2> bytes_by_axis{};

  void remark(SourceLocation where, std::string_view text);

  /// Bytes that divide a tensor's address and its rows, if its last axis is contiguous; else its element's
  /// size.
  int alignment(const ir::Buffer& tensor) const;
  /// The index of an equal descriptor in the kernel, added if it is new.
  int tensor_map(const ir::Buffer& tensor, std::vector<int64_t> box, int swizzle_bytes, int short_axis = 0);
  /// Whether tensor maps can describe the tensor.
  bool is_mappable(const ir::Buffer& tensor) const;

  /// The most elements of a shared tile's row that one access can take.
  int64_t aligned_run(const ir::Buffer& tile) const;
  /// 0 for a tile that is not swizzled.
  int swizzle_of(const ir::Buffer& tile) const;
  /// Gives a shared tile the widest swizzle that its shape and `panel_bytes` allow.
  void lay_out(const ir::Buffer& tile);
  ir::Buffer add_shared(std::string name, DType type, std::span<const int64_t> shape, Lifetime lifetime,
                        SourceLocation where);
  /// A tile with one more, leading axis of `count` copies.
  ir::Buffer add_stages(const ir::Buffer& tile, int64_t count);
};

/// Whether the block has no tile after this one.
Expr is_last_tile(const Context& context);

}  // namespace tilewright::passes
