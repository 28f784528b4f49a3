#pragma once

#include <iosfwd>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

// Every command builds one JSON value. Its text output is a view of that value, so the two cannot disagree.
namespace tilewright::cli {

using Json = nlohmann::ordered_json;

void print_json(const Json& value, std::ostream& out);

/// A row for each object, with these keys as its columns.
void print_table(const Json& rows, const std::vector<std::string>& keys, std::ostream& out);

/// A line for each key of an object.
void print_fields(const Json& object, std::ostream& out);

}  // namespace tilewright::cli
