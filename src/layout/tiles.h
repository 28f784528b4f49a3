#pragma once

#include <optional>

#include "layout/layout.h"

// The layouts that the compiler makes when no instruction dictates one.
namespace tilewright::layout {

/// Spreads a tile over `threads` threads, innermost axis first, so that neighbours hold neighbouring runs of
/// up to `vector` elements. At most `row_threads` share the innermost axis, if the others can take the rest.
/// Odd sizes are padded, and spare threads replicate.
Layout spread(std::span<const int64_t> shape, int64_t threads, int64_t vector,
              int64_t row_threads = INT64_MAX);

Layout row_major(std::span<const int64_t> shape);

/// Cuts the last axis into panels `panel_bytes` wide (32, 64 or 128), stored one after another, and XORs each
/// 16-byte chunk's place in its row with address bits 7 and up. Any 8 aligned rows then hold one column's
/// chunks in distinct banks. This is the arrangement that TMA writes and wgmma reads. The rows come in
/// eights.
Layout swizzled(std::span<const int64_t> shape, int element_bytes, int panel_bytes);

/// Where a fragment's elements are if its shape `from` is read as `to` in row-major order, if digits can say
/// so.
std::optional<Layout> reshaped(const Layout& layout, std::span<const int64_t> from,
                               std::span<const int64_t> to);

/// The layout of the first `slots` registers of the first `threads` threads, if they hold a box without gaps.
std::optional<Layout> corner(const Layout& layout, int64_t slots, int64_t threads);

}  // namespace tilewright::layout
