#include "sim/atomics.h"

#include <atomic>

#include "ir/evaluate.h"
#include "numeric/convert.h"
#include "sim/memory.h"

namespace tilewright::sim {
namespace {

using ir::AtomicKind;
using ir::MemoryOrder;
using ir::Op;

/// What an atomic makes of an element. Values are in numeric/convert.h's form.
class Update {
 public:
  explicit Update(const ir::Atomic& atomic) : kind_(atomic.kind), type_(atomic.target.buffer->dtype) {
    constexpr std::array kOps{Op::Add, Op::Max, Op::Min, Op::BitAnd, Op::BitOr, Op::BitXor};
    if (kind_ < AtomicKind::Exchange)
      node_ = {.op = kOps.at(static_cast<size_t>(kind_)), .type = type_, .args = {atomic.values.front()}};
  }

  /// Returns the old value.
  uint64_t apply(std::byte* place, uint64_t value, uint64_t expected) const {
    switch (bytes_of(type_)) {
      case 1: return apply_to(*reinterpret_cast<uint8_t*>(place), value, expected);
      case 2: return apply_to(*reinterpret_cast<uint16_t*>(place), value, expected);
      case 4: return apply_to(*reinterpret_cast<uint32_t*>(place), value, expected);
      default: return apply_to(*reinterpret_cast<uint64_t*>(place), value, expected);
    }
  }

 private:
  template <class T>
  uint64_t apply_to(T& element, uint64_t value, uint64_t expected) const {
    const std::atomic_ref shared(element);
    for (T bits = shared.load();;) {
      const uint64_t old = numeric::extend(bits, type_);
      if (kind_ == AtomicKind::Load || (kind_ == AtomicKind::CompareSwap && old != expected)) return old;
      const uint64_t next =
          kind_ < AtomicKind::Exchange ? ir::evaluate(node_, std::array{old, value}) : value;
      if (shared.compare_exchange_weak(bits, static_cast<T>(next))) return old;
    }
  }

  AtomicKind kind_;
  DType type_;
  ir::ExprNode node_;
};

}  // namespace

void atomic(Warp& warp) {
  const Operation& operation = *warp.operation;
  const ir::Atomic& statement = *operation.stmt->as<ir::Atomic>();
  const Array& array = *operation.target.array;
  std::byte* const memory = array.space == ir::Space::Shared ? warp.block->shared : array.data;
  const int64_t bytes = std::ssize(operation.coordinates) * array.element_bytes;
  const Use use = statement.kind == AtomicKind::Load ? Use::Read : Use::Write;
  const Update update(statement);

  RaceDetector* const detector = detector_for(warp, operation.target);
  const bool orders = detector != nullptr && statement.order != MemoryOrder::Relaxed;
  const bool acquires = orders && statement.order != MemoryOrder::Release;
  if (acquires) detector->acquire(warp, warp.block->released);
  for_lanes(warp.active, [&](int lane) {
    std::byte* place = memory + address_of(warp, lane, operation.target, {bytes, bytes}, use);
    if (detector != nullptr)
      detector->atomic(warp, lane, bytes_at(warp, operation.target, place, bytes), statement);
    for (const Register value : operation.coordinates) {
      warp.registers[operation.out.at + lane] =
          update.apply(place, warp.read(value, lane), warp.read(operation.a, lane));
      place += array.element_bytes;
    }
  });
  if (orders && statement.order != MemoryOrder::Acquire)
    detector->arrive(warp, *warp.block, warp.block->released);
  // A lane also acquires from those before it in the warp.
  if (acquires) detector->acquire(warp, warp.block->released);
}

}  // namespace tilewright::sim
