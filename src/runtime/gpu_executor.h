#pragma once

#include <memory>

#include "arch/target.h"
#include "runtime/call.h"
#include "toolchain/device_code.h"

namespace tilewright::runtime {

/// The kind of GPU that runs the target's code.
Device::Kind device_kind_of(const arch::Target& target);

/// The newest target whose code the device runs. Throws ArgumentError if there is none.
const arch::Target& target_of_device(Device device);

/// Throws ArgumentError, naming a target that works, unless the device runs this one's code.
void check_device_runs(Device device, const arch::Target& target);

/// A plan's code, loaded on one device. The code stays loaded for the life of the process, since a queued
/// launch or a captured graph may still refer to it.
class GpuModule {
 public:
  virtual ~GpuModule() = default;

  /// Queues every launch of the plan.
  virtual void launch(const Call& call, void* stream) const = 0;
};

/// `plan` and `code` must outlive the module. Loading is safe while a graph is being captured.
std::unique_ptr<GpuModule> load_module(const Plan& plan, const toolchain::DeviceCode& code,
                                       const arch::Target& target, Device device);

}  // namespace tilewright::runtime
