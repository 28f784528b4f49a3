#pragma once

#include <string>
#include <string_view>

#include "arch/target.h"
#include "ir/function.h"

namespace tilewright::emit {

/// Header-free source for a lowered function, with one `extern "C"` entry point for each kernel. The same
/// program always gives the same text. It must be compiled as C++17 without contraction of multiplies and
/// adds.
std::string emit_source(const ir::Function& function, const arch::Target& target);

/// SYCL source differs: it includes SYCL's header or ours, and its entry points are host functions of this
/// name, which submit a kernel to a queue.
std::string sycl_launcher_name(std::string_view kernel);

}  // namespace tilewright::emit
