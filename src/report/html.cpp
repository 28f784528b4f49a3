#include "report/html.h"

#include <fmt/core.h>

#include <set>

#include "picture/picture.h"

namespace tilewright::report {

Html::Html(std::string_view text) : markup_(picture::escape(text)) {}

Html Html::trusted(std::string markup) {
  Html result;
  result.markup_ = std::move(markup);
  return result;
}

Html& Html::operator+=(const Html& more) {
  markup_ += more.markup_;
  return *this;
}

Html operator+(Html left, const Html& right) {
  left += right;
  return left;
}

Html tag(std::string_view opening, const Html& contents) {
  return Html::trusted(
      fmt::format("<{}>{}</{}>", opening, contents.markup(), opening.substr(0, opening.find(' '))));
}

Html table(const Row& headings, const std::vector<Row>& rows) {
  Html top;
  for (const Html& heading : headings) top += tag("th", heading);
  Html lines = headings.empty() ? Html() : tag("tr", top) + "\n";
  std::set<std::string> seen;
  for (const Row& row : rows) {
    Html cells;
    for (const Html& cell : row) cells += tag(headings.empty() && &cell == row.data() ? "th" : "td", cell);
    if (seen.insert(cells.markup()).second) lines += tag("tr", cells) + "\n";
  }
  return tag("div class=\"wide\"", tag("table", lines));
}

Html fold(const Html& summary, const Html& contents, bool open) {
  return tag(open ? "details open" : "details", tag("summary", summary) + contents) + "\n";
}

Html line(SourceLocation where) {
  if (where.line == 0) return {};
  const std::string_view path = where.file;
  return tag(fmt::format(R"(span class="quiet" title="{}")", picture::escape(path)),
             fmt::format("{}:{}", path.substr(path.rfind('/') + 1), where.line));
}

// Greys are translucent and text keeps the page's colour, so one sheet serves light and dark pages.
Html style() {
  return Html::trusted(R"(<style>
.tilewright { font: 14px/1.5 system-ui, sans-serif; max-width: 1080px; margin: 0 auto; }
.tilewright h1 { font-size: 24px; margin: 12px 0; overflow-wrap: anywhere; }
.tilewright h2 { font-size: 17px; margin: 28px 0 8px; padding-bottom: 4px; border-bottom: 1px solid #8885; }
.tilewright p, .tilewright ul { margin: 8px 0; overflow-wrap: anywhere; }
.tilewright code, .tilewright pre { font: 12.5px/1.45 ui-monospace, Menlo, Consolas, monospace; }
.tilewright pre { margin: 8px 0; overflow: auto; max-height: 640px; }
.tilewright table { border-collapse: collapse; margin: 6px 0; }
.tilewright th, .tilewright td { padding: 3px 24px 3px 0; text-align: left; vertical-align: baseline; }
.tilewright th { font-weight: normal; opacity: .7; white-space: nowrap; }
.tilewright tr + tr { border-top: 1px solid #8882; }
.tilewright details { margin: 8px 0; padding: 6px 12px; border: 1px solid #8884; border-radius: 6px; }
.tilewright summary { cursor: pointer; overflow-wrap: anywhere; }
.tilewright summary > * { margin-right: 8px; }
.tilewright svg { display: block; margin: 8px 0; }
.tilewright .tile { display: inline-block; }
.tilewright .wide { overflow-x: auto; }
.tilewright .quiet { opacity: .7; }
.tilewright .good, .tilewright .bad { padding: 1px 8px; border-radius: 10px; white-space: nowrap; }
.tilewright .good { background: #2da44e33; }
.tilewright .bad { background: #c62828; color: #fff; }
</style>
)");
}

}  // namespace tilewright::report
