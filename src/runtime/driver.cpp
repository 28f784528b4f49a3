#include "runtime/driver.h"

#include "runtime/cuda_driver.h"
#include "runtime/hip_driver.h"

namespace tilewright::runtime {

const Driver& driver_of(Device::Kind kind) {
  ensure(kind != Device::Kind::Host, "only a GPU has a driver");
  return kind == Device::Kind::Cuda ? cuda::driver() : hip::driver();
}

DeviceScope::DeviceScope(Device device) : driver_(driver_of(device.kind)) {
  device_info(device);
  entered_ = driver_.enter(device.index);
}

DeviceScope::~DeviceScope() {
  if (entered_) driver_.leave(*entered_);
}

}  // namespace tilewright::runtime
