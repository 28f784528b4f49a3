#include "layout/tiles.h"
#include "passes/passes.h"
#include "passes/shared_accesses.h"

namespace tilewright::passes {
namespace {

/// Takes the widest of TMA's swizzles from which gemms load their operands without conflicts, if there is
/// one.
void narrow_panels(const ir::Buffer& tile, Context& context) {
  constexpr int kNarrowest = 32;
  // These gemms gain nothing from a producer, and their operands need the registers that it would take.
  if (tile->dtype == DType::Float64) return;
  const layout::SwizzleProblem reads = operand_reads(tile, context);
  for (int panel = context.swizzle_of(tile); panel >= kNarrowest && !reads.accesses.empty(); panel /= 2) {
    if (weighted_cycles(reads, layout::swizzled(reads.shape, reads.element_bytes, panel)) != 0) continue;
    context.panel_bytes[tile] = panel;
    return context.lay_out(tile);
  }
}

}  // namespace

void choose_shared_layouts(Context& context) {
  std::vector<ir::Buffer> chosen;
  for (const ir::Use& use : ir::uses_in(context.kernel.body)) {
    if (use.buffer->space != ir::Space::Shared || context.layouts.contains(use.buffer)) continue;
    context.lay_out(use.buffer);
    chosen.push_back(use.buffer);
  }
  if (!context.target.has(arch::Feature::TensorCopy) || context.hand_scheduled) return;
  for (const ir::Buffer& tile : chosen) narrow_panels(tile, context);
}

}  // namespace tilewright::passes
