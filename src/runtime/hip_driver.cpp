#include "runtime/hip_driver.h"

#include <atomic>
#include <filesystem>

#include "support/environment.h"
#include "support/shared_library.h"

namespace tilewright::runtime::hip {
namespace {

namespace fs = std::filesystem;

constexpr std::array kLibraryNames = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                      "libamdhip64.so"};
constexpr const char* kAdvice = "the executors \"sim\" and \"isa\" run without a GPU";

std::atomic<bool> started = false;

SharedLibrary find_library() {
  // A framework's streams and memory belong to the copy that it has loaded.
  for (const char* name : kLibraryNames) {
    if (const auto library = SharedLibrary::loaded(name)) return *library;
  }
  std::vector<fs::path> folders = {"", "/opt/rocm/lib"};
  if (const fs::path rocm = environment("ROCM_PATH"); !rocm.empty())
    folders.insert(folders.begin(), rocm / "lib");
  for (const fs::path& folder : folders) {
    for (const char* name : kLibraryNames) {
      if (const auto library = SharedLibrary::open(folder / name)) return *library;
    }
  }
  fail<ToolchainError>(
      "the HIP runtime, libamdhip64.so, does not load from ROCM_PATH, the loader's path or /opt/rocm; {}",
      kAdvice);
}

class HipDriver final : public Driver {
 public:
  HipDriver() {
    const SharedLibrary library = find_library();
    api_.for_each([&](auto& function, const char* symbol) { library.bind(function, symbol); });
    // The first call starts the runtime.
    int count = 0;
    if (const Result result = api_.device_count(&count); result != kSuccess) {
      fail<ToolchainError>("the HIP runtime does not start: {}; {}", describe(result), kAdvice);
    }
    for (int device = 0; device < count; ++device) devices_.push_back(query(device));
    started = true;
  }

  const Api& api() const override { return api_; }
  const char* name() const override { return "the HIP runtime"; }

  std::string version() const override {
    int version = 0;
    check(api_.version(&version), "tell its version");
    return fmt::format("{}.{}", version / 10'000'000, version / 100'000 % 100);
  }

  std::string describe(Result result) const override { return api_.error_name(result); }

  int current_device() const override {
    int device = 0;
    check(api_.get_device(&device), "tell the current device");
    return device;
  }

  std::optional<int> enter(int device) const override {
    const int callers = current_device();
    if (callers == device) return std::nullopt;
    check(api_.set_device(device), "switch to the device");
    return callers;
  }

  void leave(int entered) const override { api_.set_device(entered); }

 private:
  DeviceInfo query(int device) const {
    DeviceProperties properties{};
    check(api_.device_properties(&properties, device), "describe the device");
    return {.name = properties.name.data(),
            .architecture = properties.architecture.data(),
            .multiprocessors = properties.multiprocessors,
            .memory_bytes = static_cast<int64_t>(properties.memory_bytes),
            .l2_bytes = properties.l2_bytes,
            .shared_bytes_per_block = static_cast<int64_t>(properties.shared_bytes_per_block)};
  }

  Api api_{};
};

const HipDriver& instance() {
  static const auto& driver = *new HipDriver;
  return driver;
}

}  // namespace

const Driver& driver() { return instance(); }
const Api& api() { return instance().api(); }
bool is_started() { return started; }

}  // namespace tilewright::runtime::hip
