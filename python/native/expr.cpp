#include <nanobind/stl/optional.h>

#include "ir/math_functions.h"
#include "ir/printer.h"
#include "numbers.h"
#include "support/diagnostics.h"

namespace tilewright::python {
namespace {

using Binary = Expr (*)(const Expr&, const Expr&);

std::optional<Expr> as_expr(nb::handle object) {
  if (nb::isinstance<Expr>(object)) return nb::cast<Expr>(object);
  if (const auto number = as_number(object))
    return std::visit([](auto value) { return Expr(value); }, *number);
  // A mutable variable is read where it is used.
  if (nb::hasattr(object.type(), "_read_")) return as_expr(object.attr("_read_")());
  return std::nullopt;
}

bool is_vector(nb::handle object) { return nb::hasattr(object.type(), "_lanes_"); }

Expr to_expr(nb::handle object) {
  if (auto value = as_expr(object)) return *value;
  if (is_vector(object)) {
    fail<CompileError>("expected a scalar, but got the vector {:.80}; pick a lane, such as [0]",
                       nb::repr(object).c_str());
  }
  fail<CompileError>(
      "expected a number or a device value, but got {:.80}; a buffer needs one index for each axis",
      nb::repr(object).c_str());
}

bool has_float(const Expr& a, const Expr& b) { return is_float(a.dtype()) || is_float(b.dtype()); }

Expr true_divide(const Expr& a, const Expr& b) {
  if (has_float(a, b)) return a / b;
  fail<CompileError>("`/` has the integer operands {} and {}; use `//`, or cast one of them to a float type",
                     ir::to_text(a), ir::to_text(b));
}

Expr floor_divide(const Expr& a, const Expr& b) { return has_float(a, b) ? floor(a / b) : a / b; }

Expr integer_power(const Expr& base, int64_t exponent) {
  if (exponent == 0) return ir::constant(1, base.dtype());
  Expr result = base;
  for (int64_t i = 1; i < exponent; ++i) result = result * base;
  return result;
}

Expr power(const Expr& base, const Expr& exponent) {
  constexpr int64_t kLargestIntegerExponent = 64;
  const std::optional<int64_t> count = ir::as_integer(exponent);
  if (count == 2) return base * base;
  if (has_float(base, exponent)) return pow(base, exponent);
  if (count && *count >= 0 && *count <= kLargestIntegerExponent) return integer_power(base, *count);
  if (ir::is_constant(base, 2)) return Expr(1) << exponent;
  fail<CompileError>(
      "`**` on integers needs a base of 2 or a constant exponent from 0 to {}, but got {} ** {}; "
      "cast the base to a float type",
      kLargestIntegerExponent, ir::to_text(base), ir::to_text(exponent));
}

int64_t host_integer(const Expr& e) {
  if (const auto value = ir::as_integer(e)) return *value;
  fail<CompileError>(
      "Python needs an integer here, but {} is known only when the kernel runs; "
      "use T.cast to convert it, or index a buffer with it",
      ir::to_text(e));
}

bool host_bool(const Expr& e) {
  if (const auto value = ir::as_integer(e)) return *value != 0;
  fail<CompileError>(
      "Python cannot take the device value {} as a bool, since it is known only when the kernel "
      "runs; use T.if_then_else, or decorate the function with @T.macro",
      ir::to_text(e));
}

void bind_arithmetic(nb::class_<Expr>& type, const std::string& name, Binary operation) {
  type.def(("__" + name + "__").c_str(),
           [=](const Expr& a, nb::handle b) {
             return is_vector(b) ? nb::borrow(Py_NotImplemented) : nb::cast(operation(a, to_expr(b)));
           },
           "other"_a.none());
  type.def(("__r" + name + "__").c_str(),
           [=](const Expr& b, nb::handle a) { return operation(to_expr(a), b); }, "other"_a.none());
}

void bind_comparison(nb::class_<Expr>& type, const char* name, Binary operation) {
  const auto compare = [=](const Expr& a, nb::handle other) -> nb::object {
    const std::optional<Expr> b = as_expr(other);
    return b ? nb::cast(operation(a, *b)) : nb::borrow(Py_NotImplemented);
  };
  type.def(name, compare, "other"_a.none());
}

void bind_operators(nb::class_<Expr>& type) {
  const std::pair<const char*, Binary> arithmetic[] = {
      {"add", operator+ },
       {"sub", operator- },
        {"mul", operator* }, {"truediv", true_divide},
         {"mod", operator% }, {"pow", power},
          {"and", operator& }, {"floordiv", floor_divide},
           {"or", operator| }, {"xor", operator^ }, {"lshift", operator<< }, {"rshift", operator>> } };
  const std::pair<const char*, Binary> comparisons[] = {
      {"__lt__", operator<},
       {"__le__", operator<= },
        {"__gt__", operator> }, {"__ge__", operator>= }, {"__eq__", operator== }, {"__ne__", operator!= } };
  for (const auto& [name, operation] : arithmetic) bind_arithmetic(type, name, operation);
  for (const auto& [name, operation] : comparisons) bind_comparison(type, name, operation);
  type.def("__neg__", [](const Expr& a) { return -a; })
      .def("__pos__", [](const Expr& a) { return a; })
      .def("__invert__", [](const Expr& a) { return ~a; })
      .def("__abs__", [](const Expr& a) { return abs(a); });
  // Makes a NumPy scalar on the left defer to the reflected operators.
  type.attr("__array_ufunc__") = nb::none();
}

nb::object language_dtype(nb::handle name) {
  return nb::module_::import_("tilewright._dtypes").attr("DType")(name);
}

void bind_functions(nb::module_& m) {
  m.def("to_expr", &to_expr, "value"_a.none());
  m.def("as_expr", &as_expr, "value"_a.none());
  m.def("as_integer", &ir::as_integer);
  m.def("same", &ir::same);
  m.def("cast", [](const Expr& e, DType type) { return cast(e, type); });
  m.def("reinterpret", &reinterpret);
  m.def("if_then_else", &if_then_else);
  m.def("logical_and", [](const Expr& a, const Expr& b) { return a && b; });
  m.def("logical_or", [](const Expr& a, const Expr& b) { return a || b; });
  m.def("logical_not", [](const Expr& a) { return !a; });
  m.def("ceildiv", [](const Expr& a, const Expr& b) { return ceildiv(a, b); });
  m.def("min", [](const Expr& a, const Expr& b) { return min(a, b); });
  m.def("max", [](const Expr& a, const Expr& b) { return max(a, b); });
  m.def("fma", [](const Expr& a, const Expr& b, const Expr& c) { return fma(a, b, c); });
  m.def("infinity", &infinity);
  m.def("sigmoid", &sigmoid);
  m.def("math",
        [](const std::string& name, std::vector<Expr> args) { return ir::math(name, std::move(args)); });
  m.def("math_functions", [] {
    nb::dict arities;
    for (const auto& f : ir::math_functions()) arities[nb::str(f.name.data(), f.name.size())] = f.arity;
    return arities;
  });
}

}  // namespace

void bind_expr(nb::module_& m) {
  nb::class_<Expr> type(m, "Expr", "An immutable scalar value that the device computes.");
  type.def(nb::init<const Expr&>())
      .def_prop_ro("dtype", [](const Expr& e) { return language_dtype(nb::cast(e.dtype())); })
      .def("astype", [](const Expr& e, nb::handle dtype) { return language_dtype(dtype)(e); })
      .def("__index__", &host_integer)
      .def("__int__", &host_integer)
      .def("__bool__", &host_bool)
      .def("__repr__", [](const Expr& e) { return ir::to_text(e); });
  bind_operators(type);
  type.def("__hash__", [](const Expr& e) { return reinterpret_cast<std::intptr_t>(e.operator->()); });
  bind_functions(m);
}

}  // namespace tilewright::python
