#pragma once

#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "migrate/source.h"

namespace tilewright::migrate {

/// Every definition and call of the macros of some files, whatever conditions they stand under.
class MacroTable {
 public:
  explicit MacroTable(const std::vector<const Source*>& sources);

  bool defines(std::string_view name) const { return definitions_.contains(name); }

  /// The strings that `span` of `stream` may expand to. If it is in the body of `within`, each call of that
  /// macro counts. All calls together do work in proportion to the sources' size, and later ones find
  /// nothing.
  std::vector<std::string> strings(const Stream& stream, Span span, const Macro* within);

 private:
  friend class Expansion;

  struct Call {
    const Stream* stream;
    int open;
    const Macro* within;
  };

  void index_calls(const Stream& stream, const Macro* within);

  std::unordered_map<std::string_view, std::vector<const Macro*>> definitions_;
  std::unordered_map<std::string_view, std::vector<Call>> calls_;
  long long budget_ = 1 << 20;
};

}  // namespace tilewright::migrate
