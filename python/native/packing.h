#pragma once

#include "module.h"

namespace tilewright::python {

void bind_packing(nb::module_& m);

}  // namespace tilewright::python
