#include "runtime/nibbles.h"

namespace tilewright::runtime {

int packed_axis(const Slot& slot) {
  int axis = is_sub_byte(slot.dtype) ? static_cast<int>(slot.strides.size()) - 1 : -1;
  while (axis >= 0 && slot.strides[axis].constant() != 1) --axis;
  return axis;
}

TensorView as_nibbles(TensorView bytes, DType type, int axis) {
  const auto doubled = [](int64_t& count) { count = static_cast<int64_t>(static_cast<uint64_t>(count) * 2); };
  bytes.dtype = type;
  if (axis < 0 || axis >= std::ssize(bytes.shape)) return bytes;
  if (bytes.strides.empty()) {
    bytes.strides.assign(bytes.shape.size(), 1);
    for (size_t i = bytes.shape.size(); i-- > 1;)
      bytes.strides[i - 1] = static_cast<int64_t>(static_cast<uint64_t>(bytes.strides[i]) * bytes.shape[i]);
  }
  for (int i = 0; i < std::ssize(bytes.strides); ++i) {
    if (i != axis) doubled(bytes.strides[i]);
    if (i == axis && bytes.shape[i] == 1) bytes.strides[i] = 1;
  }
  doubled(bytes.shape[axis]);
  return bytes;
}

std::optional<TensorView> as_stand_in(const TensorView& view, const Slot& slot) {
  using enum DType;
  if (is_sub_byte(slot.dtype) && (view.dtype == UInt8 || view.dtype == Int8))
    return as_nibbles(view, slot.dtype, packed_axis(slot));
  if (!(slot.dtype == Float8E8M0 && view.dtype == UInt8) &&
      !(slot.dtype == TFloat32 && view.dtype == Float32))
    return std::nullopt;
  TensorView same_bits = view;
  same_bits.dtype = slot.dtype;
  return same_bits;
}

bool count_in_bytes(std::span<Axis> axes, int packed) {
  for (int i = 0; i < std::ssize(axes); ++i) {
    const auto [extent, stride] = axes[i];
    if (i == packed ? extent % 2 != 0 : extent > 1 && stride % 2 != 0) return false;
  }
  for (int i = 0; i < std::ssize(axes); ++i) (i == packed ? axes[i].extent : axes[i].stride) /= 2;
  return true;
}

}  // namespace tilewright::runtime
