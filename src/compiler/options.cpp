#include "compiler/options.h"

#include <algorithm>

#include "runtime/device.h"
#include "runtime/driver.h"
#include "runtime/gpu_executor.h"
#include "support/diagnostics.h"
#include "support/environment.h"

namespace tilewright::compiler {
namespace {

const arch::Target& default_target() {
  static const arch::Target& target = arch::find_target("sm_90a");
  return target;
}

}  // namespace

const char* name_of(Executor executor) {
  if (executor == Executor::Auto) return "auto";
  return executor == Executor::Gpu ? "gpu" : "sim";
}

Executor parse_executor(const std::string& name) {
  const std::string chosen = name.empty() ? environment("TILEWRIGHT_EXECUTOR") : name;
  if (chosen.empty()) return Executor::Auto;
  for (const Executor executor : {Executor::Auto, Executor::Gpu, Executor::Sim}) {
    if (chosen == name_of(executor)) return executor;
  }
  fail<ArgumentError>("unknown executor \"{}\"{}; the executors are gpu, sim and auto", chosen,
                      name.empty() ? " in TILEWRIGHT_EXECUTOR" : "");
}

const arch::Target* parse_target(const std::string& name) {
  const std::string chosen = name.empty() ? environment("TILEWRIGHT_TARGET") : name;
  if (chosen.empty() || chosen == "auto" || chosen == "cuda") return nullptr;
  try {
    return &arch::find_target(chosen == "sm_90" ? "sm_90a" : chosen);
  } catch (const ArgumentError& error) {
    if (!name.empty()) throw;
    fail<ArgumentError>("TILEWRIGHT_TARGET: {}", error.what());
  }
}

Device execution_device(Executor executor, Device tensors) {
  if (executor == Executor::Sim) return {};
  if (executor == Executor::Auto || tensors.kind == Device::Kind::Cuda) return tensors;
  return {Device::Kind::Cuda, runtime::current_device()};
}

const arch::Target& choose_target(const arch::Target* named, Executor executor, Device tensors) {
  if (named != nullptr) return *named;
  const Device gpu = tensors.kind == Device::Kind::Cuda ? tensors : execution_device(executor, tensors);
  return gpu.kind == Device::Kind::Cuda ? runtime::target_of_device(gpu.index) : default_target();
}

const arch::Target& guess_target(const arch::Target* named, Executor executor) {
  if (named != nullptr) return *named;
  if (executor == Executor::Sim || !runtime::cuda::driver_is_initialised()) return default_target();
  try {
    return runtime::target_of_device(runtime::current_device());
  } catch (const Error&) {
    // The GPU or its driver is too old, but the call may yet be for the simulator.
    return default_target();
  }
}

std::vector<int> resolve_outputs(const ir::Function& function, const std::vector<int>& indices) {
  const int count = static_cast<int>(function.parameters.size());
  std::vector<int> outputs;
  const auto is_listed = [&](int parameter) {
    return std::count(outputs.begin(), outputs.end(), parameter) > 0;
  };
  for (const int index : indices) {
    if (index < -count || index >= count) {
      fail<ArgumentError>("the output index {} is out of range: {} has {} parameters", index, function.name,
                          count);
    }
    const int parameter = index < 0 ? index + count : index;
    const ir::Parameter& named = function.parameters[parameter];
    if (!named.tensor) {
      fail<ArgumentError>("the output index {} names the scalar {}; only a tensor can be an output", index,
                          named.scalar->name);
    }
    if (is_listed(parameter)) fail<ArgumentError>("the output indices name {} twice", named.tensor->name);
    outputs.push_back(parameter);
  }
  for (int parameter = 0; parameter < count; ++parameter) {
    if (function.parameters[parameter].output && !is_listed(parameter)) outputs.push_back(parameter);
  }
  return outputs;
}

}  // namespace tilewright::compiler
