#pragma once

#include <map>
#include <set>
#include <string>
#include <string_view>

namespace tilewright::emit {

/// Turns the program's names, which may be any text, into distinct identifiers that mean nothing else.
class Names {
 public:
  std::string fresh(std::string_view wanted);
  /// Lets a later scope have the identifier again.
  void release(const std::string& name) { taken_.erase(name); }

 private:
  std::set<std::string> taken_;
};

}  // namespace tilewright::emit
