// The builder's jumps and imports.
#include <algorithm>

#include "lang/builder_state.h"

namespace tilewright::lang {

void Builder::jump(bool leaves_loop) {
  State& s = *state_;
  const auto loop = std::find_if(s.frames.rbegin(), s.frames.rend(), [](const State::Frame& frame) {
    return frame.owner.as<ir::For>() != nullptr || frame.owner.as<ir::Parallel>() != nullptr;
  });
  if (loop == s.frames.rend()) s.refuse("{} must be inside a loop", leaves_loop ? "break" : "continue");
  if (leaves_loop && loop->owner.as<ir::Parallel>() != nullptr)
    s.refuse("a Parallel loop's iterations have no order, so none can break; use continue, or a serial loop");
  s.append(ir::Jump{leaves_loop});
}

void Builder::import_source(std::string text) {
  if (text.find('\0') != std::string::npos) state_->refuse("imported source cannot hold a null character");
  std::vector<std::string>& sources = state_->function.imported_sources;
  if (std::ranges::count(sources, text) == 0) sources.push_back(std::move(text));
}

}  // namespace tilewright::lang
