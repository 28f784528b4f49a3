#pragma once

#include <optional>

#include "ir/expr.h"

// Fast forms of the common operations. ir::evaluate defines them all, and runs the rest.
namespace tilewright::sim {

/// A warp's width must be a multiple of this.
constexpr int kLaneGroup = 32;

/// out[i] = op(a[i], b[i], c[i]), on values in numeric/convert.h's form. It is safe on any bits, so inactive
/// lanes need no mask. `out` overlaps no operand.
using LaneLoop = void (*)(uint64_t* out, const uint64_t* a, const uint64_t* b, const uint64_t* c, int lanes);

struct LaneLoops {
  /// Computes lane 0 only.
  LaneLoop uniform = nullptr;
  LaneLoop varying = nullptr;
};

/// `operand` is the type of the first operand.
std::optional<LaneLoops> find_lane_loops(ir::Op op, DType result, DType operand);

}  // namespace tilewright::sim
