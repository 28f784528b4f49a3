// Atomics, jumps, warp operations, printing and calls.
#include <nanobind/stl/optional.h>

#include "builder.h"
#include "lang/atomics.h"
#include "lang/calls.h"
#include "lang/diagnosis.h"
#include "lang/warp_operations.h"
#include "module.h"

namespace tilewright::python {
namespace {

using ir::AtomicKind;
using ir::MemoryOrder;
using lang::Builder;
using lang::Operand;
using Optional = std::optional<Expr>;

/// An operand that is one element.
ir::Access element(const Operand& operand) {
  ir::Access access{operand.buffer};
  for (const lang::Subscript& subscript : operand.subscripts) access.indices.push_back(subscript.start);
  return access;
}

void bind_atomics(nb::module_& m) {
  nb::enum_<AtomicKind>(m, "AtomicKind")
      .value("Add", AtomicKind::Add)
      .value("Max", AtomicKind::Max)
      .value("Min", AtomicKind::Min)
      .value("And", AtomicKind::And)
      .value("Or", AtomicKind::Or)
      .value("Xor", AtomicKind::Xor)
      .value("Exchange", AtomicKind::Exchange)
      .value("CompareSwap", AtomicKind::CompareSwap)
      .value("Load", AtomicKind::Load)
      .value("Store", AtomicKind::Store);
  nb::enum_<MemoryOrder>(m, "MemoryOrder")
      .value("Relaxed", MemoryOrder::Relaxed)
      .value("Acquire", MemoryOrder::Acquire)
      .value("Release", MemoryOrder::Release)
      .value("AcquireRelease", MemoryOrder::AcquireRelease)
      .value("Sequential", MemoryOrder::Sequential);
  m.def("atomic", [](Builder& builder, AtomicKind kind, const Operand& target, std::vector<Expr> operands,
                     MemoryOrder order) {
    operands.resize(2);
    return lang::atomic(builder, element(target), {kind, operands[0], order, operands[1]});
  });
  m.def("atomic_tile", [](Builder& builder, AtomicKind kind, const Operand& target, const Operand& source,
                          MemoryOrder order) { builder.atomic(kind, target, source, {}, order); });
  m.def("atomic_fill", [](Builder& builder, AtomicKind kind, const Operand& target, const Expr& value,
                          MemoryOrder order) { builder.atomic(kind, target, {}, value, order); });
  m.def("atomic_add_run", [](Builder& builder, const Operand& first, const std::vector<Expr>& values) {
    lang::atomic_add_run(builder, element(first), values);
  });
}

void bind_warps(nb::module_& m) {
  nb::enum_<lang::Shuffle>(m, "Shuffle")
      .value("Index", lang::Shuffle::Index)
      .value("Up", lang::Shuffle::Up)
      .value("Down", lang::Shuffle::Down)
      .value("Xor", lang::Shuffle::Xor);
  nb::enum_<ir::Op>(m, "WarpReduction")
      .value("Sum", ir::Op::Add)
      .value("Min", ir::Op::Min)
      .value("Max", ir::Op::Max)
      .value("BitAnd", ir::Op::BitAnd)
      .value("BitOr", ir::Op::BitOr);
  m.def("target_lanes", &lang::target_lanes);
  m.def("shuffle", &lang::shuffle);
  m.def("ballot", &lang::ballot);
  m.def("active_lanes", [](Builder& builder) { return lang::ballot(builder, true, {}); });
  m.def("matching_lanes", &lang::matching_lanes);
  m.def("reduce_warp", &lang::reduce_warp);
  m.def("sync_warp", &lang::sync_warp);
  m.def("sync_some_threads", &lang::sync_some_threads);
  m.def("sync_and_count", &lang::sync_and_count);
}

void bind_calls(nb::module_& m) {
  using Argument = ir::Call::Argument;
  nb::class_<Argument>(m, "CallArgument")
      .def("__init__", [](Argument* self, const Expr& value) { new (self) Argument{value}; })
      .def("__init__", [](Argument* self, const Operand& address, bool writes) {
        new (self) Argument{{}, element(address), writes};
      });
  m.def("import_source", &Builder::import_source);
  m.def(
      "call",
      [](Builder& builder, std::optional<DType> result, std::string function,
         std::vector<Argument> arguments) {
        const Expr value = lang::call(builder, result, std::move(function), std::move(arguments));
        return result ? Optional(value) : std::nullopt;
      },
      "builder"_a, "result"_a.none(), "function"_a, "arguments"_a);
}

}  // namespace

void bind_thread_operations(nb::module_& m) {
  bind_atomics(m);
  bind_warps(m);
  bind_calls(m);
  m.def("jump", &Builder::jump);
  m.def("print_message",
        [](Builder& builder, const std::string& text) { lang::print_value(builder, text, {}); });
  m.def("print_value", &lang::print_value);
  m.def("print_elements", &lang::print_elements);
  m.def("require", &lang::require);
}

}  // namespace tilewright::python
