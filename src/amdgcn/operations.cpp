#include "amdgcn/operations.h"

#include "support/diagnostics.h"

namespace tilewright::amdgcn {

const Operation* Operations::find(std::string_view name) {
  static const Operations table = [] {
    Operations all;
    add_integer_operations(all);
    add_float_operations(all);
    add_division_operations(all);
    add_conversions(all);
    return all;
  }();
  const auto found = table.by_name_.find(name);
  return found == table.by_name_.end() ? nullptr : &found->second;
}

void Operations::insert(std::string_view names, const Operation& operation) {
  for (const std::string_view name : split(names, ' '))
    ensure(by_name_.emplace(name, operation).second, "an opcode is defined twice");
}

}  // namespace tilewright::amdgcn
