#pragma once

#include <cstdlib>
#include <memory>
#include <vector>

#include "runtime/call.h"
#include "runtime/device.h"

namespace tilewright::runtime {

/// Owns memory on the host or on a GPU.
class Allocation {
 public:
  /// On the host it starts as zeros, and pages that nothing touches cost nothing.
  Allocation(Device device, int64_t bytes);

  /// A multiple of 16.
  int64_t address() const;

 private:
  std::unique_ptr<void, void (*)(void*)> host_{nullptr, std::free};
  DeviceMemory device_;
};

/// Copies of a call's tensors, between the host and a GPU or within the host. They keep the originals'
/// strides and alignment classes, and tensors that share memory still do.
class Staging {
 public:
  /// `original` must outlive this. Outputs are not copied, but get room, which on the host holds zeros.
  Staging(const Call& original, Device target, void* stream);

  /// The same call on the copies.
  const Call& call() const { return staged_; }

  /// The bytes of each allocation that holds copies. Each starts at a multiple of 16.
  const std::vector<Range>& ranges() const { return ranges_; }

  /// Writes these parameters' elements, and no bytes between them, back to the originals.
  void copy_back(const std::vector<int>& parameters) const;

 private:
  int64_t allocate(int64_t bytes);
  void stage(std::span<const int> parameters, Range bytes);

  const Call& original_;
  Device source_;
  Device target_;
  void* stream_;
  Call staged_;
  std::vector<Allocation> allocations_;
  std::vector<Range> ranges_;
};

}  // namespace tilewright::runtime
