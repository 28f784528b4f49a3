#pragma once

#include "lang/builder.h"

namespace tilewright::python {

/// ir::Buffer as a class of its own.
struct BufferHandle {
  ir::Buffer buffer;
};

}  // namespace tilewright::python
