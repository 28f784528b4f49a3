#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "arch/target.h"
#include "ir/function.h"
#include "tilewright/schedule.h"

namespace tilewright::passes {

struct LowerOptions {
  const arch::Target* target = nullptr;
  Schedule schedule;
  /// For each parameter, a power of two of bytes, at most 16 and at least the element's size. Above the
  /// element's size it promises that the tensor is not empty, that one axis is declared with stride 1, and
  /// that it divides the address, the bytes of that axis, and the bytes of every other stride, which are
  /// positive and below 2^40. A scalar's entry is ignored.
  std::vector<int> alignments;
  /// Called with each pass's name and result.
  std::function<void(std::string_view, const ir::Function&)> after_pass;
  /// As in CompileOptions.
  bool place_barriers = true;
};

/// Turns tile IR into thread IR. Throws CompileError if the program does not fit the target.
ir::Function lower(const ir::Function& function, const LowerOptions& options);

}  // namespace tilewright::passes
