#include "compiler/sycl_device.h"

#include "compiler/cache.h"
#include "support/shipped.h"

namespace tilewright::compiler {

runtime::SyclDevice& sycl_device() {
  // Never destroyed, since another thread may be in a call. The worker ends when its socket closes.
  static auto& device = *new runtime::SyclDevice(
      compile_sycl_program(std::string(shipped_file("runtime/shipped/sycl_worker.cc"))));
  return device;
}

}  // namespace tilewright::compiler
