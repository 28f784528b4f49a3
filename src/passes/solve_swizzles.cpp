#include "passes/passes.h"
#include "passes/shared_accesses.h"

namespace tilewright::passes {
namespace {

void explain_conflicts(const ir::Buffer& tile, const TileTraffic& traffic, Context& context) {
  const auto& [problem, places] = traffic;
  int worst = 1;
  SourceLocation where;
  for (size_t i = 0; i < places.size(); ++i) {
    const int ways = count_conflicts(problem, context.layouts.at(tile), problem.accesses[i]).ways;
    if (ways > worst) std::tie(worst, where) = std::pair(ways, places[i]);
  }
  if (worst == 1) return;
  context.remark(where,
                 fmt::format("'{}' has {}-way bank conflicts here, in the best layout found that keeps "
                             "its {}-byte accesses whole",
                             tile->name, worst, problem.run_bytes));
}

}  // namespace

void solve_swizzles(Context& context) {
  for (auto& [tile, traffic] : sample_shared_accesses(context.kernel.body, context)) {
    // Direct copies fill one stage at a time, which must not be cut into panels with the next.
    traffic.problem.whole_rows = context.landing_elements.contains(tile) && tile->rank() == 2;
    Layout& layout = context.layouts.at(tile);
    layout::Solution solution = solve_swizzle(traffic.problem, layout);
    if (solution.layout != layout) context.panel_bytes.erase(tile);
    layout = std::move(solution.layout);
    if (solution.cycles > 0) explain_conflicts(tile, traffic, context);
  }
}

}  // namespace tilewright::passes
