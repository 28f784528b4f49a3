#pragma once

#include <cstdint>
#include <vector>

#include "tilewright/dtype.h"

namespace tilewright {

struct Device {
  enum class Kind { Host, Cuda, Rocm };
  Kind kind = Kind::Host;
  int index = 0;

  bool is_gpu() const { return kind != Kind::Host; }
  bool operator==(const Device&) const = default;
};

/// Memory that the caller owns. 4-bit elements lie two to a byte, and each counts in the shape and strides.
struct TensorView {
  void* data = nullptr;
  DType dtype = DType::Float32;
  std::vector<std::int64_t> shape;
  /// In elements. Empty means contiguous and row-major.
  std::vector<std::int64_t> strides;
  Device device;
  bool read_only = false;
};

}  // namespace tilewright
