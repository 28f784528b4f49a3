#include "tuning/snapshot.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

#include "numeric/dtype.h"
#include "support/diagnostics.h"
#include "support/overloaded.h"

namespace tilewright::tuning {
namespace {

using runtime::Range;

constexpr int64_t kAlignment = 16;

int64_t address_of(const TensorView& tensor) { return reinterpret_cast<int64_t>(tensor.data); }

Range bytes_of_tensor(const TensorView& tensor) {
  std::vector<runtime::Axis> axes(tensor.shape.size());
  int64_t contiguous = 1;
  for (int64_t axis = std::ssize(axes) - 1; axis >= 0; contiguous *= tensor.shape[axis--]) {
    axes[axis] = {tensor.shape[axis], tensor.strides.empty() ? contiguous : tensor.strides.at(axis)};
  }
  const runtime::Strided strided{address_of(tensor), bytes_of(tensor.dtype), axes};
  if (!is_sub_byte(tensor.dtype) || strided.empty()) return strided.bytes();
  return {strided.address + (strided.offsets().first >> 1), strided.address + (strided.offsets().last >> 1)};
}

/// The disjoint ranges that the tensors cover, in order.
std::vector<Range> covered_by(const std::vector<Argument>& arguments) {
  std::vector<Range> ranges;
  for (const Argument& argument : arguments) {
    const auto* tensor = std::get_if<TensorView>(&argument);
    if (tensor != nullptr && bytes_of_tensor(*tensor).size() > 0) ranges.push_back(bytes_of_tensor(*tensor));
  }
  std::sort(ranges.begin(), ranges.end(), [](Range a, Range b) { return a.first < b.first; });
  std::vector<Range> merged;
  for (const Range range : ranges) {
    if (merged.empty() || range.first > merged.back().last) merged.push_back(range);
    merged.back().last = std::max(merged.back().last, range.last);
  }
  return merged;
}

std::string read(Device device, Range range) {
  const int64_t padding = range.first % kAlignment;
  std::string bytes(padding + range.size(), '\0');
  const auto* source = reinterpret_cast<const char*>(range.first);
  if (device.is_gpu()) {
    runtime::synchronize_device(device);
    runtime::copy_to_host(device, bytes.data() + padding, source, range.size());
  } else {
    std::memcpy(bytes.data() + padding, source, range.size());
  }
  return bytes;
}

/// Fills the tensor's segment if it is the first there. An empty tensor gets an empty segment.
Snapshot::Tensor place(const TensorView& view, const std::vector<Range>& ranges, Snapshot& snapshot) {
  Snapshot::Tensor tensor{view.dtype, view.shape, view.strides, view.read_only};
  if (bytes_of_tensor(view).size() == 0) {
    tensor.segment = static_cast<int>(snapshot.segments.size());
    snapshot.segments.emplace_back();
    return tensor;
  }
  const auto range =
      std::find_if(ranges.begin(), ranges.end(), [&](Range r) { return address_of(view) <= r.last; });
  tensor.segment = static_cast<int>(range - ranges.begin());
  tensor.offset = address_of(view) - range->first + range->first % kAlignment;
  std::string& segment = snapshot.segments[tensor.segment];
  if (segment.empty()) segment = read(view.device, *range);
  return tensor;
}

TensorView view_of(const Snapshot::Tensor& tensor, char* segment, Device device) {
  return {segment + tensor.offset, tensor.dtype, tensor.shape, tensor.strides, device, tensor.read_only};
}

}  // namespace

Snapshot take_snapshot(const std::vector<Argument>& arguments) {
  const std::vector<Range> ranges = covered_by(arguments);
  Snapshot snapshot;
  snapshot.segments.resize(ranges.size());
  for (const Argument& argument : arguments) {
    std::visit(Overloaded{[&](const TensorView& view) {
                            snapshot.arguments.emplace_back(place(view, ranges, snapshot));
                          },
                          [&](auto scalar) { snapshot.arguments.emplace_back(scalar); }},
               argument);
  }
  return snapshot;
}

std::string describe(const std::vector<Argument>& arguments) {
  std::string text;
  for (const Argument& argument : arguments) {
    text += std::visit(Overloaded{[](const TensorView& tensor) {
                                    return fmt::format(
                                        "{}[{}][{}]+{};", name_of(tensor.dtype), fmt::join(tensor.shape, ","),
                                        fmt::join(tensor.strides, ","), address_of(tensor) % kAlignment);
                                  },
                                  [](auto scalar) { return fmt::format("{};", scalar); }},
                       argument);
  }
  return text;
}

std::vector<TensorView> tensors_of(Snapshot& snapshot) {
  std::vector<TensorView> views;
  for (const auto& argument : snapshot.arguments) {
    if (const auto* tensor = std::get_if<Snapshot::Tensor>(&argument))
      views.push_back(view_of(*tensor, snapshot.segments.at(tensor->segment).data(), Device{}));
  }
  return views;
}

Buffers::Buffers(const Snapshot& snapshot, Device device) : device_(device) {
  std::vector<char*> starts;
  starts.reserve(snapshot.segments.size());
  for (const std::string& segment : snapshot.segments) starts.push_back(hold(segment));
  for (const auto& argument : snapshot.arguments) {
    std::visit(Overloaded{[&](const Snapshot::Tensor& tensor) {
                            arguments_.emplace_back(view_of(tensor, starts.at(tensor.segment), device));
                          },
                          [&](auto scalar) { arguments_.emplace_back(scalar); }},
               argument);
  }
}

TensorView Buffers::allocate(DType dtype, const std::vector<int64_t>& shape) {
  TensorView tensor{nullptr, dtype, shape, {}, device_};
  tensor.data = hold(std::string(bytes_of_tensor(tensor).size(), '\xff'));
  return tensor;
}

char* Buffers::hold(const std::string& bytes) {
  auto* start = reinterpret_cast<char*>(allocations_.emplace_back(device_, std::ssize(bytes)).address());
  if (bytes.empty()) return start;
  if (device_.is_gpu()) {
    runtime::copy_to_device(device_, start, bytes.data(), bytes.size());
  } else {
    bytes.copy(start, bytes.size());
  }
  return start;
}

}  // namespace tilewright::tuning
