#include "picture/tiles.h"

#include <fmt/format.h>

#include <algorithm>
#include <numeric>

namespace tilewright::picture {
namespace {

using layout::Input;

constexpr int64_t kShownRows = 16;
/// Of a fragment, in elements; of a tile in memory, in runs.
constexpr int64_t kShownColumns = 32;

/// The last two axes of a tile, where the others are 0. A tile of one axis is one row.
class Face {
 public:
  explicit Face(const Indices& shape) : shape_(shape) {}

  int64_t rows() const { return shape_.size() < 2 ? 1 : shape_.end()[-2]; }
  int64_t columns() const { return shape_.empty() ? 1 : shape_.back(); }

  Indices element(int64_t row, int64_t column) const {
    Indices indices(shape_.size(), 0);
    if (!indices.empty()) indices.back() = column;
    if (indices.size() >= 2) indices.end()[-2] = row;
    return indices;
  }

  /// Says which part the panel shows, unless that is all.
  std::string heading_for(const Panel& panel) const {
    if (panel.rows * panel.columns == product(shape_)) return "";
    std::vector<std::string> parts(shape_.size(), "0");
    parts.back() = range_text(0, panel.columns);
    if (parts.size() >= 2) parts.end()[-2] = range_text(0, panel.rows);
    return fmt::format("elements [{}] of {}", fmt::join(parts, ", "), fmt::join(shape_, " x "));
  }

