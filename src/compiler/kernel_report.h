#pragma once

#include <string>

#include "tilewright/kernel.h"

namespace tilewright::compiler {

/// What Kernel::report writes, as one element for another page, such as a notebook.
std::string report_element(const Kernel& kernel);

}  // namespace tilewright::compiler
