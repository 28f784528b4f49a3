#include "builder.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>

#include "module.h"
#include "support/diagnostics.h"

namespace tilewright::python {
namespace {

using lang::Builder;
using lang::Operand;

using Subscripts = std::vector<std::pair<Expr, std::optional<Expr>>>;

void bind_enums(nb::module_& m) {
  nb::enum_<ir::Space>(m, "Space")
      .value("Global", ir::Space::Global)
      .value("Shared", ir::Space::Shared)
      .value("Fragment", ir::Space::Fragment)
      .value("Local", ir::Space::Local);
  nb::enum_<ir::Reduction>(m, "Reduction")
      .value("Sum", ir::Reduction::Sum)
      .value("Max", ir::Reduction::Max)
      .value("Min", ir::Reduction::Min)
      .value("AbsSum", ir::Reduction::AbsSum)
      .value("AbsMax", ir::Reduction::AbsMax)
      .value("BitAnd", ir::Reduction::BitAnd)
      .value("BitOr", ir::Reduction::BitOr)
      .value("BitXor", ir::Reduction::BitXor);
  nb::enum_<GemmWarpPolicy>(m, "GemmWarpPolicy", "How the block's warps split the accumulator of a gemm.")
      .value("Square", GemmWarpPolicy::Square)
      .value("FullRow", GemmWarpPolicy::FullRow)
      .value("FullCol", GemmWarpPolicy::FullCol);
  nb::enum_<PanelOrder>(m, "PanelOrder").value("Row", PanelOrder::Row).value("Column", PanelOrder::Column);
}

void bind_operands(nb::module_& m) {
  nb::class_<BufferHandle>(m, "BufferHandle")
      .def_prop_ro("name", [](const BufferHandle& b) { return b.buffer->name; })
      .def_prop_ro("dtype", [](const BufferHandle& b) { return b.buffer->dtype; })
      .def_prop_ro("shape", [](const BufferHandle& b) { return b.buffer->shape; })
      .def_prop_ro("strides", [](const BufferHandle& b) { return b.buffer->strides; })
      .def("rename",
           [](const BufferHandle& b, std::string name) { Builder::rename(b.buffer, std::move(name)); });
  nb::class_<Operand>(m, "Operand")
      .def("__init__",
           [](Operand* self, const BufferHandle& b, const Subscripts& subscripts) {
             Operand operand{b.buffer, {}};
             for (const auto& [start, stop] : subscripts)
               operand.subscripts.push_back({start, stop.value_or(Expr())});
             new (self) Operand(std::move(operand));
           })
      .def_prop_ro("space", [](const Operand& operand) { return operand.buffer->space; });
}

void bind_declarations(nb::class_<Builder>& type) {
  type.def("tensor",
           [](Builder& self, std::string name, std::vector<Expr> shape, DType dtype,
              std::vector<Expr> strides, bool output) {
             return BufferHandle{
                 self.tensor(std::move(name), std::move(shape), dtype, std::move(strides), output)};
           })
      .def("scalar", &Builder::scalar)
      .def("allocate",
           [](Builder& self, std::string name, ir::Space space, const std::vector<Expr>& shape, DType dtype) {
             return BufferHandle{self.allocate(std::move(name), space, shape, dtype)};
           });
}

void bind_statements(nb::class_<Builder>& type) {
  type.def("begin_kernel", &Builder::begin_kernel)
      .def("begin_parallel", &Builder::begin_parallel)
      .def("begin_loop", &Builder::begin_loop)
      .def("begin_vectorized", &Builder::begin_vectorized)
      .def("begin_if", &Builder::begin_if)
      .def("begin_else", &Builder::begin_else)
      .def("end", &Builder::end)
      .def("thread_index", &Builder::thread_index)
      .def("bind", nb::overload_cast<std::string, const Expr&>(&Builder::bind))
      .def("load", [](Builder& self, const BufferHandle& b,
                      std::vector<Expr> indices) { return self.load(b.buffer, std::move(indices)); })
      .def("store", [](Builder& self, const BufferHandle& b, std::vector<Expr> indices,
                       const Expr& value) { self.store(b.buffer, std::move(indices), value); })
      .def("copy", &Builder::copy)
      .def("fill", &Builder::fill)
      .def(
          "gemm",
          [](Builder& self, const Operand& a, const Operand& b, const Operand& c, bool transpose_a,
             bool transpose_b, GemmWarpPolicy policy, const Expr& clear_accum, bool exact, int k_pack,
             std::string instruction, const std::optional<Operand>& a_scale,
             const std::optional<Operand>& b_scale) {
            self.gemm(a, b, c,
                      {transpose_a, transpose_b, policy, clear_accum, exact, k_pack, std::move(instruction)},
                      a_scale.value_or(Operand{}), b_scale.value_or(Operand{}));
          },
          "a"_a, "b"_a, "c"_a, nb::kw_only(), "transpose_a"_a, "transpose_b"_a, "policy"_a, "clear_accum"_a,
          "exact"_a, "k_pack"_a, "instruction"_a, "a_scale"_a = nb::none(), "b_scale"_a = nb::none())
      .def("reduce", &Builder::reduce)
      .def("use_swizzle", &Builder::use_swizzle)
      .def("sync_threads", &Builder::sync_threads);
}

void bind_vectors(nb::module_& m, nb::class_<Builder>& type) {
  nb::class_<VectorType>(m, "VectorType").def(nb::init<DType, int>());
  nb::class_<Vector>(m, "Vector")
      .def(nb::init<const Vector&>())
      .def(nb::init<std::vector<Expr>>())
      .def_prop_ro("_lanes_", &Vector::lanes)
      .def("_lane_", &Vector::operator[])
      .def("_cast_", [](const Vector& v, VectorType to) { return cast(v, to); })
      .def("_reinterpret_", [](const Vector& v, VectorType to) { return reinterpret(v, to); });
  type.def("vector_tensor",
           [](Builder& self, std::string name, std::vector<Expr> shape, VectorType dtype,
              std::vector<Expr> strides, bool output) {
             return BufferHandle{
                 self.tensor(std::move(name), std::move(shape), dtype, std::move(strides), output)};
           })
      .def("allocate_vectors",
           [](Builder& self, std::string name, ir::Space space, const std::vector<Expr>& shape,
              VectorType dtype) { return BufferHandle{self.allocate(std::move(name), space, shape, dtype)}; })
      .def("bind_vector", nb::overload_cast<const std::string&, const Vector&>(&Builder::bind))
      .def("load_vector",
           [](Builder& self, const BufferHandle& b, const std::vector<Expr>& indices) {
             return self.load_vector(b.buffer, indices);
           })
      .def("store_vector",
           [](Builder& self, const BufferHandle& b, std::vector<Expr> indices, const Vector& value) {
             self.store_vector(b.buffer, std::move(indices), value);
           });
}

}  // namespace

void bind_builder(nb::module_& m) {
  bind_enums(m);
  bind_operands(m);
  m.def("make_symbol", [](std::string name, DType type) { return lang::make_symbol(std::move(name), type); });
  nb::class_<Program>(m, "Program").def("text", &Program::text);

  nb::class_<Builder> type(m, "Builder");
  type.def(nb::init<std::string>())
      .def("at",
           [](Builder& self, const std::string& file, int line) {
             self.at({intern_path(file), line});
           })
      .def("finish", &Builder::finish);
  bind_declarations(type);
  bind_statements(type);
  bind_vectors(m, type);
  bind_tile_operations(m);
}

}  // namespace tilewright::python