 private:
  const Indices& shape_;
};

std::vector<Holder> holders_in(const layout::Layout& layout, const Indices& element) {
  const layout::Position<int64_t> first = layout.position_of(element);
  std::vector<Holder> holders{{first.thread, first.slot}};
  for (size_t i = 0; i < layout.digits().size(); ++i) {
    const layout::Digit& digit = layout.digits()[i];
    if (digit.axis != layout::kReplicated || digit.input != Input::Thread) continue;
    const size_t lower = holders.size();
    for (int64_t copy = 1; copy < digit.extent; ++copy) {
      for (size_t j = 0; j < lower; ++j)
        holders.push_back({holders[j].thread + copy * layout.weight(i), first.slot});
    }
  }
  return holders;
}

/// How many elements along `axis` are sure to stay in one warp.
int64_t warp_span(const layout::Layout& layout, int axis, int64_t extent, int64_t lanes) {
  int64_t span = extent;
  for (size_t i = 0; i < layout.digits().size(); ++i) {
    const layout::Digit& digit = layout.digits()[i];
    const int64_t weight = layout.weight(i);
    if (digit.input != Input::Thread || digit.axis != axis || weight * digit.extent <= lanes) continue;
    span = std::min(span, digit.stride * (lanes % weight == 0 ? lanes / weight : 1));
  }
  return span;
}

/// Empty if one box would do, or if the warps interleave too finely to draw.
Panel warp_map(const Face& face, const layout::Layout& layout, int64_t lanes) {
  const int64_t rows = layout.rank() < 2 ? 1 : warp_span(layout, layout.rank() - 2, face.rows(), lanes);
  const int64_t columns = layout.rank() < 1 ? 1 : warp_span(layout, layout.rank() - 1, face.columns(), lanes);
  const int64_t down = ceil_div(face.rows(), rows);
  const int64_t across = ceil_div(face.columns(), columns);
  if (down * across == 1 || down > kShownRows || across > kShownRows) return {};
  const int64_t warps = ceil_div(layout.size(Input::Thread), lanes);
  Panel panel{.heading = "all", .rows = down * rows, .columns = across * columns};
  for (int64_t number = 0; number < down * across; ++number) {
    Box box{number / across * rows, number % across * columns, rows, columns};
    std::vector<Holder> owners;
    for (const Holder& holder : holders_in(layout, face.element(box.row, box.column))) {
      if (owners.empty() || owners.back().thread != holder.thread / lanes)
        owners.push_back({holder.thread / lanes});
    }
    box.label = "warp " + threads_of(owners);
    box.tip = fmt::format("{}: {}", indices_of(box), box.label);
    box.colour = static_cast<int>(owners[0].thread * kColours / warps);
    panel.boxes.push_back(std::move(box));
  }
  return panel;
}

bool stays_in_runs(const Face& face, const OffsetOf& offset_of, int64_t run) {
  for (int64_t row = 0; row < std::min(face.rows(), kShownRows); ++row) {
    for (int64_t column = 0; column < std::min(face.columns(), kShownColumns * run); ++column) {
      const int64_t step = column % run;
      if (offset_of(face.element(row, column)) != offset_of(face.element(row, column - step)) + step)
        return false;
    }
  }
  return true;
}

/// A box for each run of up to `run` consecutive offsets, which `label` is given with the first of them.
Panel runs_panel(const Face& face, const OffsetOf& offset_of, int64_t run,
                 const std::function<void(Box&, int64_t)>& label) {
  run = std::gcd(run, face.columns());
  while (run > 1 && !stays_in_runs(face, offset_of, run)) run /= 2;
  Panel panel{.rows = std::min(face.rows(), kShownRows),
              .columns = std::min(face.columns(), kShownColumns * run)};
  panel.heading = face.heading_for(panel);
  for (int64_t row = 0; row < panel.rows; ++row) {
    for (int64_t column = 0; column < panel.columns; column += run)
      label(panel.boxes.emplace_back(Box{row, column, 1, run}), offset_of(face.element(row, column)));
  }
  return panel;
}

}  // namespace

Picture fragment_picture(const Indices& shape,
                         const std::function<std::vector<Holder>(const Indices&)>& holders, int64_t lanes) {
  const Face face(shape);
  Panel panel = holders_panel(std::min(face.rows(), kShownRows), std::min(face.columns(), kShownColumns),
                              [&](int64_t row, int64_t column) { return holders(face.element(row, column)); },
                              {"thread", lanes});
  panel.heading = face.heading_for(panel);
  Picture result{.notes = {"A box gives the thread:slots that hold its elements."}, .panels = {panel}};
  if (const size_t copies = holders(face.element(0, 0)).size(); copies > 1)
    result.notes.push_back(fmt::format("Each element is in {} threads.", copies));
  return result;
}

Picture fragment_picture(const Indices& shape, const layout::Layout& layout, int64_t lanes) {
  Picture result = fragment_picture(
      shape, [&](const Indices& element) { return holders_in(layout, element); }, lanes);
  if (Panel warps = warp_map(Face(shape), layout, lanes); !warps.boxes.empty())
    result.panels.insert(result.panels.begin(), std::move(warps));
  return result;
}

Picture offset_picture(const Indices& shape, const OffsetOf& offset_of) {
  const Face face(shape);
  // A small tile is shown element by element.
  const int64_t run = face.columns() <= kShownRows ? 1 : 8;
  const Panel panel = runs_panel(face, offset_of, run, [&](Box& box, int64_t offset) {
    box.label = fmt::format("{}", offset);
    box.tip = fmt::format("{}: offset {}", indices_of(box), range_text(offset, box.columns));
    box.colour = static_cast<int>(offset % face.columns() * kColours / face.columns());
  });
  return {.notes = {"A box gives the offset of its first element."}, .panels = {panel}};
}

Picture bank_picture(const SharedTile& tile, const arch::Target& target) {
  constexpr int kWidestAccessBits = 128;
  const Face face(tile.shape);
  const auto label = [&](Box& box, int64_t offset) {
    const int64_t address = tile.start + offset * tile.element_bits / 8;
    const int64_t bank = address / target.bank_bytes % target.banks;
    box.label = fmt::format("{}", bank);
    box.tip = fmt::format("{}: byte {}", indices_of(box), address);
    box.colour = static_cast<int>(bank * kColours / target.banks);
    box.marked = std::ranges::any_of(tile.marked,
                                     [&](int64_t at) { return at >= offset && at < offset + box.columns; });
  };
  return {.notes = {fmt::format("A box gives the bank, of {}, in which its elements start.", target.banks)},
          .panels = {runs_panel(face, tile.offset_of, kWidestAccessBits / tile.element_bits, label)}};
}

}  // namespace tilewright::picture
