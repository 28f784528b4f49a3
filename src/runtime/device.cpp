#include "runtime/device.h"

#include <memory>
#include <utility>

#include "runtime/driver.h"

namespace tilewright::runtime {
namespace {

using cuda::check;
using cuda::driver;

cuda::Address address_of(const void* pointer) { return reinterpret_cast<cuda::Address>(pointer); }

DeviceInfo query(int device) {
  const int handle = cuda::device_handle(device);
  const auto attribute = [&](cuda::DeviceAttribute which) {
    int value = 0;
    check(driver().device_attribute(&value, which, handle), "describe the device");
    return value;
  };
  std::array<char, 256> name{};
  check(driver().device_name(name.data(), name.size() - 1, handle), "name the device");
  std::size_t memory = 0;
  check(driver().device_memory(&memory, handle), "size the device's memory");
  using enum cuda::DeviceAttribute;
  return {.name = name.data(),
          .compute_capability = attribute(CapabilityMajor) * 10 + attribute(CapabilityMinor),
          .multiprocessors = attribute(Multiprocessors),
          .memory_bytes = static_cast<int64_t>(memory),
          .l2_bytes = attribute(L2Bytes),
          .shared_bytes_per_block = attribute(SharedBytesPerBlock)};
}

class Event {
 public:
  Event() { check(api_.create_event(&event_, 0), "create an event"); }
  Event(const Event&) = delete;
  Event& operator=(const Event&) = delete;
  ~Event() { api_.destroy_event(event_); }

  void record(void* stream) { check<KernelError>(api_.record_event(event_, stream), "record an event"); }

  double milliseconds_since(const Event& start) const {
    float milliseconds = 0;
    check(api_.elapsed_time(&milliseconds, start.event_, event_), "time two events");
    return milliseconds;
  }

 private:
  const cuda::Api& api_ = driver();
  cuda::Event event_ = nullptr;
};

}  // namespace

int device_count() {
  try {
    int count = 0;
    check(driver().device_count(&count), "count its devices");
    return count;
  } catch (const ToolchainError&) {
    return 0;
  }
}

const DeviceInfo& device_info(int device) {
  static const auto& all = *[] {
    auto list = std::make_unique<std::vector<DeviceInfo>>();
    driver();
    for (int index = 0; index < device_count(); ++index) list->push_back(query(index));
    return list.release();
  }();
  cuda::check_device(device);
  return all[device];
}

int current_device() {
  int handle = 0;
  if (driver().context_device(&handle) != cuda::kSuccess) return 0;
  for (int device = 0; device < device_count(); ++device) {
    if (cuda::device_handle(device) == handle) return device;
  }
  return 0;
}

DeviceMemory::DeviceMemory(int device, std::size_t bytes) : device_(device) {
  if (bytes == 0) return;
  const cuda::ContextScope context(device);
  cuda::Address address = 0;
  if (const cuda::Result result = driver().allocate(&address, bytes); result != cuda::kSuccess) {
    fail<KernelError>("cannot allocate {} bytes on cuda:{}: {}", bytes, device, cuda::describe(result));
  }
  data_ = reinterpret_cast<void*>(address);
}

DeviceMemory::DeviceMemory(DeviceMemory&& other) noexcept
    : device_(other.device_), data_(std::exchange(other.data_, nullptr)) {}

DeviceMemory& DeviceMemory::operator=(DeviceMemory&& other) noexcept {
  std::swap(device_, other.device_);
  std::swap(data_, other.data_);
  return *this;
}

DeviceMemory::~DeviceMemory() {
  if (data_ == nullptr) return;
  try {
    const cuda::ContextScope context(device_);
    driver().free(address_of(data_));
  } catch (const Error&) {
    // The driver has shut down with the process, and the memory has gone with it.
  }
}

void copy_to_device(int device, void* target, const void* source, std::size_t bytes, void* stream) {
  if (bytes == 0) return;
  const cuda::ContextScope context(device);
  check<KernelError>(driver().copy_to_device(address_of(target), source, bytes, stream),
                     "copy to the device");
  synchronize(device, stream);
}

void copy_to_host(int device, void* target, const void* source, std::size_t bytes, void* stream) {
  if (bytes == 0) return;
  const cuda::ContextScope context(device);
  check<KernelError>(driver().copy_to_host(target, address_of(source), bytes, stream), "copy to the host");
  synchronize(device, stream);
}

void synchronize(int device, void* stream) {
  const cuda::ContextScope context(device);
  check<KernelError>(driver().synchronize_stream(stream), "finish the stream's work");
}

void synchronize_device(int device) {
  const cuda::ContextScope context(device);
  check<KernelError>(driver().synchronize_context(), "finish the device's work");
}

std::vector<double> time_on_device(int device, void* stream, int repeats, const std::function<void()>& work,
                                   bool flush_l2) {
  if (repeats < 1) fail<ArgumentError>("timing needs at least one repeat, not {}", repeats);
  const cuda::ContextScope context(device);
  // Writing this much also keeps the device busy while the host queues `work`, which hides the host's time.
  const std::size_t flush_bytes = flush_l2 ? 4 * device_info(device).l2_bytes : 0;
  const DeviceMemory scratch(device, flush_bytes);
  std::vector<std::pair<Event, Event>> events(repeats);
  for (auto& [start, end] : events) {
    if (flush_bytes > 0) {
      check<KernelError>(driver().fill(address_of(scratch.data()), 0, flush_bytes, stream),
                         "flush the L2 cache");
    }
    start.record(stream);
    work();
    end.record(stream);
  }
  synchronize(device, stream);
  std::vector<double> times;
  times.reserve(events.size());
  for (const auto& [start, end] : events) times.push_back(end.milliseconds_since(start));
  return times;
}

}  // namespace tilewright::runtime
