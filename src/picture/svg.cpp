#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "picture/picture.h"

namespace tilewright::picture {
namespace {

/// Light enough for dark labels, whatever the page.
constexpr std::array<const char*, kColours> kFills{
    "#f7b6b2", "#f8c6a4", "#f6d79e", "#efe6a0", "#d8eaa2", "#bce8ac", "#a4e4c0", "#9be2d8",
    "#9edcec", "#a9d0f6", "#b8c4f8", "#c9baf6", "#dab4f0", "#e9b2e6", "#f3b2d6", "#f7b3c3"};
constexpr const char* kLabelInk = "#1b1f24";
/// As far from white as from a dark page.
constexpr const char* kPageInk = "#737d8a";

// In pixels. A monospace letter is 0.6 of its font's size wide.
constexpr double kLabelLetter = 6.7;
constexpr double kDetailLetter = 5.5;
constexpr double kTickLetter = 6.1;
constexpr double kNoteLetter = 7.3;
constexpr double kTitleLetter = 8.5;
constexpr int64_t kLine = 18;
constexpr int64_t kBoxHeight = 20;
constexpr int64_t kStackedHeight = 32;
constexpr int64_t kBoxWidth = 26;
constexpr int64_t kGap = 14;
constexpr int64_t kFlowWidth = 1040;

int64_t width_of(std::string_view text, double letter) {
  const auto starts_letter = [](char byte) { return (byte & 0xc0) != 0x80; };
  return static_cast<int64_t>(static_cast<double>(std::ranges::count_if(text, starts_letter)) * letter) + 1;
}

/// For each row or column at which a box starts, how many there are before the next such.
std::map<int64_t, int64_t> bands(const Panel& panel, int64_t Box::*start, int64_t end) {
  std::map<int64_t, int64_t> counts;
  for (const Box& box : panel.boxes) counts[box.*start] = 0;
  for (auto band = counts.rbegin(); band != counts.rend(); end = (band++)->first)
    band->second = end - band->first;
  return counts;
}

/// A panel, with the pixels that a row and a column need for every box to hold its text.
class PanelDrawing {
 public:
  /// It takes the scale of the `peers` that have its size, so that they line up.
  PanelDrawing(const Panel& panel, const std::vector<Panel>& peers)
      : panel_(panel),
        rows_(bands(panel, &Box::row, panel.rows)),
        columns_(bands(panel, &Box::column, panel.columns)) {
    for (const Box& box : panel.boxes) {
      const int64_t height = box.rows > 1 && !box.detail.empty() ? kStackedHeight : kBoxHeight;
      row_ = std::max(row_, static_cast<double>(height) / static_cast<double>(box.rows));
    }
    for (const Panel& peer : peers) {
      if (peer.rows != panel.rows || peer.columns != panel.columns) continue;
      for (const Box& box : peer.boxes)
        column_ = std::max(column_, static_cast<double>(width_for(box)) / static_cast<double>(box.columns));
    }
    for (const auto& [row, count] : rows_)
      margin_ = std::max(margin_, width_of(range_text(row, count), kTickLetter) + 6);
  }

  int64_t width() const {
    return margin_ + std::max(x(panel_.columns), width_of(panel_.heading, kNoteLetter));
  }
  int64_t height() const { return top() + y(panel_.rows); }

  std::string at(int64_t left, int64_t upper) const {
    std::string out = fmt::format("<g transform=\"translate({} {})\">\n", left + margin_, upper + top());
    if (!panel_.heading.empty())
      out += fmt::format("<text y=\"{}\" font-size=\"12\">{}</text>\n", -kLine - 2, escape(panel_.heading));
    out += ticks();
    out += fmt::format("<g fill=\"{}\" text-anchor=\"middle\">\n", kLabelInk);
    for (const Box& box : panel_.boxes) out += draw(box);
    return out + "</g></g>\n";
  }

 private:
  int64_t x(int64_t column) const { return std::lround(static_cast<double>(column) * column_); }
  int64_t y(int64_t row) const { return std::lround(static_cast<double>(row) * row_); }
  int64_t top() const { return panel_.heading.empty() ? kLine : 2 * kLine; }
  bool stacks(const Box& box) const { return !box.detail.empty() && y(box.rows) >= kStackedHeight; }

  int64_t width_for(const Box& box) const {
    const int64_t label = width_of(box.label, kLabelLetter);
    const int64_t detail = width_of(box.detail, kDetailLetter);
    return std::max((stacks(box) ? std::max(label, detail) : label + detail) + 7, kBoxWidth);
  }

