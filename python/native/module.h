#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <string>

#include "tilewright/dtype.h"

// Element types cross as their names.
template <>
struct nanobind::detail::type_caster<tilewright::DType> {
  NB_TYPE_CASTER(tilewright::DType, const_name("str"))

  bool from_python(handle source, uint8_t /*flags*/, cleanup_list* /*cleanup*/) noexcept {
    try {
      value = tilewright::parse_dtype(nanobind::cast<std::string>(source));
      return true;
    } catch (const std::exception&) {
      return false;
    }
  }

  static handle from_cpp(tilewright::DType type, rv_policy /*policy*/, cleanup_list* /*cleanup*/) noexcept {
    const std::string_view name = tilewright::name_of(type);
    return PyUnicode_FromStringAndSize(name.data(), static_cast<Py_ssize_t>(name.size()));
  }
};

namespace tilewright::python {

namespace nb = nanobind;
using namespace nb::literals;

/// For a binding that may take long and touches no Python object.
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

inline std::string class_of(nb::handle object) { return nb::inst_name(object).c_str(); }

void bind_expr(nb::module_& m);
void bind_builder(nb::module_& m);
void bind_thread_code(nb::module_& m);
void bind_tensors(nb::module_& m);
void bind_kernel(nb::module_& m);
void bind_tuning(nb::module_& m);
void bind_ops(nb::module_& m);
void bind_isa(nb::module_& m);
void bind_amdgcn(nb::module_& m);
void bind_device(nb::module_& m);

}  // namespace tilewright::python
