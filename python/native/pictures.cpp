// SVG pictures of layouts, for notebooks.
#include "pictures.h"

#include <fmt/format.h>
#include <nanobind/stl/function.h>

#include <algorithm>

#include "lang/index_table.h"
#include "picture/operand.h"
#include "picture/tiles.h"
#include "support/diagnostics.h"

namespace tilewright::python {
namespace {

using lang::IndexTable;
using picture::Indices;

/// No target is known, and the count only picks colours.
constexpr int kLanes = 32;

IndexTable tabulate(const Indices& box, const lang::IndexFunction& place) {
  double points = 1;
  for (const int64_t extent : box) points *= static_cast<double>(std::max<int64_t>(extent, 0));
  if (points < 1 || points > INT32_MAX)
    fail<ArgumentError>("cannot draw a layout of {} places; give it a tile's shape", fmt::join(box, " x "));
  return {ir::make_buffer("this picture", DType::Int32, ir::Space::Shared, box), box, place, {}};
}

int64_t number_of(const Indices& element, const Indices& shape) {
  int64_t number = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) number = number * shape[axis] + element[axis];
  return number;
}

std::string titled(picture::Picture drawing, std::string_view kind, const Indices& shape) {
  drawing.title = fmt::format("{} of {}", kind, fmt::join(shape, " x "));
  return picture::to_svg(drawing);
}

std::string layout_svg(const Indices& shape, const lang::IndexFunction& place) {
  const IndexTable table = tabulate(shape, place);
  const Indices offsets = table.flatten(0, table.results()).values;
  const auto offset_of = [&](const Indices& element) { return offsets[number_of(element, shape)]; };
  return titled(picture::offset_picture(shape, offset_of), "Layout", shape);
}

/// If `place` gives no slot, each thread keeps its elements in row-major order.
std::string fragment_svg(const Indices& shape, const lang::IndexFunction& place, int64_t replicas) {
  Indices box = shape;
  if (replicas != 1) box.push_back(replicas);
  const IndexTable table = tabulate(box, place);
  const IndexTable::Flat threads = table.flatten(0, 1);
  Indices slots = table.flatten(1, table.results()).values;
  Indices held(threads.size, 0);
  for (size_t i = 0; table.results() == 1 && i < slots.size(); ++i) slots[i] = held[threads.values[i]]++;
  const auto holders = [&](const Indices& element) {
    std::vector<picture::Holder> copies;
    for (int64_t at = number_of(element, shape) * replicas; std::ssize(copies) < replicas; ++at)
      copies.push_back({threads.values[at], slots[at]});
    std::ranges::sort(copies, {}, &picture::Holder::thread);
    return copies;
  };
  return titled(picture::fragment_picture(shape, holders, kLanes), "Fragment", shape);
}

}  // namespace

void bind_pictures(nb::module_& m) {
  m.def("operand_svg", [](const isa::Instruction& instruction, char operand) {
    return picture::to_svg(picture::Operand(instruction, operand).picture());
  });
  m.def("layout_svg", &layout_svg);
  m.def("fragment_svg", &fragment_svg);
}

}  // namespace tilewright::python
