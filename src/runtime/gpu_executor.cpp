#include "runtime/gpu_executor.h"

#include <sstream>

#include "runtime/driver.h"
#include "runtime/vendor_modules.h"

namespace tilewright::runtime {
namespace {

/// The processor must be the device's, and so must each feature that the target sets.
bool matches(const std::string& architecture, const std::string& offload_arch) {
  const std::string parts = ':' + architecture + ':';
  std::istringstream wanted(offload_arch);
  for (std::string part; std::getline(wanted, part, ':');) {
    if (parts.find(':' + part + ':') == std::string::npos) return false;
  }
  return true;
}

bool runs(Device device, const arch::Target& target) {
  const DeviceInfo& info = device_info(device);
  if (device.kind != device_kind_of(target) || !target.buildable) return false;
  if (device.kind == Device::Kind::Rocm) return matches(info.architecture, target.offload_arch);
  return info.compute_capability == target.compute_capability ||
         (target.forward_compatible && info.compute_capability > target.compute_capability);
}

void check_fits(const Plan& plan, Device device) {
  const DeviceInfo& info = device_info(device);
  for (const LaunchPlan& launch : plan.launches) {
    if (launch.shared_bytes <= info.shared_bytes_per_block) continue;
    fail<CompileError>(
        "{} needs {} bytes of shared memory, but a block on {} ({}) has {}; use smaller tiles or fewer "
        "stages",
        plan.signature.name, launch.shared_bytes, to_text(device), info.name, info.shared_bytes_per_block);
  }
}

}  // namespace

Device::Kind device_kind_of(const arch::Target& target) {
  return target.vendor == arch::Vendor::Amd ? Device::Kind::Rocm : Device::Kind::Cuda;
}

const arch::Target& target_of_device(Device device) {
  const arch::Target* best = nullptr;
  for (const arch::Target& target : arch::targets()) {
    if (!runs(device, target)) continue;
    if (best == nullptr || target.compute_capability > best->compute_capability) best = &target;
  }
  if (best == nullptr) {
    const DeviceInfo& info = device_info(device);
    fail<ArgumentError>("no target runs on {} ({}, {}); use the executor \"sim\" and name a target",
                        to_text(device), info.name, info.architecture);
  }
  return *best;
}

void check_device_runs(Device device, const arch::Target& target) {
  if (runs(device, target)) return;
  fail<ArgumentError>(
      "{} ({}) cannot run {} code; use the target \"{}\" or \"auto\", or the executor \"sim\"",
      to_text(device), device_info(device).name,
      target.offload_arch.empty() ? target.name : target.offload_arch, target_of_device(device).name);
}

std::unique_ptr<GpuModule> load_module(const Plan& plan, const toolchain::DeviceCode& code,
                                       const arch::Target& target, Device device) {
  check_fits(plan, device);
  const RelaxedCaptureScope relaxed(driver_of(device.kind).api());
  const DeviceScope scope(device);
  return (device.kind == Device::Kind::Cuda ? load_cuda_module : load_hip_module)(plan, code, target, device);
}

}  // namespace tilewright::runtime
