#include "migrate/diff.h"

#include <fmt/core.h>

#include <algorithm>
#include <string_view>
#include <vector>

namespace tilewright::migrate {
namespace {

constexpr int kContext = 3;
/// A migration adds or drops few lines, so the texts are soon in step again. This keeps the time linear.
constexpr int kLookAhead = 16;

using Lines = std::vector<std::string_view>;

Lines lines_of(std::string_view text) {
  Lines lines;
  for (; !text.empty(); text.remove_prefix(lines.back().size())) {
    lines.push_back(text.substr(0, std::min(text.find('\n'), text.size() - 1) + 1));
  }
  return lines;
}

struct Line {
  char mark;
  std::string_view text;
};

/// How many lines of each to pass to reach the nearest equal pair.
std::pair<int, int> distance_to_match(const Lines& a, int i, const Lines& b, int j) {
  for (int far = 0; far <= kLookAhead; ++far) {
    for (int near = far; near >= 0; --near) {
      for (const auto& [x, y] : {std::pair(near, far), std::pair(far, near)}) {
        if (i + x < std::ssize(a) && j + y < std::ssize(b) && a[i + x] == b[j + y]) return {x, y};
      }
    }
  }
  return {i < std::ssize(a), j < std::ssize(b)};
}

std::vector<Line> align(const Lines& a, const Lines& b) {
  std::vector<Line> lines;
  for (int i = 0, j = 0; i < std::ssize(a) || j < std::ssize(b);) {
    const auto [removed, added] = distance_to_match(a, i, b, j);
    for (int n = 0; n < removed; ++n) lines.push_back({'-', a[i++]});
    for (int n = 0; n < added; ++n) lines.push_back({'+', b[j++]});
    if (removed + added > 0) continue;
    lines.push_back({' ', a[i++]});
    ++j;
  }
  return lines;
}

}  // namespace

std::string unified_diff(const File& before, const File& after) {
  if (before.text == after.text) return "";
  const std::vector<Line> lines = align(lines_of(before.text), lines_of(after.text));
  const int count = static_cast<int>(lines.size());
  std::vector<bool> shown(count);
  for (int at = 0; at < count; ++at) {
    if (lines[at].mark == ' ') continue;
    std::fill(shown.begin() + std::max(at - kContext, 0), shown.begin() + std::min(at + kContext + 1, count),
              true);
  }
  // The tabs let a path have spaces.
  std::string diff = fmt::format("--- a/{}\t\n+++ b/{}\t\n", before.path, after.path);
  for (int at = 0, old_line = 0, new_line = 0; at < count;) {
    const bool hunk = shown[at];
    int old_count = 0;
    int new_count = 0;
    std::string body;
    for (; at < count && shown[at] == hunk; ++at) {
      old_count += lines[at].mark != '+';
      new_count += lines[at].mark != '-';
      if (!hunk) continue;
      (body += lines[at].mark) += lines[at].text;
      if (!body.ends_with('\n')) body += "\n\\ No newline at end of file\n";
    }
    if (hunk) {
      diff += fmt::format("@@ -{},{} +{},{} @@\n{}", old_line + (old_count > 0), old_count,
                          new_line + (new_count > 0), new_count, body);
    }
    old_line += old_count;
    new_line += new_count;
  }
  return diff;
}

}  // namespace tilewright::migrate
