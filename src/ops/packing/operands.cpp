#include "ops/packing/operands.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "numeric/dtype.h"
#include "ops/packing/tiling.h"
#include "runtime/device.h"
#include "runtime/strided.h"
#include "support/diagnostics.h"

namespace tilewright::packing {
namespace {

Shape dense_strides(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t axis = shape.size(); axis-- > 1;) strides[axis - 1] = strides[axis] * shape[axis];
  return strides;
}

bool is_contiguous(const TensorView& tensor) {
  const Shape dense = dense_strides(tensor.shape);
  for (size_t axis = 0; axis < dense.size(); ++axis) {
    if (tensor.shape[axis] > 1 && tensor.strides[axis] != dense[axis]) return product(tensor.shape) == 0;
  }
  return true;
}

std::vector<runtime::Axis> axes_of(const TensorView& tensor) {
  std::vector<runtime::Axis> axes;
  for (size_t i = 0; i < tensor.shape.size(); ++i) axes.push_back({tensor.shape[i], tensor.strides[i]});
  return axes;
}

}  // namespace

TensorView checked_view(const TensorView& tensor, std::string_view name) {
  TensorView view = tensor;
  if (view.strides.empty()) view.strides = dense_strides(view.shape);
  if (view.strides.size() != view.shape.size())
    fail<ArgumentError>("'{}' has {} axes but {} strides", name, view.shape.size(), view.strides.size());
  if (view.data == nullptr && product(view.shape) != 0)
    fail<ArgumentError>("'{}' has shape {} but a null address", name, view.shape);
  return view;
}

void check_dtype(const Plan& plan, Role role, const TensorView& tensor, std::string_view name) {
  if (tensor.dtype == plan.dtype(role)) return;
  fail<ArgumentError>(
      "'{}' has dtype {}, but an {} is {} under the plan ({}); convert it, or use another plan", name,
      name_of(tensor.dtype), name_of(role), name_of(plan.dtype(role)), plan.text());
}

TensorView as_tiles(const Plan& plan, Role role, const Shape& shape, const TensorView& packed,
                    std::string_view name) {
  check_dtype(plan, role, packed, name);
  if (const Shape wanted = plan.packed_shape(role, shape); packed.shape != wanted) {
    fail<ArgumentError>("'{}' has shape {}, but an {} of shape {} packs to {} under the plan ({})", name,
                        packed.shape, name_of(role), shape, wanted, plan.text());
  }
  TensorView tiles = checked_view(packed, name);
  if (!is_contiguous(tiles)) {
    fail<ArgumentError>("a packed tensor is contiguous, but '{}' has strides {}; pass a contiguous copy",
                        name, tiles.strides);
  }
  const size_t batch_axes = shape.size() - 2;
  tiles.shape = {product(std::span(shape).first(batch_axes)), packed.shape[batch_axes],
                 packed.shape[batch_axes + 1], tiling_of(plan, role).elements()};
  tiles.strides = dense_strides(tiles.shape);
  return tiles;
}

void check_output(const TensorView& out, std::string_view out_name, const TensorView& input,
                  std::string_view input_name) {
  if (out.device != input.device) {
    fail<ArgumentError>("'{}' is on {}, but '{}' is on {}; move them to one device", out_name,
                        runtime::to_text(out.device), input_name, runtime::to_text(input.device));
  }
  if (out.read_only) fail<ArgumentError>("'{}' is read-only; pass an array that may be written", out_name);
  const std::vector<runtime::Axis> out_axes = axes_of(out);
  const std::vector<runtime::Axis> input_axes = axes_of(input);
  const runtime::Strided written{reinterpret_cast<int64_t>(out.data), bytes_of(out.dtype), out_axes};
  if (overlaps_itself(written))
    fail<ArgumentError>("elements of '{}' share an address, since its strides are {}", out_name, out.strides);
  if (overlap(written, {reinterpret_cast<int64_t>(input.data), bytes_of(input.dtype), input_axes}))
    fail<ArgumentError>("'{}' shares memory with '{}'; pass a separate array", out_name, input_name);
}

}  // namespace tilewright::packing
