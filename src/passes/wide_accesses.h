#pragma once

#include "passes/context.h"

// Ways to move several of a thread's elements between registers and memory at once.
namespace tilewright::passes {

/// The element that a thread touches for a register slot.
using IndexMap = std::function<std::vector<Expr>(const Expr& slot, const Expr& thread)>;

struct WideAccess {
  enum class Kind { Vector, Matrices, TransposedMatrices, Columns };

  Kind kind = Kind::Vector;
  /// Consecutive slots that one instruction covers. 1 means there is no better way than element by element.
  int64_t slots = 1;
};

struct AccessPattern {
  ir::Buffer buffer;
  IndexMap indices;
  bool store = false;
  /// How many slots there are.
  int64_t slots = 1;
  /// Aligned runs of this many slots are masked together or not at all.
  int64_t longest_run = 1;
  /// Every lane of a warp takes part, for every slot.
  bool whole_warps = false;
};

WideAccess widest_access(const AccessPattern& pattern, const Context& context);

/// How many consecutive elements one move can take, in a copy from a tensor to a whole shared tile.
int move_width(const ir::Copy& copy, const Context& context);

/// Moves the `access.slots` slots from `slot` on; `registers` is where the first of them is kept.
ir::Stmt move_slots(const AccessPattern& pattern, WideAccess access, const Expr& slot,
                    const ir::Access& registers, const Context& context);

}  // namespace tilewright::passes
