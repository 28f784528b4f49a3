#include <algorithm>

#include "cli/command.h"
#include "cli/report.h"
#include "compiler/cache.h"
#include "compiler/options.h"
#include "runtime/device.h"
#include "runtime/driver.h"
#include "runtime/gpu_executor.h"
#include "support/diagnostics.h"

namespace tilewright::cli {
namespace {

/// `probe`'s findings, or why there are none.
Json attempt(Json (*probe)()) {
  try {
    return probe();
  } catch (const Error& error) {
    return {{"error", error.what()}};
  }
}

Json probe_nvrtc() {
  const toolchain::NvrtcInfo& nvrtc = toolchain::nvrtc_info();
  // Loading is not enough: its builtins library may be missing.
  toolchain::compile_cuda("extern \"C\" __global__ void probe() {}", arch::targets().front());
  return {{"version", fmt::format("{}.{}", nvrtc.major, nvrtc.minor)}, {"path", nvrtc.path}};
}

Json probe_driver() { return {{"cuda_version", runtime::cuda::driver_version()}}; }

Json probe_gpus() {
  Json gpus = Json::array();
  for (int device = 0; device < runtime::device_count(); ++device) {
    const runtime::DeviceInfo& info = runtime::device_info(device);
    Json& gpu =
        gpus.emplace_back(Json{{"name", info.name},
                               {"compute_capability", fmt::format("{}.{}", info.compute_capability / 10,
                                                                  info.compute_capability % 10)},
                               {"multiprocessors", info.multiprocessors},
                               {"memory_bytes", info.memory_bytes}});
    try {
      gpu["target"] = runtime::target_of_device(device).name;
    } catch (const ArgumentError& error) {
      gpu["error"] = error.what();
    }
  }
  return gpus;
}

Json probe_cache() {
  const std::filesystem::path folder = compiler::cache_folder();
  const compiler::DiskCache cache(folder);
  const bool writable = cache.store("doctor", {});
  std::error_code ignored;
  if (writable) std::filesystem::remove(cache.path_of("doctor"), ignored);
  return {{"path", folder.string()}, {"writable", writable}};
}

Json probe_defaults() {
  const arch::Target* target = compiler::parse_target("");
  return {{"target", target != nullptr ? target->name : "auto"},
          {"executor", name_of(compiler::parse_executor(""))}};
}

int diagnose(const Arguments& arguments, std::ostream& out) {
  Json report = {{"version", TILEWRIGHT_VERSION},    {"defaults", attempt(probe_defaults)},
                 {"nvrtc", attempt(probe_nvrtc)},    {"driver", attempt(probe_driver)},
                 {"gpus", attempt(probe_gpus)},      {"cache", probe_cache()},
                 {"executors", Json::array({"sim"})}};
  const Json& gpus = report["gpus"];
  const bool has_gpu =
      std::any_of(gpus.begin(), gpus.end(), [](const Json& gpu) { return gpu.contains("target"); });
  if (has_gpu && !report["nvrtc"].contains("error")) report["executors"].push_back("gpu");
  (arguments.has("json") ? print_json : print_fields)(report, out);
  // The simulator needs neither NVRTC nor a GPU, but nothing compiles under a bad default.
  return report["defaults"].contains("error") ? 1 : 0;
}

}  // namespace

Command doctor_command() {
  return {"doctor", "Report what this machine can compile and run.", "", {kJsonOption}, diagnose};
}

}  // namespace tilewright::cli