  /// Each band of columns is named by its range if all of those fit, else by its first.
  std::string ticks() const {
    const bool ranges_fit = std::ranges::all_of(columns_, [&](const auto& band) {
      return width_of(range_text(band.first, band.second), kTickLetter) + 4 <= x(band.second);
    });
    std::string out = R"(<g font-size="10" text-anchor="middle">)";
    for (const auto& [column, count] : columns_) {
      out += fmt::format(R"(<text x="{}" y="-5">{}</text>)", x(column) + x(count) / 2,
                         range_text(column, ranges_fit ? count : 1));
    }
    out += "</g>\n<g font-size=\"10\" text-anchor=\"end\">";
    for (const auto& [row, count] : rows_)
      out +=
          fmt::format(R"(<text x="-5" y="{}">{}</text>)", y(row) + y(count) / 2 + 3, range_text(row, count));
    return out + "</g>\n";
  }

  std::string draw(const Box& box) const {
    const int64_t left = x(box.column);
    const int64_t upper = y(box.row);
    const int64_t width = x(box.column + box.columns) - left - 1;
    const int64_t height = y(box.row + box.rows) - upper - 1;
    const int64_t middle = left + width / 2;
    std::string text = escape(box.label);
    if (!box.detail.empty()) {
      text += fmt::format(R"(<tspan font-size="9" opacity=".8"{}>{}</tspan>)",
                          stacks(box) ? fmt::format(R"( x="{}" dy="11")", middle) : "", escape(box.detail));
    }
    return fmt::format(
        "<g><title>{}</title><rect x=\"{}\" y=\"{}\" width=\"{}\" height=\"{}\" rx=\"2\" fill=\"{}\"/>"
        "<text x=\"{}\" y=\"{}\"{}>{}</text></g>\n",
        escape(box.tip), left, upper, width, height, box.marked ? "#c62828" : kFills.at(box.colour), middle,
        upper + height / 2 + (stacks(box) ? -1 : 4), box.marked ? R"( fill="#fff" font-weight="bold")" : "",
        text);
  }

  const Panel& panel_;
  std::map<int64_t, int64_t> rows_;
  std::map<int64_t, int64_t> columns_;
  int64_t margin_ = 0;
  double row_ = 0;
  double column_ = 0;
};

}  // namespace

std::string range_text(int64_t first, int64_t count) {
  return count == 1 ? fmt::format("{}", first) : fmt::format("{}-{}", first, first + count - 1);
}

std::string escape(std::string_view text) {
  std::string out;
  for (const char letter : text) {
    const bool is_control = letter >= 0 && letter < ' ' && letter != '\n' && letter != '\t';
    switch (letter) {
      case '&': out += "&amp;"; break;
      case '<': out += "&lt;"; break;
      case '>': out += "&gt;"; break;
      case '"': out += "&quot;"; break;
      // XML has no way to write the others.
      default: out += is_control ? ' ' : letter;
    }
  }
  return out;
}

std::string to_svg(const Picture& picture) {
  std::string body;
  int64_t width = width_of(picture.title, kTitleLetter);
  int64_t top = 0;
  if (!picture.title.empty()) {
    body += fmt::format("<text y=\"14\" font-size=\"14\" font-weight=\"bold\">{}</text>\n",
                        escape(picture.title));
    top += kLine + 2;
  }
  for (const std::string& note : picture.notes) {
    body += fmt::format("<text y=\"{}\" font-size=\"12\">{}</text>\n", top + 13, escape(note));
    width = std::max(width, width_of(note, kNoteLetter));
    top += kLine;
  }
  top += 4;
  int64_t left = 0;
  int64_t bottom = top;
  for (const Panel& panel : picture.panels) {
    const PanelDrawing drawing(panel, picture.panels);
    if (left > 0 && left + drawing.width() > kFlowWidth) {
      left = 0;
      top = bottom + kGap;
    }
    body += drawing.at(left, top);
    width = std::max(width, left + drawing.width());
    bottom = std::max(bottom, top + drawing.height());
    left += drawing.width() + kGap;
  }
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{0}\" height=\"{1}\" viewBox=\"0 0 {0} {1}\" "
      "font-family=\"ui-monospace,Menlo,Consolas,monospace\" font-size=\"11\" fill=\"{2}\">\n{3}</svg>\n",
      width, bottom, kPageInk, body);
}

}  // namespace tilewright::picture
