#pragma once

#include <vector>

#include "arch/target.h"
#include "runtime/call.h"
#include "runtime/cuda_api.h"
#include "toolchain/nvrtc.h"

namespace tilewright::runtime {

/// The newest target whose code the device runs. Throws ArgumentError if there is none.
const arch::Target& target_of_device(int device);

/// Throws ArgumentError, naming a target that works, unless the device runs this one's code.
void check_device_runs(int device, const arch::Target& target);

/// A plan's code, loaded on one device. The code stays loaded for the life of the process, since a queued
/// launch or a captured graph may still refer to it.
class GpuModule {
 public:
  /// `plan` must outlive this. Loading is safe while a graph is being captured.
  GpuModule(const Plan& plan, const toolchain::DeviceCode& code, const arch::Target& target, int device);

  int device() const { return device_; }

  /// Queues every launch of the plan.
  void launch(const Call& call, void* stream) const;

 private:
  struct Entry {
    cuda::Function function = nullptr;
    /// Of a persistent launch, the blocks that the device holds at once.
    int64_t resident_blocks = 0;
  };

  Entry prepare(cuda::Module module, const LaunchPlan& launch) const;

  const Plan& plan_;
  int device_;
  std::vector<Entry> entries_;
};

}  // namespace tilewright::runtime
