#include "runtime/gpu_executor.h"

#include "runtime/device.h"
#include "runtime/driver.h"

namespace tilewright::runtime {
namespace {

using cuda::check;
using cuda::driver;

constexpr std::size_t kMaxMapRank = 5;

bool runs(int capability, const arch::Target& target) {
  return capability == target.compute_capability ||
         (target.forward_compatible && capability > target.compute_capability);
}

/// Machine code runs only within its generation. Later ones compile the PTX.
cuda::Module load_module(const toolchain::DeviceCode& code, const arch::Target& target, int device) {
  const bool native = device_info(device).compute_capability / 10 == target.compute_capability / 10;
  const void* image = native ? static_cast<const void*>(code.cubin.data()) : code.ptx.c_str();
  cuda::Module module = nullptr;
  if (const cuda::Result result = driver().load_module(&module, image); result != cuda::kSuccess) {
    const toolchain::NvrtcInfo& nvrtc = toolchain::nvrtc_info();
    fail<ToolchainError>(
        "the driver, which supports CUDA {}, cannot load the {} {} from NVRTC {}.{}: {}. If NVRTC is the "
        "newer, "
        "update the driver or set TILEWRIGHT_NVRTC to an older library",
        cuda::driver_version(), target.name, native ? "cubin" : "PTX", nvrtc.major, nvrtc.minor,
        cuda::describe(result));
  }
  return module;
}

/// `cluster` is storage for the result to point to.
cuda::LaunchConfig configure(const LaunchPlan& launch, const Grid& grid, cuda::ClusterAttribute& cluster) {
  cuda::LaunchConfig config;
  for (std::size_t axis = 0; axis < grid.size(); ++axis)
    config.grid[axis] = static_cast<unsigned>(grid[axis]);
  config.block[0] = launch.threads;
  config.shared_bytes = static_cast<unsigned>(launch.shared_bytes);
  if (launch.cluster > 1) {
    cluster.blocks[0] = launch.cluster;
    config.attributes = &cluster;
    config.attribute_count = 1;
  }
  return config;
}

int64_t resident_blocks(cuda::Function function, const LaunchPlan& launch, const DeviceInfo& device) {
  int count = 0;
  if (launch.cluster == 1) {
    check(driver().resident_blocks(&count, function, launch.threads, launch.shared_bytes),
          "count resident blocks");
    return int64_t{count} * device.multiprocessors;
  }
  // A cluster cannot straddle the chip's processing clusters, so some multiprocessors may stay idle.
  cuda::ClusterAttribute cluster;
  const cuda::LaunchConfig config =
      configure(launch, {int64_t{launch.cluster} * device.multiprocessors, 1, 1}, cluster);
  check(driver().resident_clusters(&count, function, &config), "count resident clusters");
  return int64_t{count} * launch.cluster;
}

/// Elements travel as integers, since the float types could round or flush them.
cuda::MapType map_type(int element_bytes) {
  switch (element_bytes) {
    case 1: return cuda::MapType::UInt8;
    case 2: return cuda::MapType::UInt16;
    case 4: return cuda::MapType::UInt32;
    default: return cuda::MapType::UInt64;
  }
}

cuda::MapSwizzle map_swizzle(int bytes) {
  switch (bytes) {
    case 32: return cuda::MapSwizzle::Bytes32;
    case 64: return cuda::MapSwizzle::Bytes64;
    case 128: return cuda::MapSwizzle::Bytes128;
    default: return cuda::MapSwizzle::None;
  }
}

void encode(cuda::TensorMap& descriptor, const MapPlan& map, const Call& call) {
  const std::size_t rank = map.shape.size();
  ensure(rank >= 1 && rank <= kMaxMapRank, "a tensor map has one to five axes");
  std::array<uint64_t, kMaxMapRank> shape{};
  std::array<uint64_t, kMaxMapRank> byte_strides{};
  std::array<std::uint32_t, kMaxMapRank> box{};
  constexpr std::array<std::uint32_t, kMaxMapRank> kSteps = {1, 1, 1, 1, 1};
  for (std::size_t i = 0; i < rank; ++i) {
    shape[i] = call.evaluate(map.shape[i]);
    box[i] = static_cast<std::uint32_t>(map.box[i]);
    // The innermost stride is implied.
    if (i > 0) byte_strides[i - 1] = call.evaluate(map.strides[i]) * map.element_bytes;
  }
  const cuda::Result result = driver().encode_tensor_map(
      &descriptor, map_type(map.element_bytes), rank, reinterpret_cast<void*>(call.values[map.parameter]),
      shape.data(), byte_strides.data(), box.data(), kSteps.data(), cuda::MapInterleave::None,
      map_swizzle(map.swizzle_bytes), cuda::MapPromotion::Bytes256, cuda::MapFill::Zero);
  if (result != cuda::kSuccess) {
    fail<KernelError>("the CUDA driver cannot make a TMA descriptor for argument {} of {}: {}",
                      call.signature->slots[map.parameter].name, call.signature->name,
                      cuda::describe(result));
  }
}

}  // namespace

const arch::Target& target_of_device(int device) {
  const DeviceInfo& info = device_info(device);
  const arch::Target* best = nullptr;
  for (const arch::Target& target : arch::targets()) {
    if (!runs(info.compute_capability, target)) continue;
    if (best == nullptr || target.compute_capability > best->compute_capability) best = &target;
  }
  if (best == nullptr) {
    fail<ArgumentError>(
        "no target runs on cuda:{} ({}, compute capability {}.{}); use the executor \"sim\" and name a "
        "target",
        device, info.name, info.compute_capability / 10, info.compute_capability % 10);
  }
  return *best;
}

void check_device_runs(int device, const arch::Target& target) {
  const DeviceInfo& info = device_info(device);
  if (runs(info.compute_capability, target)) return;
  fail<ArgumentError>(
      "cuda:{} ({}) cannot run {} code; use the target \"{}\" or \"auto\", or the executor \"sim\"", device,
      info.name, target.name, target_of_device(device).name);
}

GpuModule::GpuModule(const Plan& plan, const toolchain::DeviceCode& code, const arch::Target& target,
                     int device)
    : plan_(plan), device_(device) {
  const cuda::RelaxedCaptureScope relaxed;
  const cuda::ContextScope context(device);
  cuda::Module module = load_module(code, target, device);
  for (const LaunchPlan& launch : plan.launches) entries_.push_back(prepare(module, launch));
}

GpuModule::Entry GpuModule::prepare(cuda::Module module, const LaunchPlan& launch) const {
  const DeviceInfo& info = device_info(device_);
  if (launch.shared_bytes > info.shared_bytes_per_block) {
    fail<CompileError>(
        "{} needs {} bytes of shared memory, but a block on cuda:{} ({}) has {}; use smaller tiles or fewer "
        "stages",
        plan_.signature.name, launch.shared_bytes, device_, info.name, info.shared_bytes_per_block);
  }
  Entry entry;
  check(driver().get_function(&entry.function, module, launch.entry.c_str()),
        "find the kernel in its module");
  check(driver().set_function_attribute(entry.function, cuda::FunctionAttribute::DynamicSharedBytes,
                                        static_cast<int>(launch.shared_bytes)),
        "reserve the kernel's shared memory");
  int registers = 0;
  check(driver().get_function_attribute(&registers, cuda::FunctionAttribute::Registers, entry.function),
        "count the kernel's registers");
  if (registers < launch.entry_registers) {
    fail<ToolchainError>(
        "{} was assembled with {} registers a thread, but would hang with fewer than {}; compile it with "
        "warp_specialize off in its schedule",
        plan_.signature.name, registers, launch.entry_registers);
  }
  if (launch.persistent) entry.resident_blocks = resident_blocks(entry.function, launch, info);
  return entry;
}

void GpuModule::launch(const Call& call, void* stream) const {
  const cuda::ContextScope context(device_);
  // The driver copies the parameters before it returns, so each thread reuses one set of buffers.
  thread_local std::vector<cuda::TensorMap> descriptors;
  thread_local std::vector<void*> parameters;
  for (std::size_t i = 0; i < entries_.size(); ++i) {
    const LaunchPlan& launch = plan_.launches[i];
    std::optional<Grid> grid = grid_of(launch, call);
    if (!grid) continue;
    if (launch.persistent) (*grid)[0] = persistent_blocks(launch, (*grid)[0], entries_[i].resident_blocks);

    parameters.clear();
    // A narrower parameter reads the low bytes, which come first.
    for (const int64_t& value : call.values) parameters.push_back(const_cast<int64_t*>(&value));
    descriptors.resize(launch.maps.size());
    for (std::size_t map = 0; map < launch.maps.size(); ++map) {
      encode(descriptors[map], launch.maps[map], call);
      parameters.push_back(&descriptors[map]);
    }
    cuda::ClusterAttribute cluster;
    cuda::LaunchConfig config = configure(launch, *grid, cluster);
    config.stream = stream;
    const cuda::Result result = driver().launch(&config, entries_[i].function, parameters.data(), nullptr);
    if (result != cuda::kSuccess) {
      fail<KernelError>("the CUDA driver cannot launch {} on cuda:{}: {}", plan_.signature.name, device_,
                        cuda::describe(result));
    }
  }
}

}  // namespace tilewright::runtime
