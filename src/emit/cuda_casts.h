#pragma once

#include "emit/dialect.h"

namespace tilewright::emit {

/// numeric::convert in CUDA C++, where at least one of the types is a float.
std::string cuda_cast(const std::string& value, DType from, DType to, const arch::Target& target,
                      Prelude& prelude);

}  // namespace tilewright::emit
