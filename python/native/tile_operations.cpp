// Views, collectives and hand scheduling.
#include <nanobind/stl/optional.h>

#include "builder.h"
#include "lang/derived_operations.h"
#include "lang/hand_scheduling.h"
#include "module.h"

namespace tilewright::python {
namespace {

using lang::Builder;
using lang::Operand;
using Exprs = std::vector<Expr>;

void bind_views(nb::module_& m) {
  m.def("view", [](Builder& builder, const BufferHandle& source, Exprs shape, DType dtype) {
    return BufferHandle{builder.view(source.buffer, std::move(shape), dtype)};
  });
  m.def("tensor_at", [](Builder& builder, const Expr& address, Exprs shape, DType dtype, Exprs strides) {
    return BufferHandle{builder.tensor_at("tensor", address, std::move(shape), dtype, std::move(strides))};
  });
  m.def("annotate_safe_value", [](Builder& builder, const BufferHandle& tensor, const Expr& value) {
    builder.annotate_safe_value(tensor.buffer, value);
  });
}

void bind_collectives(nb::module_& m) {
  m.def("allocate_reducer", [](Builder& builder, const Exprs& shape, DType dtype, ir::Reduction kind) {
    return BufferHandle{builder.allocate_reducer("reducer", shape, dtype, kind)};
  });
  m.def("reducer_kind",
        [](Builder& builder, const BufferHandle& b) { return builder.reducer_kind(b.buffer); });
  m.def(
      "init_reducer",
      [](Builder& builder, const BufferHandle& reducer, const std::optional<Expr>& initial) {
        builder.init_reducer(reducer.buffer, initial.value_or(Expr()));
      },
      "builder"_a, "reducer"_a, "initial"_a.none());
  m.def("update_reducer", [](Builder& builder, const BufferHandle& reducer, const Exprs& indices,
                             const Expr& value) { builder.update_reducer(reducer.buffer, indices, value); });
  m.def("add_scan", &lang::add_scan);
  m.def("add_transpose", &lang::add_transpose);
  m.def("add_im2col", [](Builder& builder, const BufferHandle& image, const Operand& tile,
                         const Expr& row_step, const Expr& column_step, int size, int stride, int dilation,
                         int padding) {
    lang::add_im2col(builder, image.buffer, tile, row_step, column_step, {size, stride, dilation, padding});
  });
  m.def("begin_persistent", &lang::begin_persistent);
}

void bind_hand_scheduling(nb::module_& m) {
  using ir::SyncKind;
  nb::enum_<SyncKind>(m, "SyncKind")
      .value("CopyCommit", SyncKind::CopyCommit)
      .value("CopyWait", SyncKind::CopyWait)
      .value("CopyArrive", SyncKind::CopyArrive)
      .value("MmaWait", SyncKind::MmaWait)
      .value("AsyncFence", SyncKind::AsyncFence)
      .value("BarrierArrive", SyncKind::BarrierArrive)
      .value("BarrierExpect", SyncKind::BarrierExpect)
      .value("BarrierAddBytes", SyncKind::BarrierAddBytes)
      .value("BarrierWait", SyncKind::BarrierWait)
      .value("ReleaseRegisters", SyncKind::ReleaseRegisters)
      .value("AcquireRegisters", SyncKind::AcquireRegisters);
  m.def("begin_team", [](Builder& builder, int first, int threads) { builder.begin_team(first, threads); });
  m.def("allocate_barriers", [](Builder& builder, const std::vector<std::int64_t>& arrivals) {
    return BufferHandle{lang::allocate_barriers(builder, "barrier", arrivals)};
  });
  m.def(
      "add_sync",
      [](Builder& builder, SyncKind kind, std::int64_t count, const std::optional<Operand>& barrier,
         const std::optional<Expr>& value) {
        lang::add_sync(builder, kind, count, barrier.value_or(Operand{}), value.value_or(Expr()));
      },
      "builder"_a, "kind"_a, "count"_a, "barrier"_a.none(), "value"_a.none());
  m.def(
      "start_copy",
      [](Builder& builder, const Operand& source, const Operand& target,
         const std::optional<Operand>& barrier) {
        lang::start_copy(builder, source, target, barrier.value_or(Operand{}));
      },
      "builder"_a, "source"_a, "target"_a, "barrier"_a.none());
  m.def("start_move", &lang::start_move);
  m.def("start_gemm", [](Builder& builder, const Operand& a, const Operand& b, const Operand& c,
                         bool transpose_a, bool transpose_b, GemmWarpPolicy policy, const Expr& clear_accum) {
    builder.start_gemm(a, b, c, {transpose_a, transpose_b, policy, clear_accum});
  });
}

}  // namespace

void bind_tile_operations(nb::module_& m) {
  bind_views(m);
  bind_collectives(m);
  bind_hand_scheduling(m);
}

}  // namespace tilewright::python
