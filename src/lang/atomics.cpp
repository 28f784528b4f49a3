#include "lang/atomics.h"

#include "lang/builder_state.h"
#include "lang/regions.h"

namespace tilewright::lang {
namespace {

using ir::AtomicKind;
using ir::MemoryOrder;

void check(const ir::BufferNode& buffer, const AtomicUpdate& update, SourceLocation where) {
  if (buffer.space != ir::Space::Global && buffer.space != ir::Space::Shared) {
    fail_at<CompileError>(
        where,
        "an atomic acts on a tensor or a shared tile, but '{}' is in registers; assign to it, "
        "or allocate it with alloc_shared",
        buffer.name);
  }
  const DType type = buffer.dtype;
  const AtomicKind kind = update.kind;
  const bool is_bitwise = kind == AtomicKind::And || kind == AtomicKind::Or || kind == AtomicKind::Xor;
  if (is_bitwise && is_float(type)) {
    fail_at<CompileError>(where, "a bitwise atomic takes integers, but '{}' holds {}; use an integer type",
                          buffer.name, name_of(type));
  }
  const bool is_arithmetic = kind == AtomicKind::Add || kind == AtomicKind::Max || kind == AtomicKind::Min;
  if (is_arithmetic && !is_integer(type) && (bits_of(type) < 16 || type == DType::TFloat32)) {
    fail_at<CompileError>(where, "an atomic cannot do arithmetic on the {} of '{}'; use int32 or float32",
                          name_of(type), buffer.name);
  }
  const bool one_way = update.order == MemoryOrder::Relaxed || update.order == MemoryOrder::Sequential;
  if (kind == AtomicKind::Load && !one_way && update.order != MemoryOrder::Acquire)
    fail_at<CompileError>(where, "an atomic load cannot release; its order is relaxed, acquire or seq_cst");
  if (kind == AtomicKind::Store && !one_way && update.order != MemoryOrder::Release)
    fail_at<CompileError>(where, "an atomic store cannot acquire; its order is relaxed, release or seq_cst");
}

}  // namespace

Expr atomic(Builder& builder, const ir::Access& element, const AtomicUpdate& update) {
  const ir::Buffer& buffer = element.buffer;
  check(*buffer, update, builder.where());
  ir::Atomic node{.kind = update.kind,
                  .target = {buffer, resolve_indices(buffer, element.indices, builder.where())},
                  .previous = {builder.allocate("previous", ir::Space::Local, {}, buffer->dtype), {}},
                  .order = update.order};
  if (update.kind != AtomicKind::Load) node.values = {cast(update.value, buffer->dtype)};
  if (update.kind == AtomicKind::CompareSwap) node.expected = cast(update.expected, buffer->dtype);
  builder.add(node);
  return builder.load(node.previous.buffer, {});
}

void Builder::atomic(AtomicKind kind, const Operand& target, const Operand& source, const Expr& value,
                     MemoryOrder order) {
  State& s = *state_;
  const Operand place = with_bound_subscripts(*this, target);
  const Expr scalar = value.defined() ? bind("value", value) : value;
  const auto [from, to] =
      resolve_copy(value.defined() ? place : with_bound_subscripts(*this, source), place, s.where);
  if (!value.defined() && ir::same_memory(from.buffer, to.buffer))
    s.refuse("an atomic cannot take its values from its own target '{}'; copy them into a tile",
             to.buffer->name);
  for (const Box& box : {from, to}) {
    if (box.is_static()) box.region(s.where);
  }
  std::vector<Expr> extents = to.squeezed();
  for (size_t i = 0; i < extents.size(); ++i) extents[i] = min(extents[i], from.squeezed()[i]);

  const size_t depth = s.frames.size();
  std::vector<Expr> offsets;
  if (from.buffer->space == ir::Space::Local) {
    for (const Expr& extent : extents) offsets.push_back(begin_vectorized(0, extent));
  } else if (!extents.empty()) {
    s.require_block_level("an atomic on a region");
    offsets = begin_parallel(extents);
  }
  const Expr operand = value.defined() ? scalar : load(from.buffer, from.element(offsets));
  lang::atomic(*this, {to.buffer, to.element(offsets)}, {kind, operand, order});
  while (s.frames.size() > depth) end();
}

void atomic_add_run(Builder& builder, const ir::Access& first, const std::vector<Expr>& values) {
  if (first.indices.empty())
    fail_at<CompileError>(builder.where(), "'{}' has no axis to hold {} elements", first.buffer->name,
                          values.size());
  const Expr count = std::ssize(values);
  const ir::Buffer addends = builder.allocate("addends", ir::Space::Local, {count}, first.buffer->dtype);
  for (int i = 0; i < std::ssize(values); ++i) builder.store(addends, {i}, values[i]);
  ir::Access element = first;
  for (Expr& index : element.indices) index = builder.bind("index", index);
  const Expr offset = builder.begin_vectorized(0, count);
  element.indices.back() = element.indices.back() + offset;
  atomic(builder, element, {AtomicKind::Add, builder.load(addends, {offset})});
  builder.end();
}

}  // namespace tilewright::lang
