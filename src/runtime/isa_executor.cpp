#include "runtime/isa_executor.h"

#include <algorithm>

#include "runtime/amd_launch.h"

namespace tilewright::runtime {
namespace {

std::vector<amdgcn::MemoryRange> memory_of(const Plan& plan, const Call& call) {
  std::vector<amdgcn::MemoryRange> ranges;
  for (int parameter = 0; parameter < plan.signature.parameter_count; ++parameter) {
    if (!plan.signature.slots[parameter].is_tensor || call.tensor(parameter).empty()) continue;
    const Range bytes = call.tensor(parameter).bytes();
    ranges.push_back({.data = reinterpret_cast<const void*>(bytes.first),
                      .bytes = static_cast<std::size_t>(bytes.size()),
                      .writable = std::ranges::count(plan.written, parameter) > 0});
  }
  return ranges;
}

}  // namespace

void run_code_object(const Plan& plan, const amdgcn::CodeObject& code, const arch::Target& target,
                     const Call& call, amdgcn::Launch settings) {
  const std::vector<std::byte> arguments = pack_arguments(call);
  settings.arguments = arguments;
  settings.memory = memory_of(plan, call);
  for (const LaunchPlan& launch : plan.launches) {
    const std::optional<Grid> grid = grid_of(launch, call, target.multiprocessors);
    if (!grid) continue;
    settings.grid = *grid;
    settings.block = {launch.threads, 1, 1};
    code.launch(launch.entry, settings);
  }
}

}  // namespace tilewright::runtime
