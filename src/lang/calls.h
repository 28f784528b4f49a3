#pragma once

#include <optional>

#include "lang/builder.h"

namespace tilewright::lang {

/// Calls device code that the program imports. With no `result` type it returns an undefined Expr.
Expr call(Builder& builder, std::optional<DType> result, std::string function,
          std::vector<ir::Call::Argument> arguments);

}  // namespace tilewright::lang
