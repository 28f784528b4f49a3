#include "runtime/device.h"

#include "compiler/cache.h"
#include "compiler/options.h"
#include "module.h"
#include "support/limit.h"
#include "toolchain/nvrtc.h"

namespace tilewright::python {
namespace {

std::vector<double> time_on_device(int device, nb::handle stream, int repeats, const nb::callable& work) {
  void* handle = PyLong_AsVoidPtr(stream.ptr());
  const nb::gil_scoped_release release;
  return runtime::time_on_device({runtime::local_gpu_kind(), device}, handle, repeats, [&] {
    const nb::gil_scoped_acquire acquire;
    work();
  });
}

/// The name, multiprocessors and shared bytes a block of a GPU, or with no GPU of the chosen target's chip.
nb::tuple chip_facts(int index) {
  const Device::Kind kind = runtime::local_gpu_kind();
  if (runtime::device_count(kind) > 0) {
    const runtime::DeviceInfo& info = runtime::device_info({kind, index});
    return nb::make_tuple(info.name, info.multiprocessors, info.shared_bytes_per_block);
  }
  const arch::Target& target = compiler::guess_target(compiler::parse_target(""), compiler::Executor::Sim);
  return nb::make_tuple(target.chip, target.multiprocessors, target.shared_bytes_per_block);
}

}  // namespace

void bind_device(nb::module_& m) {
  m.def(
      "device_count", [] { return runtime::device_count(runtime::local_gpu_kind()); }, WithoutGil());
  m.def("current_device", [] { return runtime::current_device(runtime::local_gpu_kind()).index; });
  m.def("time_on_device", &time_on_device);
  m.def("chip_facts", &chip_facts);
  m.def("cache_folder", [] { return nb::bytes(compiler::cache_folder().c_str()); });
  m.def("limit_from_environment", &limit_from_environment);
  m.def("add_nvrtc_folder", [](const nb::bytes& folder) { toolchain::add_nvrtc_folder(folder.c_str()); });
}

}  // namespace tilewright::python
