#pragma once

#include "runtime/gpu_executor.h"

// Each vendor's part of load_module. The device is current.
namespace tilewright::runtime {

std::unique_ptr<GpuModule> load_cuda_module(const Plan& plan, const toolchain::DeviceCode& code,
                                            const arch::Target& target, Device device);
std::unique_ptr<GpuModule> load_hip_module(const Plan& plan, const toolchain::DeviceCode& code,
                                           const arch::Target& target, Device device);

}  // namespace tilewright::runtime
