#include "runtime/device.h"

#include "module.h"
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

}  // namespace

void bind_device(nb::module_& m) {
  m.def(
      "device_count", [] { return runtime::device_count(runtime::local_gpu_kind()); }, WithoutGil());
  m.def("current_device", [] { return runtime::current_device(runtime::local_gpu_kind()).index; });
  m.def("time_on_device", &time_on_device);
  m.def("add_nvrtc_folder", [](const nb::bytes& folder) { toolchain::add_nvrtc_folder(folder.c_str()); });
}

}  // namespace tilewright::python
