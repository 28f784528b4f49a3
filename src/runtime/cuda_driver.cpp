#include "runtime/cuda_driver.h"

#include <atomic>

#include "support/shared_library.h"

namespace tilewright::runtime::cuda {
namespace {

constexpr const char* kLibraryName = "libcuda.so.1";

class CudaDriver final : public Driver {
 public:
  CudaDriver() {
    std::string reason;
    const auto library = SharedLibrary::open(kLibraryName, &reason);
    if (!library) {
      fail<ToolchainError>("the NVIDIA driver does not load ({}); the executor \"sim\" runs without a GPU",
                           reason);
    }
    api_.for_each([&](auto& function, const char* symbol) { library->bind(function, symbol); });
    if (const Result result = api_.init(0); result != kSuccess) {
      fail<ToolchainError>("the NVIDIA driver does not start: {}; the executor \"sim\" runs without a GPU",
                           describe(result));
    }
    int count = 0;
    check(api_.device_count(&count), "count its devices");
    contexts_ = std::vector<std::atomic<Context>>(count);
    for (int device = 0; device < count; ++device) devices_.push_back(query(handle_of(device)));
  }

  const Api& api() const override { return api_; }
  const char* name() const override { return "the CUDA driver"; }

  std::string version() const override {
    int version = 0;
    check(api_.version(&version), "tell its version");
    return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
  }

  std::string describe(Result result) const override {
    const char* name = nullptr;
    const char* text = nullptr;
    api_.error_name(result, &name);
    api_.error_string(result, &text);
    if (name == nullptr || text == nullptr) return fmt::format("error {}", result);
    return fmt::format("{} ({})", name, text);
  }

  int current_device() const override {
    int handle = 0;
    if (api_.context_device(&handle) != kSuccess) return 0;
    for (int device = 0; device < std::ssize(devices_); ++device) {
      if (handle_of(device) == handle) return device;
    }
    return 0;
  }

  std::optional<int> enter(int device) const override {
    Context wanted = primary_context(device);
    Context current = nullptr;
    check(api_.current_context(&current), "tell the current context");
    if (current == wanted) return std::nullopt;
    check(api_.push_context(wanted), "switch to the device");
    return device;
  }

  void leave(int /*entered*/) const override {
    Context popped = nullptr;
    api_.pop_context(&popped);
  }

 private:
  int handle_of(int device) const {
    int handle = 0;
    check(api_.device_get(&handle, device), "find the device");
    return handle;
  }

  DeviceInfo query(int handle) const {
    const auto attribute = [&](DeviceAttribute which) {
      int value = 0;
      check(api_.device_attribute(&value, which, handle), "describe the device");
      return value;
    };
    std::array<char, 256> name{};
    check(api_.device_name(name.data(), name.size() - 1, handle), "name the device");
    std::size_t memory = 0;
    check(api_.device_memory(&memory, handle), "size the device's memory");
    using enum DeviceAttribute;
    const int major = attribute(CapabilityMajor);
    const int minor = attribute(CapabilityMinor);
    return {.name = name.data(),
            .architecture = fmt::format("compute capability {}.{}", major, minor),
            .compute_capability = major * 10 + minor,
            .multiprocessors = attribute(Multiprocessors),
            .memory_bytes = static_cast<int64_t>(memory),
            .l2_bytes = attribute(L2Bytes),
            .shared_bytes_per_block = attribute(SharedBytesPerBlock)};
  }

  /// Retained for the life of the process, since loaded kernels are.
  Context primary_context(int device) const {
    Context context = contexts_[device].load();
    if (context == nullptr) {
      check(api_.retain_primary_context(&context, handle_of(device)), "open the device");
      contexts_[device].store(context);
    }
    return context;
  }

  Api api_{};
  mutable std::vector<std::atomic<Context>> contexts_;
};

const CudaDriver& instance() {
  static const auto& driver = *new CudaDriver;
  return driver;
}

}  // namespace

const Driver& driver() { return instance(); }
const Api& api() { return instance().api(); }

bool is_installed() { return SharedLibrary::open(kLibraryName).has_value(); }

bool is_started() {
  const auto library = SharedLibrary::loaded(kLibraryName);
  if (!library) return false;
  const auto count_of = reinterpret_cast<decltype(Api::device_count)>(library->find("cuDeviceGetCount"));
  int count = 0;
  return count_of != nullptr && count_of(&count) == kSuccess && count > 0;
}

}  // namespace tilewright::runtime::cuda
