// Vector values, as scalar expressions. Their loads and stores are in vector_accesses.cpp.
#include "tilewright/vector.h"

#include <algorithm>

#include "ir/expr.h"
#include "ir/printer.h"
#include "support/diagnostics.h"

namespace tilewright {
namespace {

constexpr int kMaxLanes = 16;

DType unsigned_type(int bits) {
  switch (bits) {
    case 8: return DType::UInt8;
    case 16: return DType::UInt16;
    case 32: return DType::UInt32;
    default: return DType::UInt64;
  }
}

/// A lane's bits, in an unsigned integer at least as wide.
Expr raw_bits(const Expr& lane, DType word) {
  const DType own = unsigned_type(bits_of(lane.dtype()));
  return cast(lane.dtype() == DType::Bool ? cast(lane, own) : reinterpret(lane, own), word);
}

}  // namespace

VectorType::VectorType(DType element, int lanes) : element_(element), lanes_(lanes) {
  if (!is_power_of_two(lanes) || lanes > kMaxLanes) {
    fail<CompileError>("a vector has 1, 2, 4, 8 or 16 lanes, not {}", lanes);
  }
  if (bits_of(element) < 8)
    fail<CompileError>("a vector cannot hold {}; pack it into int8", name_of(element));
}

std::string VectorType::name() const { return fmt::format("{}x{}", name_of(element_), lanes_); }

Vector::Vector(std::vector<Expr> lanes) : lanes_(std::move(lanes)) {
  if (lanes_.empty()) fail<CompileError>("a vector needs at least one lane");
  // The type of a choice among the lanes is their common one.
  const Expr unknown = ir::variable("choice", DType::Bool);
  Expr any = *std::ranges::min_element(lanes_, {}, [](const Expr& lane) { return lane->literal; });
  for (const Expr& lane : lanes_) any = ir::variable("lane", if_then_else(unknown, any, lane).dtype());
  const VectorType type(any.dtype(), static_cast<int>(lanes_.size()));
  for (Expr& lane : lanes_) lane = cast(lane, type.element());
}

VectorType Vector::type() const { return {lanes_[0].dtype(), static_cast<int>(lanes_.size())}; }

Expr Vector::operator[](const Expr& lane) const {
  const int count = type().lanes();
  if (const auto known = ir::as_integer(lane); known && *known >= -count && *known < count) {
    return lanes_[floor_mod(*known, count)];
  }
  if (!is_integer(lane.dtype()) || lane->bounds.min < 0 || lane->bounds.max >= count) {
    fail<CompileError>(
        "a lane of a {} must be an integer that is provably from 0 to {}, but it is {}; take it % {}",
        type().name(), count - 1, ir::to_text(lane), count);
  }
  Expr chosen = lanes_.back();
  for (int i = count - 1; i-- > 0;) chosen = if_then_else(lane == i, lanes_[i], chosen);
  return chosen;
}

Vector broadcast(const Expr& value, int lanes) {
  const VectorType type(value.dtype(), lanes);
  return Vector(std::vector<Expr>(type.lanes(), value));
}

Vector cast(const Vector& value, VectorType type) {
  if (value.type().lanes() != type.lanes()) {
    fail<CompileError>(
        "cannot convert {} to {}: a conversion keeps the number of lanes; use reinterpret to regroup the "
        "bytes",
        value.type().name(), type.name());
  }
  std::vector<Expr> lanes = value.lanes();
  for (Expr& lane : lanes) lane = cast(lane, type.element());
  return Vector(std::move(lanes));
}

Vector reinterpret(const Vector& value, VectorType type) {
  const int from = bits_of(value.type().element());
  const int to = bits_of(type.element());
  if (from * value.type().lanes() != to * type.lanes() || type.element() == DType::Bool) {
    fail<CompileError>("cannot reinterpret {} as {}: both must be numbers of one total width; use a cast",
                       value.type().name(), type.name());
  }
  const DType word = unsigned_type(std::max({from, to, 32}));
  std::vector<Expr> lanes;
  for (int first_bit = 0; first_bit < to * type.lanes(); first_bit += to) {
    const auto source = [&](int offset) {
      return raw_bits(value.lanes()[(first_bit + offset) / from], word);
    };
    Expr bits = source(0) >> (first_bit % from);
    for (int offset = from; offset < to; offset += from) bits = bits | (source(offset) << offset);
    lanes.push_back(reinterpret(cast(bits, unsigned_type(to)), type.element()));
  }
  return Vector(std::move(lanes));
}

}  // namespace tilewright
