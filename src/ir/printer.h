#pragma once

#include <string>

#include "ir/function.h"

namespace tilewright::ir {

std::string to_text(const Expr& e);
/// "[128, K]".
std::string to_text(const std::vector<Expr>& list);
std::string to_text(const Function& function);

}  // namespace tilewright::ir
