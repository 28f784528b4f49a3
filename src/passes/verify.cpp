#include <algorithm>
#include <utility>

#include "passes/passes.h"
#include "passes/statements.h"
#include "passes/uniformity.h"

namespace tilewright::passes {
namespace {

void check_available(const arch::Instruction& instruction, const arch::Target& target, SourceLocation where) {
  if (std::ranges::count(arch::instructions_for(target), &instruction) != 0) return;
  fail_at<CompileError>(where,
                        "this emitter uses {} of {}, which {} lacks; compile for that target, or make an "
                        "emitter with this target and types that it has",
                        instruction.name, instruction.targets.front(), target.name);
}

}  // namespace

void verify(Context& context) {
  const Uniformity uniformity(context.kernel);
  ir::walk(std::as_const(context.kernel.body), [&](const ir::Stmt& stmt) {
    if (const auto* mma = stmt.as<ir::Mma>()) check_available(*mma->instruction, context.target, stmt.where);
    if (!is_collective(stmt) || !uniformity.varies(stmt)) return;
    fail_at<CompileError>(
        stmt.where,
        "copy, fill, gemm, reductions and Parallel loops need every thread of the block to agree, "
        "but this line depends on the thread; use values that are the same in all threads");
  });
}

}  // namespace tilewright::passes
