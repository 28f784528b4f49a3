#include "runtime/device.h"

#include <deque>
#include <utility>

#include "runtime/driver.h"

namespace tilewright::runtime {
namespace {

Address address_of(const void* pointer) { return reinterpret_cast<Address>(pointer); }

class TimingEvent {
 public:
  explicit TimingEvent(const Driver& driver) : driver_(driver) {
    driver_.check(driver_.api().create_event(&event_, 0), "create an event");
  }
  TimingEvent(const TimingEvent&) = delete;
  TimingEvent& operator=(const TimingEvent&) = delete;
  ~TimingEvent() { driver_.api().destroy_event(event_); }

  void record(void* stream) {
    driver_.check<KernelError>(driver_.api().record_event(event_, stream), "record an event");
  }

  double milliseconds_since(const TimingEvent& start) const {
    float milliseconds = 0;
    driver_.check(driver_.api().elapsed_time(&milliseconds, start.event_, event_), "time two events");
    return milliseconds;
  }

 private:
  const Driver& driver_;
  Event event_ = nullptr;
};

}  // namespace

std::string to_text(Device device) {
  if (!device.is_gpu()) return "the host";
  return fmt::format("{}:{}", device.kind == Device::Kind::Cuda ? "cuda" : "rocm", device.index);
}

int device_count(Device::Kind kind) {
  try {
    return static_cast<int>(driver_of(kind).devices().size());
  } catch (const ToolchainError&) {
    return 0;
  }
}

Device::Kind local_gpu_kind() {
  using enum Device::Kind;
  static const Device::Kind kind = device_count(Cuda) == 0 && device_count(Rocm) > 0 ? Rocm : Cuda;
  return kind;
}

const DeviceInfo& device_info(Device device) {
  const Driver& driver = driver_of(device.kind);
  if (device.index < 0 || device.index >= std::ssize(driver.devices())) {
    fail<ArgumentError>("there is no device {}; {} sees {}", to_text(device), driver.name(),
                        driver.devices().size());
  }
  return driver.devices()[device.index];
}

Device current_device(Device::Kind kind) { return {kind, driver_of(kind).current_device()}; }

DeviceMemory::DeviceMemory(Device device, std::size_t bytes) : device_(device) {
  if (bytes == 0) return;
  const DeviceScope scope(device);
  Address address = 0;
  if (const Result result = scope.api().allocate(&address, bytes); result != kSuccess) {
    fail<KernelError>("cannot allocate {} bytes on {}: {}", bytes, to_text(device),
                      scope.driver().describe(result));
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
    DeviceScope(device_).api().free(address_of(data_));
  } catch (const Error&) {
    // The driver has shut down with the process, and the memory has gone with it.
  }
}

void copy_to_device(Device device, void* target, const void* source, std::size_t bytes, void* stream) {
  if (bytes == 0) return;
  const DeviceScope scope(device);
  scope.driver().check<KernelError>(scope.api().copy_to_device(address_of(target), source, bytes, stream),
                                    "copy to the device");
  synchronize(device, stream);
}

void copy_to_host(Device device, void* target, const void* source, std::size_t bytes, void* stream) {
  if (bytes == 0) return;
  const DeviceScope scope(device);
  scope.driver().check<KernelError>(scope.api().copy_to_host(target, address_of(source), bytes, stream),
                                    "copy to the host");
  synchronize(device, stream);
}

void synchronize(Device device, void* stream) {
  const DeviceScope scope(device);
  scope.driver().check<KernelError>(scope.api().synchronize_stream(stream), "finish the stream's work");
}

void synchronize_device(Device device) {
  const DeviceScope scope(device);
  scope.driver().check<KernelError>(scope.api().synchronize_device(), "finish the device's work");
}

std::vector<double> time_on_device(Device device, void* stream, int repeats,
                                   const std::function<void()>& work, bool flush_l2) {
  if (repeats < 1) fail<ArgumentError>("timing needs at least one repeat, not {}", repeats);
  const DeviceScope scope(device);
  // Writing this much also keeps the device busy while the host queues `work`, which hides the host's time.
  const std::size_t flush_bytes = flush_l2 ? 4 * device_info(device).l2_bytes : 0;
  const DeviceMemory scratch(device, flush_bytes);
  std::deque<std::pair<TimingEvent, TimingEvent>> events;
  for (int i = 0; i < repeats; ++i) events.emplace_back(scope.driver(), scope.driver());
  for (auto& [start, end] : events) {
    if (flush_bytes > 0) {
      scope.driver().check<KernelError>(scope.api().fill(address_of(scratch.data()), 0, flush_bytes, stream),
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
