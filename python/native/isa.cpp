#include "tilewright/isa.h"

#include <nanobind/stl/optional.h>

#include "emit/sycl_header.h"
#include "module.h"
#include "support/diagnostics.h"
#include "toolchain/icpx.h"

namespace tilewright::python {
namespace {

using isa::Instruction;

/// Takes anything with the buffer protocol.
nb::bytes to_bytes(nb::handle object, std::string_view name) {
  if (PyObject_CheckBuffer(object.ptr()) == 0) {
    fail<ArgumentError>("argument '{}' must be bytes, but is {}", name, class_of(object));
  }
  return nb::bytes(object);
}

std::span<const std::byte> span_of(const nb::bytes& bytes) {
  return {static_cast<const std::byte*>(bytes.data()), bytes.size()};
}

nb::bytes to_scales(nb::handle object, std::string_view name) {
  return object.is_none() ? nb::bytes("") : to_bytes(object, name);
}

nb::bytes execute(const Instruction& self, nb::handle a, nb::handle b, nb::handle c, nb::handle a_scale,
                  nb::handle b_scale) {
  const std::vector<std::byte> d =
      self.execute(span_of(to_bytes(a, "a")), span_of(to_bytes(b, "b")), span_of(to_bytes(c, "c")),
                   span_of(to_scales(a_scale, "a_scale")), span_of(to_scales(b_scale, "b_scale")));
  return nb::bytes(d.data(), d.size());
}

std::uint64_t to_pattern(nb::handle object) {
  if (std::uint64_t bits = 0; nb::try_cast(object, bits)) return bits;
  fail<ArgumentError>("a bit pattern is an integer from 0 to 2**64 - 1, but got {}",
                      nb::repr(object).c_str());
}

std::vector<std::uint64_t> to_patterns(const nb::iterable& objects) {
  std::vector<std::uint64_t> patterns;
  for (const nb::handle object : objects) patterns.push_back(to_pattern(object));
  return patterns;
}

std::uint64_t dot(const Instruction& self, const nb::iterable& a, const nb::iterable& b, nb::handle c,
                  nb::handle a_scale, nb::handle b_scale) {
  return self.dot(to_patterns(a), to_patterns(b), to_pattern(c), span_of(to_scales(a_scale, "a_scale")),
                  span_of(to_scales(b_scale, "b_scale")));
}

nb::object to_tuple(const std::optional<isa::Element>& element, int blocks) {
  if (!element) return nb::none();
  if (blocks > 1) return nb::make_tuple(element->row, element->column, element->block);
  return nb::make_tuple(element->row, element->column);
}

nb::object layout(const Instruction& self, const std::string& operand) {
  if (operand.size() != 1) fail<ArgumentError>("the operands are 'A', 'B' and 'D', but got '{}'", operand);
  nb::list lanes;
  for (const auto& elements : self.layout(operand[0])) {
    nb::list slots;
    for (const auto& element : elements) slots.append(to_tuple(element, self.blocks()));
    lanes.append(slots);
  }
  return nb::module_::import_("tilewright._pictures").attr("OperandLayout")(lanes, self, operand);
}

}  // namespace

void bind_isa(nb::module_& m) {
  nb::class_<Instruction>(m, "Instruction", "D (m x n) = A (m x k) B (k x n) + C on one chip.")
      .def_prop_ro("name", &Instruction::name)
      .def_prop_ro("chip", &Instruction::chip)
      .def_prop_ro("m", &Instruction::m)
      .def_prop_ro("n", &Instruction::n)
      .def_prop_ro("k", &Instruction::k)
      .def_prop_ro("blocks", &Instruction::blocks)
      .def_prop_ro("lanes", &Instruction::lanes)
      .def_prop_ro("a_type", &Instruction::a_type)
      .def_prop_ro("b_type", &Instruction::b_type)
      .def_prop_ro("d_type", &Instruction::d_type)
      .def_prop_ro("scale_block", &Instruction::scale_block, "Elements of K that share a scale, or 0.")
      .def_prop_ro("confirmed", &Instruction::confirmed,
                   "Whether it is exact, or captures confirm its rounding.")
      .def("layout", &layout, "operand"_a,
           "[lane][slot] -> (row, column), (row, column, block) or None, for 'A', 'B' or 'D'.")
      .def("execute", &execute, "a"_a, "b"_a, "c"_a, "a_scale"_a = nb::none(), "b_scale"_a = nb::none(),
           "D's registers from the others', as bytes, lane after lane. A scale is a byte a lane.")
      .def("dot", &dot, "a"_a, "b"_a, "c"_a, "a_scale"_a = nb::none(), "b_scale"_a = nb::none(),
           "One element of D from k, k and one bit patterns. A scale is a byte for each block of K.")
      .def("__repr__", [](const Instruction& self) {
        return fmt::format("<Instruction {} on {}>", self.name(), self.chip());
      });
  using Type = std::optional<DType>;
  m.def(
      "instruction",
      [](const std::string& name, const std::string& target, const std::string& chip, int lanes, Type a,
         Type b) {
        return isa::instruction(name, target, {chip, lanes, a, b});
      },
      "name"_a, "target"_a, "chip"_a, "lanes"_a, "a_type"_a.none(), "b_type"_a.none());
  m.def(
      "instructions",
      [](const std::string& target, const std::string& chip, int lanes, Type a, Type b) {
        return isa::instructions(target, {chip, lanes, a, b});
      },
      "target"_a, "chip"_a, "lanes"_a, "a_type"_a.none(), "b_type"_a.none());
  m.def("sycl_header", &emit::sycl_header);
  m.def("icpx_path", [] { return toolchain::icpx_info().path; });
}

}  // namespace tilewright::python
