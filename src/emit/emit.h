#pragma once

#include <string>

#include "arch/target.h"
#include "ir/function.h"

namespace tilewright::emit {

/// Header-free source for a lowered function, with one `extern "C"` entry point for each kernel. The same
/// program always gives the same text. It must be compiled as C++17 without contraction of multiplies and
/// adds.
std::string emit_source(const ir::Function& function, const arch::Target& target);

}  // namespace tilewright::emit
