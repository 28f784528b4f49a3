#pragma once

#include "module.h"
#include "tilewright/tensor.h"

namespace tilewright::python {

/// Asks `array` for a DLPack capsule whose data is ready for work on `stream`. `capsule` keeps the memory
/// alive.
TensorView view_by_dlpack(nb::handle array, void* stream, nb::object& capsule);

}  // namespace tilewright::python
