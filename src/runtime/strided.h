#pragma once

#include <cstddef>
#include <functional>
#include <span>

#include "support/integers.h"

// Which bytes a strided tensor covers.
namespace tilewright::runtime {

struct Axis {
  int64_t extent = 0;
  /// In elements.
  int64_t stride = 0;
};

/// Inclusive; {0, -1} if there is nothing in it.
struct Range {
  int64_t first = 0;
  int64_t last = -1;

  int64_t size() const { return last - first + 1; }
};

struct Strided {
  int64_t address = 0;
  int64_t element_bytes = 1;
  std::span<const Axis> axes;

  bool empty() const;
  /// Element offsets from `address`.
  Range offsets() const;
  /// Addresses.
  Range bytes() const;
};

// These two are exact, unless the strides interleave so finely that a bounded search gives up and says yes.
/// Whether two elements share an address.
bool overlaps_itself(const Strided& tensor);
/// Whether they share a byte. Two column ranges of one matrix do not.
bool overlap(const Strided& a, const Strided& b);

/// Calls `visit` with ranges of addresses that together are the tensor's bytes and no others.
void for_each_run(const Strided& tensor, const std::function<void(Range)>& visit);

}  // namespace tilewright::runtime
