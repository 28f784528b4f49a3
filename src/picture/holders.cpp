#include "picture/holders.h"

#include <fmt/core.h>

#include <algorithm>

namespace tilewright::picture {
namespace {

using Holders = std::vector<Holder>;

bool follows(const Holders& first, const Holders& later, int64_t slots) {
  return std::ranges::equal(
      first, later, [&](Holder a, Holder b) { return a.thread == b.thread && a.slot + slots == b.slot; });
}

void label(Box& box, const Holders& holders, Threads threads) {
  const std::string slots = range_text(holders[0].slot, box.rows * box.columns);
  box.label = holders.size() <= 2 ? threads_of(holders) : fmt::format("{}+", holders[0].thread);
  box.detail = ":" + slots;
  box.colour = static_cast<int>(holders[0].thread % threads.lanes * kColours / threads.lanes);
  box.tip = fmt::format("{}: {} {}, slot {}", indices_of(box), threads.noun, threads_of(holders), slots);
}

}  // namespace

std::string threads_of(std::span<const Holder> holders) {
  constexpr size_t kMostListed = 4;
  std::string text;
  for (const Holder& holder : holders.first(holders.size() > kMostListed ? 2 : holders.size()))
    text += fmt::format("{}{}", text.empty() ? "" : ",", holder.thread);
  return holders.size() > kMostListed ? text + ",.." : text;
}

std::string indices_of(const Box& box) {
  return fmt::format("[{}, {}]", range_text(box.row, box.rows), range_text(box.column, box.columns));
}

Panel holders_panel(int64_t rows, int64_t columns, const HoldersAt& holders_at, Threads threads) {
  // Those that no box covers yet.
  std::vector<Holders> cells;
  for (int64_t cell = 0; cell < rows * columns; ++cell)
    cells.push_back(holders_at(cell / columns, cell % columns));

  Panel panel{.rows = rows, .columns = columns};
  for (int64_t cell = 0; cell < rows * columns; ++cell) {
    const Holders& first = cells[cell];
    if (first.empty()) continue;
    const auto take_run = [&](int64_t step, int64_t most) {
      int64_t run = 1;
      for (; run < most && follows(first, cells[cell + run * step], run); ++run)
        cells[cell + run * step].clear();
      return run;
    };
    Box box{.row = cell / columns, .column = cell % columns};
    box.columns = take_run(1, columns - box.column);
    if (box.columns == 1) box.rows = take_run(columns, rows - box.row);
    label(box, first, threads);
    panel.boxes.push_back(std::move(box));
  }
  return panel;
}

}  // namespace tilewright::picture
