#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tilewright/error.h"

namespace tilewright::report {

/// Markup. Text becomes markup only by being escaped, so a user's names cannot break a page.
class Html {
 public:
  Html() = default;
  Html(std::string_view text);
  Html(const std::string& text) : Html(std::string_view(text)) {}
  Html(const char* text) : Html(std::string_view(text)) {}
  static Html trusted(std::string markup);

  const std::string& markup() const { return markup_; }
  Html& operator+=(const Html& more);
  bool operator==(const Html&) const = default;

 private:
  std::string markup_;
};

Html operator+(Html left, const Html& right);

/// `opening` is ours: a name, and any attributes.
Html tag(std::string_view opening, const Html& contents);

using Row = std::vector<Html>;
/// A repeated row is shown once. With no headings, each row's first cell is its heading.
Html table(const Row& headings, const std::vector<Row>& rows);

/// A part that the reader can fold away.
Html fold(const Html& summary, const Html& contents, bool open);

/// "gemm.py:12", with the whole path under the pointer.
Html line(SourceLocation where);

/// The rules for an element of the class "tilewright".
Html style();

}  // namespace tilewright::report
