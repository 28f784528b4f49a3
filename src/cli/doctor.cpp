#include <algorithm>

#include "cli/command.h"
#include "cli/report.h"
#include "compiler/cache.h"
#include "compiler/options.h"
#include "runtime/device.h"
#include "runtime/driver.h"
#include "runtime/gpu_executor.h"
#include "support/diagnostics.h"
#include "toolchain/icpx.h"
#include "toolchain/llvm.h"
#include "toolchain/nvrtc.h"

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

Json probe_clang() {
  const toolchain::LlvmInfo& llvm = toolchain::llvm_info();
  // Finding clang is not enough: the programs beside it may be missing.
  toolchain::disassemble(toolchain::assemble(toolchain::compile_hip("", "gfx942"), "gfx942"));
  return {{"version", llvm.version}, {"path", llvm.clang}};
}

Json probe_icpx() {
  const toolchain::IcpxInfo& icpx = toolchain::icpx_info();
  return {{"version", icpx.version}, {"path", icpx.path}, {"devices", toolchain::sycl_devices()}};
}

Json probe_driver() { return {{"cuda_version", runtime::driver_of(Device::Kind::Cuda).version()}}; }
Json probe_hip() { return {{"version", runtime::driver_of(Device::Kind::Rocm).version()}}; }

Json describe_gpu(Device device) {
  const runtime::DeviceInfo& info = runtime::device_info(device);
  Json gpu = {{"device", runtime::to_text(device)},
              {"name", info.name},
              {"architecture", info.architecture},
              {"multiprocessors", info.multiprocessors},
              {"memory_bytes", info.memory_bytes}};
  try {
    gpu["target"] = runtime::target_of_device(device).name;
  } catch (const ArgumentError& error) {
    gpu["error"] = error.what();
  }
  return gpu;
}

Json probe_gpus() {
  Json gpus = Json::array();
  for (const Device::Kind kind : {Device::Kind::Cuda, Device::Kind::Rocm}) {
    const int count = runtime::device_count(kind);
    for (int index = 0; index < count; ++index) gpus.push_back(describe_gpu({kind, index}));
  }
  return gpus;
}

Json usable_executors(const Json& report) {
  const auto has = [&](const char* compiler) { return !report[compiler].contains("error"); };
  Json executors = Json::array({"sim"});
  if (has("clang")) executors.push_back("isa");
  const bool has_gpu = std::any_of(report["gpus"].begin(), report["gpus"].end(), [&](const Json& gpu) {
    if (!gpu.contains("target")) return false;
    return has(arch::find_target(gpu["target"].get<std::string>()).vendor == arch::Vendor::Amd ? "clang"
                                                                                               : "nvrtc");
  });
  if (has_gpu) executors.push_back("gpu");
  if (has("icpx")) executors.push_back("sycl");
  return executors;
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
  Json report = {{"version", TILEWRIGHT_VERSION}, {"defaults", attempt(probe_defaults)},
                 {"nvrtc", attempt(probe_nvrtc)}, {"driver", attempt(probe_driver)},
                 {"clang", attempt(probe_clang)}, {"hip", attempt(probe_hip)},
                 {"icpx", attempt(probe_icpx)},   {"gpus", probe_gpus()},
                 {"cache", probe_cache()}};
  report["executors"] = usable_executors(report);
  (arguments.has("json") ? print_json : print_fields)(report, out);
  // The simulator needs neither a compiler nor a GPU, but nothing compiles under a bad default.
  return report["defaults"].contains("error") ? 1 : 0;
}

}  // namespace

Command doctor_command() {
  return {"doctor", "Report what this machine can compile and run.", "", {kJsonOption}, diagnose};
}

}  // namespace tilewright::cli
