#pragma once

#include "module.h"

namespace tilewright::python {

void bind_pictures(nb::module_& m);

}  // namespace tilewright::python
