#include "runtime/driver.h"

#include <atomic>
#include <vector>

#include "support/shared_library.h"

namespace tilewright::runtime::cuda {
namespace {

constexpr const char* kLibraryName = "libcuda.so.1";

std::string describe(const Api& api, Result result) {
  const char* name = nullptr;
  const char* text = nullptr;
  api.error_name(result, &name);
  api.error_string(result, &text);
  if (name == nullptr || text == nullptr) return fmt::format("error {}", result);
  return fmt::format("{} ({})", name, text);
}

Api load() {
  std::string reason;
  const auto library = SharedLibrary::open(kLibraryName, &reason);
  if (!library) {
    fail<ToolchainError>("the NVIDIA driver does not load ({}); the executor \"sim\" runs without a GPU",
                         reason);
  }
  Api api{};
  api.for_each([&](auto& function, const char* symbol) { library->bind(function, symbol); });
  if (const Result result = api.init(0); result != kSuccess) {
    fail<ToolchainError>("the NVIDIA driver does not start: {}; the executor \"sim\" runs without a GPU",
                         describe(api, result));
  }
  return api;
}

int count_devices() {
  static const int count = [] {
    int result = 0;
    check(driver().device_count(&result), "count its devices");
    return result;
  }();
  return count;
}

/// Retained for the life of the process, since loaded kernels are.
Context primary_context(int device) {
  static auto& contexts = *new std::vector<std::atomic<Context>>(count_devices());
  check_device(device);
  Context context = contexts[device].load();
  if (context == nullptr) {
    check(driver().retain_primary_context(&context, device_handle(device)), "open the device");
    contexts[device].store(context);
  }
  return context;
}

}  // namespace

const Api& driver() {
  static const Api api = load();
  return api;
}

bool driver_is_initialised() {
  const auto library = SharedLibrary::loaded(kLibraryName);
  if (!library) return false;
  const auto count_of = reinterpret_cast<decltype(Api::device_count)>(library->find("cuDeviceGetCount"));
  int count = 0;
  return count_of != nullptr && count_of(&count) == kSuccess && count > 0;
}

std::string driver_version() {
  int version = 0;
  check(driver().version(&version), "tell its version");
  return fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

std::string describe(Result result) { return describe(driver(), result); }

void check_device(int device) {
  if (device < 0 || device >= count_devices()) {
    fail<ArgumentError>("there is no device cuda:{}; the driver sees {}", device, count_devices());
  }
}

int device_handle(int device) {
  check_device(device);
  int handle = 0;
  check(driver().device_get(&handle, device), "find the device");
  return handle;
}

ContextScope::ContextScope(int device) {
  Context wanted = primary_context(device);
  Context current = nullptr;
  check(driver().current_context(&current), "tell the current context");
  if (current == wanted) return;
  check(driver().push_context(wanted), "switch to the device");
  pushed_ = true;
}

ContextScope::~ContextScope() {
  Context popped = nullptr;
  if (pushed_) driver().pop_context(&popped);
}

}  // namespace tilewright::runtime::cuda
