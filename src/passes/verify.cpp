#include <utility>

#include "passes/passes.h"
#include "passes/statements.h"
#include "passes/uniformity.h"

namespace tilewright::passes {

void verify(Context& context) {
  const Uniformity uniformity(context.kernel);
  ir::walk(std::as_const(context.kernel.body), [&](const ir::Stmt& stmt) {
    if (!is_collective(stmt) || !uniformity.varies(stmt)) return;
    fail_at<CompileError>(
        stmt.where,
        "copy, fill, gemm, reductions and Parallel loops need every thread of the block to agree, "
        "but this line depends on the thread; use values that are the same in all threads");
  });
}

}  // namespace tilewright::passes
