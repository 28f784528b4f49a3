#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "support/integers.h"

// A picture is a few matrices, each covered by labelled boxes. Every string in it is plain text.
namespace tilewright::picture {

/// Colours run once round the wheel, so neighbouring numbers look alike.
constexpr int kColours = 16;

struct Box {
  int64_t row = 0;
  int64_t column = 0;
  int64_t rows = 1;
  int64_t columns = 1;
  std::string label;
  /// Follows the label, in smaller type.
  std::string detail;
  /// Shown under the pointer.
  std::string tip;
  int colour = 0;
  bool marked = false;
};

struct Panel {
  std::string heading;
  int64_t rows = 0;
  int64_t columns = 0;
  std::vector<Box> boxes;
};

struct Picture {
  std::string title;
  /// Lines under the title.
  std::vector<std::string> notes;
  std::vector<Panel> panels;
};

/// One element that needs no style sheet and reads on a light or a dark page.
std::string to_svg(const Picture& picture);

/// "3", or "3-6" for a `count` of 4.
std::string range_text(int64_t first, int64_t count);

/// `text` as it must be written in HTML or SVG, inside an element or a quoted attribute.
std::string escape(std::string_view text);

}  // namespace tilewright::picture
