#pragma once

#include "arch/target.h"
#include "layout/layout.h"
#include "picture/holders.h"

// Pictures of whole tiles. Each shows a corner of the last two axes, so a large tile costs no more than a
// small one.
namespace tilewright::picture {

using Indices = std::vector<int64_t>;
/// In elements.
using OffsetOf = std::function<int64_t(const Indices&)>;

/// Which threads hold each element, with `lanes` to a warp.
Picture fragment_picture(const Indices& shape,
                         const std::function<std::vector<Holder>(const Indices&)>& holders, int64_t lanes);
/// The same, after a map of the warps over the whole tile.
Picture fragment_picture(const Indices& shape, const layout::Layout& layout, int64_t lanes);

/// Where memory keeps each element.
Picture offset_picture(const Indices& shape, const OffsetOf& offset_of);

struct SharedTile {
  Indices shape;
  OffsetOf offset_of;
  int element_bits = 0;
  /// The byte address of offset 0.
  int64_t start = 0;
  /// Offsets whose boxes stand out.
  std::vector<int64_t> marked;
};
/// The bank in which each run of elements starts.
Picture bank_picture(const SharedTile& tile, const arch::Target& target);

}  // namespace tilewright::picture
