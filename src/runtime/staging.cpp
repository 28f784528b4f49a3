#include "runtime/staging.h"

#include <algorithm>
#include <cstring>

#include "support/diagnostics.h"

namespace tilewright::runtime {
namespace {

constexpr int64_t kAlignment = 16;
static_assert(alignof(std::max_align_t) >= kAlignment);

struct Place {
  Device device;
  int64_t address = 0;

  void* pointer() const { return reinterpret_cast<void*>(address); }
  bool on_host() const { return device.kind == Device::Kind::Host; }
};

void copy(Place target, Place source, int64_t bytes, void* stream) {
  ensure(target.on_host() || source.on_host(), "staging never copies between GPUs");
  if (!target.on_host())
    return copy_to_device(target.device, target.pointer(), source.pointer(), bytes, stream);
  if (!source.on_host())
    return copy_to_host(source.device, target.pointer(), source.pointer(), bytes, stream);
  std::memcpy(target.pointer(), source.pointer(), bytes);
}

}  // namespace

Allocation::Allocation(Device device, int64_t bytes) {
  if (device.is_gpu()) {
    device_ = DeviceMemory(device, bytes);
    return;
  }
  host_.reset(std::calloc(std::max<int64_t>(bytes, kAlignment), 1));
  if (!host_) fail<KernelError>("cannot allocate {} bytes on the host", bytes);
}

int64_t Allocation::address() const {
  return reinterpret_cast<int64_t>(host_ ? host_.get() : device_.data());
}

Staging::Staging(const Call& original, Device target, void* stream)
    : original_(original),
      source_(original.device.value_or(Device{})),
      target_(target),
      stream_(stream),
      staged_(original) {
  staged_.device = target;
  std::vector<int> inputs;
  for (int parameter = 0; parameter < original.signature->parameter_count; ++parameter) {
    const Slot& slot = original.signature->slots[parameter];
    if (!slot.is_tensor || original.tensor(parameter).empty()) continue;
    if (slot.output) {
      staged_.values[parameter] = allocate(original.tensor(parameter).bytes().size());
    } else {
      inputs.push_back(parameter);
    }
  }

  const auto bytes = [&](int parameter) { return original.tensor(parameter).bytes(); };
  std::sort(inputs.begin(), inputs.end(), [&](int a, int b) { return bytes(a).first < bytes(b).first; });
  for (auto begin = inputs.begin(), end = begin; begin != inputs.end(); begin = end) {
    Range group = bytes(*begin);
    for (; end != inputs.end() && bytes(*end).first <= group.last; ++end) {
      group.last = std::max(group.last, bytes(*end).last);
    }
    stage({begin, end}, group);
  }
}

int64_t Staging::allocate(int64_t bytes) {
  const int64_t address = allocations_.emplace_back(target_, bytes).address();
  ranges_.push_back({address, address + bytes - 1});
  return address;
}

void Staging::stage(std::span<const int> parameters, Range bytes) {
  const int64_t padding = bytes.first % kAlignment;
  const int64_t start = allocate(padding + bytes.size()) + padding;
  copy({target_, start}, {source_, bytes.first}, bytes.size(), stream_);
  for (const int parameter : parameters) staged_.values[parameter] += start - bytes.first;
}

void Staging::copy_back(const std::vector<int>& parameters) const {
  for (const int parameter : parameters) {
    const Strided staged = staged_.tensor(parameter);
    const Range bytes = staged.bytes();
    // A GPU is slow to hand over many small pieces, so they come to the host in one.
    const Allocation whole(Device{}, bytes.size());
    copy({Device{}, whole.address()}, {target_, bytes.first}, bytes.size(), stream_);
    const int64_t shift = original_.values[parameter] - staged.address;
    for_each_run(staged, [&](Range run) {
      copy({source_, run.first + shift}, {Device{}, whole.address() + run.first - bytes.first}, run.size(),
           stream_);
    });
  }
}

}  // namespace tilewright::runtime
