#pragma once

#include "runtime/sycl_executor.h"

namespace tilewright::compiler {

/// The process's one SYCL device. The first call builds its worker, through the cache, and throws
/// ToolchainError if there is no icpx.
runtime::SyclDevice& sycl_device();

}  // namespace tilewright::compiler
