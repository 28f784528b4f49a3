#include "passes/passes.h"

namespace tilewright::passes {

void choose_shared_layouts(Context& context) {
  for (const ir::Use& use : ir::uses_in(context.kernel.body)) {
    if (use.buffer->space == ir::Space::Shared && !context.layouts.contains(use.buffer))
      context.lay_out(use.buffer);
  }
}

}  // namespace tilewright::passes
