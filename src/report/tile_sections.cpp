#include "report/tile_sections.h"

#include <fmt/format.h>

#include <algorithm>

#include "ir/placed_tile.h"
#include "picture/tiles.h"

namespace tilewright::report {
namespace {

using ir::PlacedTile;

/// Of each kind, in one launch. It bounds the page's size.
constexpr int kMostPictures = 12;
constexpr int kOpenPictures = 3;

Html too_many() {
  return tag("p class=\"quiet\"", fmt::format("Only the first {} are drawn.", kMostPictures));
}

Html heading(const ir::Buffer& tile) {
  const std::string type = fmt::format("{}[{}]", name_of(tile->dtype), fmt::join(tile->extents(), ", "));
  return tag("span class=\"tile\"",
             tag("b", tile->name) + " " + tag("code", type) + " " + line(tile->where)) +
         " ";
}

int worst_ways(const std::vector<SharedAccess>& accesses) {
  int ways = 1;
  for (const SharedAccess& access : accesses) ways = std::max(ways, access.ways.value_or(1));
  return ways;
}

Html conflicts_of(const SharedAccess& access) {
  if (access.bytes == 0) return "none: the hardware follows the swizzle";
  if (!access.ways) return "known only at run time; kernel.profile counts them";
  if (*access.ways == 1) return "none";
  std::vector<int> lanes(access.colliding.size());
  std::ranges::transform(access.colliding, lanes.begin(), &LaneAccess::lane);
  return tag("span class=\"bad\"", fmt::format("{}-way", *access.ways)) +
         fmt::format(" lanes {} meet in a bank", fmt::join(lanes, ", "));
}

Html accesses_table(const std::vector<SharedAccess>& accesses) {
  std::vector<Row> rows;
  rows.reserve(accesses.size());
  for (const SharedAccess& access : accesses) {
    rows.push_back({line(access.where), access.kind, access.bytes == 0 ? "" : std::to_string(access.bytes),
                    conflicts_of(access)});
  }
  return table({"Line", "Access", "Bytes a lane", "Conflicts"}, rows);
}

Html banks_figure(const PlacedTile& placed, int64_t start, const std::vector<SharedAccess>& accesses,
                  const arch::Target& target) {
  picture::SharedTile tile{placed.tile->extents(),
                           [&](const picture::Indices& element) { return ir::offset_of(placed, element); },
                           bits_of(placed.tile->dtype), start};
  const auto worst = std::ranges::find(accesses, worst_ways(accesses), &SharedAccess::ways);
  if (worst != accesses.end()) {
    for (const LaneAccess& lane : worst->colliding) tile.marked.push_back(lane.offset);
  }
  picture::Picture drawing = picture::bank_picture(tile, target);
  if (std::ranges::any_of(drawing.panels[0].boxes, &picture::Box::marked))
    drawing.notes.emplace_back("The red boxes are wanted at once, in the worst conflict.");
  return figure(drawing);
}

}  // namespace

Html figure(const picture::Picture& picture) {
  return tag("div class=\"wide\"", Html::trusted(picture::to_svg(picture)));
}

Html verdict(const std::vector<SharedAccess>& accesses) {
  if (const int ways = worst_ways(accesses); ways > 1)
    return tag("span class=\"bad\"", fmt::format("{}-way conflicts", ways));
  const auto is_unknown = [](const SharedAccess& access) { return access.bytes > 0 && !access.ways; };
  if (std::ranges::any_of(accesses, is_unknown)) return tag("span", "conflicts depend on the arguments");
  return tag("span class=\"good\"", "no conflicts");
}

Html fragments_section(const ir::Kernel& kernel, const arch::Target& target) {
  std::vector<const PlacedTile*> left;
  for (const PlacedTile& placed : kernel.tiles) {
    if (placed.tile->space == ir::Space::Fragment) left.push_back(&placed);
  }
  Html out;
  for (int number = 0; !left.empty(); ++number) {
    const PlacedTile& first = *left.front();
    Html names;
    std::erase_if(left, [&](const PlacedTile* other) {
      const bool alike = other->layout == first.layout && other->tile->extents() == first.tile->extents();
      if (alike) names += heading(other->tile);
      return alike;
    });
    const layout::Layout& layout = first.layout.value();
    Html body = tag("p", fmt::format("{} slots in each thread: ", layout.size(layout::Input::Register)) +
                             tag("code class=\"quiet\"", layout.text()));
    body += number < kMostPictures
                ? figure(picture::fragment_picture(first.tile->extents(), layout, target.lanes))
                : too_many();
    out += fold(names, body, number < kOpenPictures);
  }
  return out;
}

Html shared_section(const ir::Kernel& kernel, const std::vector<SharedAccess>& accesses,
                    const arch::Target& target) {
  Html out;
  int number = 0;
  for (const auto& [buffer, start] : kernel.shared) {
    std::vector<SharedAccess> own = accesses;
    std::erase_if(own, [&storage = buffer](const SharedAccess& access) { return access.buffer != storage; });
    const PlacedTile* const placed = ir::tile_in(kernel, buffer.get());
    // Barriers are not tiles.
    if (own.empty() || placed == nullptr) continue;
    const int64_t bytes = ceil_div(buffer->elements() * bits_of(buffer->dtype), 8);
    Html body = tag("p", fmt::format("{} bytes, from byte {}.", bytes, start)) + accesses_table(own);
    body += number < kMostPictures ? banks_figure(*placed, start, own, target) : too_many();
    out += fold(heading(placed->tile) + verdict(own), body, number++ < kOpenPictures || worst_ways(own) > 1);
  }
  return out;
}

}  // namespace tilewright::report
