#include "passes/matrix_products.h"
#include "passes/parallel_loops.h"
#include "passes/passes.h"
#include "passes/reductions.h"
#include "passes/staged_stores.h"
#include "passes/statements.h"
#include "passes/teams.h"

namespace tilewright::passes {
namespace {

/// The arrays that hold each thread's share of the fragments.
class Registers {
 public:
  explicit Registers(Context& context) : context_(context) {}

  /// `by_slot` says that the block indexes fragments by register slot already.
  void replace_fragments(ir::Block& block, bool by_slot) {
    ir::redirect(block, [&](ir::Buffer& buffer, std::vector<Expr>& indices) {
      if (buffer->space != ir::Space::Fragment) return;
      if (!by_slot) indices = {context_.layouts.at(buffer).position_of(indices).slot};
      buffer = array_for(buffer);
    });
  }

 private:
  ir::Buffer array_for(const ir::Buffer& fragment) {
    ir::Buffer& array = arrays_[fragment];
    if (array) return array;
    const int64_t slots = context_.layouts.at(fragment).size(Input::Register);
    check_size(fragment, ceil_div(slots * bytes_of(fragment->dtype), 4));
    array = make_local(fragment->name, fragment->dtype, slots);
    context_.kernel.tiles.push_back({fragment, array, context_.layouts.at(fragment)});
    return array;
  }

  void check_size(const ir::Buffer& fragment, int64_t registers) const {
    const arch::Target& target = context_.target;
    if (registers <= target.registers_per_thread * 2 &&
        registers * context_.threads < target.registers_per_multiprocessor)
      return;
    fail_at<CompileError>(
        fragment->where,
        "the fragment '{}' is too large: it needs {} registers in each of {} threads, but {} has {} "
        "for a thread and {} for a block; use a smaller tile",
        fragment->name, registers, context_.threads, target.name, target.registers_per_thread,
        target.registers_per_multiprocessor);
  }

  Context& context_;
  std::map<ir::Buffer, ir::Buffer> arrays_;
};

}  // namespace

void lower_tile_statements(Context& context) {
  const std::set<int> stageable =
      context.team_warps.empty() ? stageable_parameters(context.kernel) : std::set<int>();
  Registers registers(context);
  transform_in_teams(context, context.kernel.body, [&](ir::Stmt&& stmt, ir::Block& out) {
    ir::Block lowered;
    bool by_slot = true;
    if (const auto* loop = stmt.as<ir::Parallel>()) {
      lowered.push_back(
          step("parallel loop", lower_parallel(*loop, stageable, stmt.where, context), stmt.where));
      by_slot = false;
    } else if (const auto* gemm = stmt.as<ir::Gemm>()) {
      lowered.push_back(step("gemm", lower_gemm(*gemm, context), stmt.where));
    } else if (const auto* reduce = stmt.as<ir::Reduce>()) {
      lowered = lower_reduction(*reduce, stmt.where, context);
    } else {
      out.push_back(std::move(stmt));
      return;
    }
    registers.replace_fragments(lowered, by_slot);
    append(out, std::move(lowered));
  });
  registers.replace_fragments(context.kernel.body, false);
}

}  // namespace tilewright::passes
