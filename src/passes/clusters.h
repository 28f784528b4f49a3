#pragma once

#include "passes/context.h"

namespace tilewright::passes {

/// Blocks share a tile of this size even if it does not split evenly among them.
constexpr int64_t kLeastBytesLoadedInTurn = 8192;
/// An operand that no more clusters read is streamed from memory, and leaves the cache first.
constexpr int kMostStreamReaders = 2;

/// Whether the grid may have more blocks than the GPU has multiprocessors.
bool has_many_waves(const Context& context);

/// Weighs what the producer's `copies` load along each axis of the grid, and groups blocks into the clusters
/// that load the least. `control` is everything that decides how often the copies run.
void choose_cluster(const std::vector<ir::Copy>& copies, const std::vector<Expr>& control, Context& context);

/// The blocks of the cluster that load this copy between them.
ir::Sharers sharers_of(const ir::Copy& copy, const Context& context);

/// Whether so few clusters load the tile of each `iteration` that they do it at about the same time.
/// Undefined if that cannot be shown. A wrong guess would halve a product's speed.
Expr is_streamed(const ir::Copy& copy, const Expr& iteration, const Context& context);

}  // namespace tilewright::passes
