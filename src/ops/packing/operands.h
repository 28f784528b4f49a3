#pragma once

#include <string_view>

#include "tilewright/packing.h"

// Checks of the tensors that packing's operators take. Each throws ArgumentError.
namespace tilewright::packing {

/// `tensor` with its strides spelled out, once its address and rank are sound.
TensorView checked_view(const TensorView& tensor, std::string_view name);

void check_dtype(const Plan& plan, Role role, const TensorView& tensor, std::string_view name);

/// A packed tensor as kernels take it, [batch, tiles, tiles, elements]. It must be what `shape` packs to.
TensorView as_tiles(const Plan& plan, Role role, const Shape& shape, const TensorView& packed,
                    std::string_view name);

/// That `out` may be written while `input` is read. Both have their strides spelled out.
void check_output(const TensorView& out, std::string_view out_name, const TensorView& input,
                  std::string_view input_name);

}  // namespace tilewright::packing
