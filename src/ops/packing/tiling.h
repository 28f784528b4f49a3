#pragma once

#include <array>

#include "arch/instruction.h"
#include "layout/layout.h"
#include "tilewright/packing.h"

namespace tilewright::packing {

/// How one role's tile is stored. An rhs is stored transposed, so its rows run along N and its columns along
/// K.
struct Tiling {
  /// Offset -> (row, column).
  layout::Layout layout{2};
  Shape inner_shape;

  int64_t rows() const { return layout.extent(0); }
  int64_t columns() const { return layout.extent(1); }
  int64_t elements() const { return layout.size(layout::Input::Offset); }
};

struct Plan::State {
  const arch::Target* target = nullptr;
  const arch::Instruction* instruction = nullptr;
  DType dtype{};
  Factors factors;
  std::array<Tiling, 3> tilings;
  std::string text;
};

inline const Tiling& tiling_of(const Plan& plan, Role role) {
  return plan.state().tilings.at(static_cast<size_t>(role));
}

/// Starts from the order of the instruction's own lanes and slots, and adds the factors to it.
Tiling derive_tiling(const arch::Instruction& instruction, const Factors& factors, Role role);

/// The instructions that can multiply packed operands of `dtype`, in the target's order. Throws ArgumentError
/// if there are none.
std::vector<const arch::Instruction*> packable_instructions(const arch::Target& target, DType dtype);

inline layout::Layout transposed(const layout::Layout& layout) { return layout.project(std::array{1, 0}, 2); }

}  // namespace tilewright::packing
