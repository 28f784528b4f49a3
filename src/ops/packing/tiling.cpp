#include "ops/packing/tiling.h"

#include <algorithm>

namespace tilewright::packing {
namespace {

using layout::Input;
using layout::Layout;

constexpr int kRow = 0;
constexpr int kColumn = 1;

/// Stores a fragment lane after lane, each lane's slots together. Lanes that only repeat others are left out.
/// `unroll_k` instructions share a lane's run of memory, yet each keeps its own stretch of K.
Tiling lane_after_lane(const Layout& fragment, int unroll_k) {
  const Layout unrolled = fragment.repeat(Input::Register, unroll_k, kColumn);
  Shape shape{unroll_k, fragment.size(Input::Register)};
  std::vector<layout::Digit> digits;
  for (const Input input : {Input::Register, Input::Thread}) {
    for (const layout::Digit& digit : unrolled.digits()) {
      if (digit.input != input || digit.axis == layout::kReplicated) continue;
      digits.push_back({Input::Offset, digit.extent, digit.axis, digit.stride});
      if (input == Input::Thread) shape.insert(shape.begin(), digit.extent);
    }
  }
  return {Layout(2, std::move(digits)), std::move(shape)};
}

/// Prepends the repeat within a subgroup, and then the subgroup.
Tiling repeated(Tiling tiling, int axis, int unroll, int subgroups) {
  for (const int count : {unroll, subgroups}) {
    tiling.layout = tiling.layout.repeat(Input::Offset, count, axis);
    tiling.inner_shape.insert(tiling.inner_shape.begin(), count);
  }
  std::erase(tiling.inner_shape, 1);
  return tiling;
}

}  // namespace

Tiling derive_tiling(const arch::Instruction& instruction, const Factors& factors, Role role) {
  const auto [unroll_m, unroll_n, unroll_k, subgroups_m, subgroups_n] = factors;
  if (role == Role::Lhs)
    return repeated(lane_after_lane(instruction.a, unroll_k), kRow, unroll_m, subgroups_m);
  if (role == Role::Rhs)
    return repeated(lane_after_lane(transposed(instruction.b.value()), unroll_k), kRow, unroll_n,
                    subgroups_n);
  const Tiling row = repeated(lane_after_lane(instruction.d, 1), kColumn, unroll_n, subgroups_n);
  return repeated(row, kRow, unroll_m, subgroups_m);
}

}  // namespace tilewright::packing
