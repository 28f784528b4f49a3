#pragma once

#include <string>
#include <variant>
#include <vector>

#include "runtime/staging.h"
#include "tilewright/kernel.h"

namespace tilewright::tuning {

/// Arguments as plain data. Tensors keep their strides and alignment, and those that share memory still do.
struct Snapshot {
  struct Tensor {
    DType dtype{};
    std::vector<int64_t> shape;
    std::vector<int64_t> strides;
    bool read_only = false;
    int segment = 0;
    /// Of the first element, in bytes.
    int64_t offset = 0;
  };

  std::vector<std::variant<Tensor, int64_t, double>> arguments;
  /// Each stands for memory that starts at a multiple of 16.
  std::vector<std::string> segments;
};

/// Waits for the tensors' device.
Snapshot take_snapshot(const std::vector<Argument>& arguments);

/// Of the arguments' types, sizes, alignments and scalars, but not of the tensors' contents.
std::string describe(const std::vector<Argument>& arguments);

/// Views of the snapshot's own bytes.
std::vector<TensorView> tensors_of(Snapshot& snapshot);

/// Fresh buffers that hold a snapshot.
class Buffers {
 public:
  Buffers(const Snapshot& snapshot, Device device);

  const std::vector<Argument>& arguments() const { return arguments_; }
  /// A new output, in which every bit is set: NaN for most floats.
  TensorView allocate(DType dtype, const std::vector<int64_t>& shape);

 private:
  char* hold(const std::string& bytes);

  Device device_;
  std::vector<runtime::Allocation> allocations_;
  std::vector<Argument> arguments_;
};

}  // namespace tilewright::tuning
