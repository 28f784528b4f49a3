#include "numbers.h"

#include "support/diagnostics.h"

namespace tilewright::python {
namespace {

Number integer_value(nb::handle object) {
  if (std::int64_t value = 0; nb::try_cast(object, value)) return value;
  if (std::uint64_t value = 0; nb::try_cast(object, value)) return value;
  fail<ArgumentError>("the integer {} does not fit in 64 bits", nb::repr(object).c_str());
}

bool is_numpy_scalar(nb::handle object) {
  return nb::isinstance(object, nb::module_::import_("numpy").attr("generic"));
}

std::optional<Number> as_builtin_number(nb::handle object) {
  if (PyBool_Check(object.ptr())) return object.is(Py_True);
  if (PyLong_Check(object.ptr())) return integer_value(object);
  if (PyFloat_Check(object.ptr())) return PyFloat_AsDouble(object.ptr());
  return std::nullopt;
}

}  // namespace

std::optional<Number> as_number(nb::handle object) {
  if (auto number = as_builtin_number(object)) return number;
  return is_numpy_scalar(object) ? as_builtin_number(object.attr("item")()) : std::nullopt;
}

}  // namespace tilewright::python
