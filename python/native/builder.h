#pragma once

#include "lang/builder.h"
#include "module.h"

namespace tilewright::python {

/// ir::Buffer as a class of its own.
struct BufferHandle {
  ir::Buffer buffer;
};

void bind_tile_operations(nb::module_& m);

}  // namespace tilewright::python
