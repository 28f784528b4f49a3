#include "runtime/amd_launch.h"
#include "runtime/hip_driver.h"
#include "runtime/vendor_modules.h"

namespace tilewright::runtime {
namespace {

using hip::api;
using hip::driver;

void* key(hip::LaunchKey which) { return reinterpret_cast<void*>(which); }

/// The code declares all of its LDS, so a launch adds none.
class HipModule final : public GpuModule {
 public:
  HipModule(const Plan& plan, Module module, Device device) : plan_(plan), device_(device) {
    for (const LaunchPlan& launch : plan.launches) entries_.push_back(prepare(module, launch));
  }

  void launch(const Call& call, void* stream) const override {
    const DeviceScope scope(device_);
    std::vector<std::byte> arguments = pack_arguments(call);
    std::size_t size = arguments.size();
    using enum hip::LaunchKey;
    std::array<void*, 5> extra = {key(Buffer), arguments.data(), key(BufferSize), &size, key(End)};
    for (std::size_t i = 0; i < entries_.size(); ++i) {
      const LaunchPlan& launch = plan_.launches[i];
      const std::optional<Grid> grid = grid_of(launch, call, entries_[i].resident_blocks);
      if (!grid) continue;
      const Result result = api().launch(entries_[i].function, (*grid)[0], (*grid)[1], (*grid)[2],
                                         launch.threads, 1, 1, 0, stream, nullptr, extra.data());
      if (result != kSuccess) {
        fail<KernelError>("the HIP runtime cannot launch {} on {}: {}", plan_.signature.name,
                          to_text(device_), driver().describe(result));
      }
    }
  }

 private:
  struct Entry {
    Function function = nullptr;
    /// Of a persistent launch, the blocks that the device holds at once.
    int64_t resident_blocks = 0;
  };

  Entry prepare(Module module, const LaunchPlan& launch) const {
    Entry entry;
    driver().check(api().get_function(&entry.function, module, launch.entry.c_str()),
                   "find the kernel in its module");
    if (launch.persistent) {
      int count = 0;
      driver().check(api().resident_blocks(&count, entry.function, launch.threads, 0),
                     "count resident blocks");
      entry.resident_blocks = int64_t{count} * device_info(device_).multiprocessors;
    }
    return entry;
  }

  const Plan& plan_;
  Device device_;
  std::vector<Entry> entries_;
};

}  // namespace

std::unique_ptr<GpuModule> load_hip_module(const Plan& plan, const toolchain::DeviceCode& code,
                                           const arch::Target& target, Device device) {
  Module module = nullptr;
  if (const Result result = api().load_module(&module, code.binary.data()); result != kSuccess) {
    fail<ToolchainError>(
        "HIP {} cannot load the {} code object on {}: {}. Update ROCm, or set TILEWRIGHT_CLANG to ROCm's own "
        "clang",
        driver().version(), target.offload_arch, to_text(device), driver().describe(result));
  }
  return std::make_unique<HipModule>(plan, module, device);
}

}  // namespace tilewright::runtime
