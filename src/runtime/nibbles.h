#pragma once

#include <span>

#include "runtime/plan.h"
#include "runtime/strided.h"
#include "tilewright/tensor.h"

// Tensors of 4-bit elements. A signature counts their elements, and a bound call their bytes.
namespace tilewright::runtime {

/// The axis along which the tensor keeps two elements in a byte, or -1.
int packed_axis(const Slot& slot);

/// The elements of `type` that bytes hold, two each along `axis`.
TensorView as_nibbles(TensorView bytes, DType type, int axis);

/// The view with the slot's type, if its own may stand for that: bytes for pairs of 4-bit elements, uint8 for
/// float8_e8m0fnu, and float32 for tfloat32.
std::optional<TensorView> as_stand_in(const TensorView& view, const Slot& slot);

/// Turns the axes of a packed tensor into those of its bytes. Returns false, and changes nothing, if it is
/// not made of whole bytes.
bool count_in_bytes(std::span<Axis> axes, int packed);

}  // namespace tilewright::runtime
