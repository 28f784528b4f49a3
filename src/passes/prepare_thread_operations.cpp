#include <algorithm>
#include <utility>

#include "passes/passes.h"
#include "passes/statements.h"

namespace tilewright::passes {
namespace {

bool is_warp_size(const Expr& e) { return e->op == ir::Op::WarpSize; }

void fix_warp_size(Context& context) {
  const Expr lanes = ir::constant(context.target.lanes);
  const auto fixed = [&](const Expr& e) { return is_warp_size(e) ? lanes : e; };
  ir::walk(context.kernel.body, [&](ir::Stmt& stmt) {
    const auto* check = stmt.as<ir::Assert>();
    if (check != nullptr && ir::contains(check->condition, is_warp_size) &&
        ir::is_constant(ir::rewrite(check->condition, fixed), 0)) {
      fail_at<CompileError>(stmt.where, "{}: {} has {} lanes", check->message, context.target.name,
                            context.target.lanes);
    }
  });
  ir::rewrite(context.kernel.body, fixed);
}

/// "block 3, 0 thread 5: ", in the program's own numbering.
void label(ir::Print& line, const ir::Kernel& kernel) {
  std::vector<Expr> values = kernel.block_indices;
  std::vector<std::string> texts(values.size(), ", ");
  texts.front() = "block (";
  texts.emplace_back(") thread ");
  values.push_back(kernel.thread_index);
  line.texts.front().insert(0, ": ");
  line.texts.insert(line.texts.begin(), texts.begin(), texts.end());
  line.values.insert(line.values.begin(), values.begin(), values.end());
}

ir::Access* result_of(ir::Stmt& stmt) {
  if (auto* atomic = stmt.as<ir::Atomic>()) return &atomic->previous;
  if (auto* call = stmt.as<ir::Call>()) return &call->result;
  return nullptr;
}

}  // namespace

void prepare_thread_operations(Context& context) {
  fix_warp_size(context);
  std::set<ir::Buffer> read;
  for (const ir::Use& use : ir::uses_in(context.kernel.body)) {
    if (use.reads) read.insert(use.buffer);
  }
  ir::transform(context.kernel.body, [&](ir::Stmt&& stmt, ir::Block& out) {
    if (const auto* check = stmt.as<ir::Assert>(); check != nullptr && ir::is_constant(check->condition, 1))
      return;
    if (auto* line = stmt.as<ir::Print>()) label(*line, context.kernel);
    ir::Access* const result = result_of(stmt);
    if (result != nullptr && !read.contains(result->buffer)) *result = {};
    // A mask may skip the statement.
    if (result != nullptr && result->buffer)
      out.push_back({ir::Store{*result, ir::constant(0, result->buffer->dtype)}, stmt.where});
    out.push_back(std::move(stmt));
  });
}

}  // namespace tilewright::passes
