#pragma once

#include "amdgcn/code_object.h"

namespace tilewright::amdgcn {

/// The kernels in the YAML that `llvm-readelf --notes` prints.
std::vector<KernelInfo> parse_metadata(std::string_view notes);

}  // namespace tilewright::amdgcn
