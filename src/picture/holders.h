#pragma once

#include <functional>
#include <span>

#include "picture/picture.h"

// Draws which threads hold a matrix's elements.
namespace tilewright::picture {

struct Holder {
  int64_t thread = 0;
  int64_t slot = 0;
};

/// Every copy of the element at a row and a column, lowest thread first.
using HoldersAt = std::function<std::vector<Holder>(int64_t row, int64_t column)>;

struct Threads {
  /// "lane" or "thread".
  std::string_view noun;
  /// Colours repeat after this many.
  int64_t lanes = 0;
};

/// A box for each run of elements that the same threads hold in consecutive slots.
Panel holders_panel(int64_t rows, int64_t columns, const HoldersAt& holders_at, Threads threads);

/// "5", "5,21", or "5,21,.." for more than four.
std::string threads_of(std::span<const Holder> holders);

/// "[0, 8-15]".
std::string indices_of(const Box& box);

}  // namespace tilewright::picture
