#pragma once

#include "runtime/cuda_api.h"
#include "runtime/driver.h"

namespace tilewright::runtime::cuda {

/// These load and start the driver if need be. They throw ToolchainError if there is none, or it finds no
/// GPU.
const Driver& driver();
const Api& api();

/// Whether the driver's library loads. Neither of these starts it, so `fork` stays safe.
bool is_installed();
/// Whether anything in the process has started the driver.
bool is_started();

}  // namespace tilewright::runtime::cuda
