#include "cli/report.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>

#include "support/diagnostics.h"

namespace tilewright::cli {
namespace {

using Row = std::vector<std::string>;

std::string label(std::string key) {
  std::replace(key.begin(), key.end(), '_', ' ');
  return key;
}

std::string cell(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  if (value.is_boolean()) return value.get<bool>() ? "yes" : "no";
  if (value.is_number_float()) return fmt::format("{:.4g}", value.get<double>());
  if (value.is_number()) return value.dump();
  Row parts;
  for (const auto& item : value.items()) {
    parts.push_back((value.is_object() ? label(item.key()) + " " : "") + cell(item.value()));
  }
  const bool nested = value.is_array() && !value.empty() && value[0].is_structured();
  return parts.empty() ? "none" : fmt::format("{}", fmt::join(parts, nested ? "; " : ", "));
}

void print_rows(const std::vector<Row>& rows, std::ostream& out) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) out << fmt::format("{:<{}}  ", row[i], widths[i]);
    out << row.back() << "\n";
  }
}

}  // namespace

void print_json(const Json& value, std::ostream& out) {
  // A path need not be UTF-8.
  out << value.dump(2, ' ', /*ensure_ascii=*/false, Json::error_handler_t::replace) << "\n";
}

void print_table(const Json& rows, const std::vector<std::string>& keys, std::ostream& out) {
  std::vector<Row> lines(1);
  for (const std::string& key : keys) lines[0].push_back(label(key));
  for (const Json& row : rows) {
    Row& line = lines.emplace_back();
    for (const std::string& key : keys) line.push_back(cell(row.at(key)));
  }
  print_rows(lines, out);
}

void print_fields(const Json& object, std::ostream& out) {
  std::vector<Row> lines;
  for (const auto& item : object.items()) lines.push_back({label(item.key()), cell(item.value())});
  print_rows(lines, out);
}

}  // namespace tilewright::cli
