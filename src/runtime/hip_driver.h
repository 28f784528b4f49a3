#pragma once

#include "runtime/driver.h"
#include "runtime/hip_api.h"

namespace tilewright::runtime::hip {

/// These load and start the HIP runtime if need be. They throw ToolchainError if there is none, or it finds
/// no GPU.
const Driver& driver();
const Api& api();

/// Whether we have started it. HIP cannot be asked, since any call starts it.
bool is_started();

}  // namespace tilewright::runtime::hip
