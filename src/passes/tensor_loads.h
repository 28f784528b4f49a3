#pragma once

#include "passes/ragged_edges.h"

namespace tilewright::passes {

/// The innermost axis of the source, other than its last, that has more than one element; or -1.
int row_axis(const ir::Region& source);

/// Why tensor copies cannot do this global to shared copy, or nothing.
std::string tensor_load_obstacle(const ir::Copy& copy, const Context& context);

struct LoadManner {
  /// Each of them loads its share for all.
  ir::Sharers sharers;
  LoadedPart part;
  /// As in ir::TensorCopy.
  Expr streamed;
  /// The loop's iteration. If the tile does not split evenly, its sharers load the whole of it in turn.
  Expr iteration;
};

/// The tensor copies that do it, reporting to `barrier`.
ir::Block tensor_loads(const ir::Copy& copy, const ir::Access& barrier, const LoadManner& manner,
                       Context& context);

/// Whether the tile splits evenly among that many blocks.
bool splits_evenly(const ir::Copy& copy, int blocks, const Context& context);

/// Whether threads load from the tile here, rather than wgmma reading it in place. An arrival on an mbarrier
/// can overtake such loads, so an AsyncFence must come before the one that lets TMA refill the tile.
bool reads_into_registers(const ir::Stmt& stmt, const ir::Buffer& tile);

}  // namespace tilewright::passes
