// Stated layouts, the matrix emitter, and the facts about a target that programs choose by.
#include <nanobind/stl/function.h>
#include <nanobind/stl/pair.h>

#include <algorithm>

#include "builder.h"
#include "compiler/options.h"
#include "lang/warp_partition.h"
#include "lang/warp_product.h"
#include "module.h"

namespace tilewright::python {
namespace {

using lang::Builder;
using lang::Operand;
using lang::WarpProduct;
using Matrix = WarpProduct::Matrix;

void bind_layouts(nb::module_& m) {
  m.def("annotate_layout", [](Builder& builder, const BufferHandle& tile, const lang::IndexFunction& place) {
    builder.annotate_layout(tile.buffer, place);
  });
  m.def("annotate_fragment", [](Builder& builder, const BufferHandle& tile, const lang::IndexFunction& place,
                                int replicas) { builder.annotate_fragment(tile.buffer, place, replicas); });
}

void bind_product(nb::module_& m) {
  m.attr("GemmWarpPolicy").attr("compute_warp_partition") =
      nb::cpp_function(&lang::warp_partition, nb::is_method(), "M"_a, "N"_a, "num_warps"_a);
  nb::enum_<Matrix>(m, "Matrix").value("A", Matrix::A).value("B", Matrix::B).value("C", Matrix::C);
  nb::class_<WarpProduct>(m, "WarpProduct")
      .def(
          "__init__",
          [](WarpProduct* self, std::string target, DType a_type, DType b_type, DType accumulator_type,
             bool transpose_a, bool transpose_b, int warps_m, int warps_n, int warp_tile_m, int warp_tile_n,
             int k_pack, int tile, int instruction_k, bool preshuffled_a, bool preshuffled_b) {
            new (self) WarpProduct({std::move(target), a_type, b_type, accumulator_type, transpose_a,
                                    transpose_b, warps_m, warps_n, warp_tile_m, warp_tile_n, k_pack, tile,
                                    instruction_k, preshuffled_a, preshuffled_b},
                                   {});
          },
          nb::kw_only(), "target"_a, "a_type"_a, "b_type"_a, "accumulator_type"_a, "transpose_a"_a,
          "transpose_b"_a, "warps_m"_a, "warps_n"_a, "warp_tile_m"_a, "warp_tile_n"_a, "k_pack"_a, "tile"_a,
          "instruction_k"_a, "preshuffled_a"_a, "preshuffled_b"_a)
      .def_prop_ro("instruction", [](const WarpProduct& self) { return self.instruction().name; })
      .def_prop_ro("threads", &WarpProduct::threads)
      .def_prop_ro("step_k", &WarpProduct::step_k)
      .def("slots", &WarpProduct::slots)
      .def("holder",
           [](const WarpProduct& self, const Expr& row, const Expr& column) {
             return self.holder({row, column});
           })
      .def("load", [](const WarpProduct& self, Builder& builder, Matrix matrix, const BufferHandle& registers,
                      const Operand& source, const Expr& k,
                      const Expr& outer) { self.load(builder, matrix, registers.buffer, source, k, outer); })
      .def("multiply",
           [](const WarpProduct& self, Builder& builder, const BufferHandle& a, const BufferHandle& b,
              const BufferHandle& c) {
             self.multiply(builder, {a.buffer, b.buffer, c.buffer});
           })
      .def("multiply_tile",
           [](const WarpProduct& self, Builder& builder, const BufferHandle& a, const BufferHandle& b,
              const BufferHandle& c, const Expr& i, const Expr& j) {
             self.multiply_tile(builder, {a.buffer, b.buffer, c.buffer}, i, j);
           })
      .def("store", [](const WarpProduct& self, Builder& builder, const BufferHandle& registers,
                       const Operand& target, const Expr& row,
                       const Expr& column) { self.store(builder, registers.buffer, target, row, column); });
}

void bind_target(nb::module_& m) {
  nb::class_<arch::Target>(m, "TargetFacts")
      .def_ro("name", &arch::Target::name)
      .def_ro("lanes", &arch::Target::lanes)
      .def_ro("offload_arch", &arch::Target::offload_arch)
      .def_ro("compute_capability", &arch::Target::compute_capability)
      .def_prop_ro("is_amd", [](const arch::Target& target) { return target.vendor == arch::Vendor::Amd; })
      .def("multiplies", [](const arch::Target& target, DType type) {
        return std::ranges::count(arch::instructions_for(target), type, &arch::Instruction::a_type) != 0;
      });
  m.def(
      "chosen_target",
      [](const std::string& name) {
        return &compiler::guess_target(compiler::parse_target(name), compiler::parse_executor(""));
      },
      nb::rv_policy::reference);
}

}  // namespace

void bind_thread_code(nb::module_& m) {
  bind_layouts(m);
  bind_product(m);
  bind_target(m);
}

}  // namespace tilewright::python
