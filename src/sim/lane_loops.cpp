#include "sim/lane_loops.h"

#include <bit>
#include <cmath>
#include <type_traits>

namespace tilewright::sim {
namespace {

using ir::Op;
using Bits = uint64_t;

constexpr uint32_t kSign = 0x80000000;
constexpr uint32_t kInfinity = 0x7f800000;
constexpr uint32_t kNan = 0x7fffffff;

template <class F>
Bits apply(const Bits* a, const Bits* b, const Bits* c, int lane) {
  if constexpr (std::is_invocable_v<F, Bits>) {
    return F{}(a[lane]);
  } else if constexpr (std::is_invocable_v<F, Bits, Bits>) {
    return F{}(a[lane], b[lane]);
  } else {
    return F{}(a[lane], b[lane], c[lane]);
  }
}

template <class F>
void one_lane(Bits* out, const Bits* a, const Bits* b, const Bits* c, int /*lanes*/) {
  *out = apply<F>(a, b, c, 0);
}

template <class F>
void all_lanes(Bits* __restrict out, const Bits* a, const Bits* b, const Bits* c, int lanes) {
  for (int first = 0; first < lanes; first += kLaneGroup) {
    for (int i = 0; i < kLaneGroup; ++i) out[first + i] = apply<F>(a + first, b + first, c + first, i);
  }
}

#ifdef __x86_64__
template <class F>
[[gnu::target("avx2,fma"), gnu::flatten]] void all_lanes_avx2(Bits* __restrict out, const Bits* a,
                                                              const Bits* b, const Bits* c, int lanes) {
  all_lanes<F>(out, a, b, c, lanes);
}
#endif

template <class F>
LaneLoops loops(F /*operation*/) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    return {one_lane<F>, all_lanes_avx2<F>};
#endif
  return {one_lane<F>, all_lanes<F>};
}

float real(Bits bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); }
Bits encoded(float value) { return std::isnan(value) ? kNan : std::bit_cast<uint32_t>(value); }

/// Orders as the float does, with -0 below +0.
int32_t rank_of(Bits bits) {
  const auto value = static_cast<int32_t>(bits);
  return value < 0 ? value ^ INT32_MAX : value;
}

Bits either_number(Bits a, Bits b, bool prefer_a) {
  return encoded(real(std::isnan(real(b)) || (prefer_a && !std::isnan(real(a))) ? a : b));
}

Bits to_bfloat16(Bits bits) {
  const auto word = static_cast<uint32_t>(bits);
  return (word & ~kSign) > kInfinity ? 0x7fff : (word + 0x7fff + (word >> 16 & 1)) >> 16;
}

Bits to_float16(Bits bits) {
  const uint32_t magnitude = static_cast<uint32_t>(bits) & ~kSign;
  const uint32_t sign = static_cast<uint32_t>(bits) >> 16 & 0x8000;
  // The last place of 0.5f is float16's least subnormal, so this sum rounds as the cast does.
  const uint32_t subnormal = std::bit_cast<uint32_t>(real(magnitude) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  const uint32_t normal = (magnitude - (112U << 23) + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const uint32_t rounded = magnitude < (113U << 23) ? subnormal : normal < 0x7c00 ? normal : 0x7c00;
  return magnitude > kInfinity ? 0x7fff : sign | rounded;
}

Bits from_float16(Bits bits) {
  const uint32_t magnitude = static_cast<uint32_t>(bits) & 0x7fff;
  const uint32_t sign = (static_cast<uint32_t>(bits) & 0x8000) << 16;
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int>(magnitude)) * 0x1p-24F);
  const uint32_t normal = magnitude < 0x7c00 ? (magnitude << 13) + (112U << 23) : kInfinity;
  return magnitude > 0x7c00 ? kNan : sign | (magnitude < 0x400 ? subnormal : normal);
}

template <class T>
Bits wrap(Bits bits) {
  return static_cast<Bits>(static_cast<T>(bits));
}

int64_t whole(Bits bits) { return static_cast<int64_t>(bits); }

template <class T>
std::optional<LaneLoops> integer_loops(Op op) {
  constexpr Bits kCounts = sizeof(T) * 8 - 1;
  switch (op) {
    case Op::Add: return loops([](Bits a, Bits b) { return wrap<T>(a + b); });
    case Op::Sub: return loops([](Bits a, Bits b) { return wrap<T>(a - b); });
    case Op::Mul: return loops([](Bits a, Bits b) { return wrap<T>(a * b); });
    case Op::Div:
      return loops([](Bits a, Bits b) { return b == 0 ? 0 : wrap<T>(floor_div(whole(a), whole(b))); });
    case Op::Mod:
      return loops([](Bits a, Bits b) { return b == 0 ? 0 : wrap<T>(floor_mod(whole(a), whole(b))); });
    case Op::Min: return loops([](Bits a, Bits b) { return whole(a) < whole(b) ? a : b; });
    case Op::Max: return loops([](Bits a, Bits b) { return whole(a) < whole(b) ? b : a; });
    case Op::ShiftLeft: return loops([](Bits a, Bits b) { return wrap<T>(a << (b & kCounts)); });
    case Op::ShiftRight: return loops([](Bits a, Bits b) -> Bits { return whole(a) >> (b & kCounts); });
    case Op::Less: return loops([](Bits a, Bits b) { return whole(a) < whole(b); });
    case Op::LessEqual: return loops([](Bits a, Bits b) { return whole(a) <= whole(b); });
    case Op::Equal: return loops([](Bits a, Bits b) { return a == b; });
    case Op::NotEqual: return loops([](Bits a, Bits b) { return a != b; });
    default: return std::nullopt;
  }
}

std::optional<LaneLoops> float_loops(Op op) {
  switch (op) {
    case Op::Add: return loops([](Bits a, Bits b) { return encoded(real(a) + real(b)); });
    case Op::Sub: return loops([](Bits a, Bits b) { return encoded(real(a) - real(b)); });
    case Op::Mul: return loops([](Bits a, Bits b) { return encoded(real(a) * real(b)); });
    case Op::Div: return loops([](Bits a, Bits b) { return encoded(real(a) / real(b)); });
    case Op::Min: return loops([](Bits a, Bits b) { return either_number(a, b, rank_of(a) < rank_of(b)); });
    case Op::Max: return loops([](Bits a, Bits b) { return either_number(a, b, rank_of(a) > rank_of(b)); });
    case Op::Negate: return loops([](Bits a) { return a ^ kSign; });
    case Op::Abs: return loops([](Bits a) { return a & ~kSign; });
    case Op::Fma:
      return loops([](Bits a, Bits b, Bits c) { return encoded(std::fma(real(a), real(b), real(c))); });
    case Op::Less: return loops([](Bits a, Bits b) { return real(a) < real(b); });
    case Op::LessEqual: return loops([](Bits a, Bits b) { return real(a) <= real(b); });
    case Op::Equal: return loops([](Bits a, Bits b) { return real(a) == real(b); });
    case Op::NotEqual: return loops([](Bits a, Bits b) { return real(a) != real(b); });
    default: return std::nullopt;
  }
}

/// Keeps the low bits, extended as `type` is.
std::optional<LaneLoops> truncation_loops(DType type) {
  switch (type) {
    case DType::Int8: return loops([](Bits a) { return wrap<int8_t>(a); });
    case DType::Int32: return loops([](Bits a) { return wrap<int32_t>(a); });
    case DType::UInt32:
    case DType::Float32: return loops([](Bits a) { return wrap<uint32_t>(a); });
    case DType::Int64:
    case DType::UInt64: return loops([](Bits a) { return a; });
    default: return std::nullopt;
  }
}

std::optional<LaneLoops> to_float32_loops(DType from) {
  switch (from) {
    case DType::BFloat16: return loops([](Bits a) { return encoded(real(a << 16)); });
    case DType::Float16: return loops([](Bits a) { return from_float16(a); });
    case DType::Int32:
      return loops([](Bits a) { return encoded(static_cast<float>(static_cast<int32_t>(a))); });
    default: return std::nullopt;
  }
}

std::optional<LaneLoops> cast_loops(DType from, DType to) {
  if (!is_float(from) && is_integer(to)) return truncation_loops(to);
  if (to == DType::Float32) return to_float32_loops(from);
  if (from != DType::Float32) return std::nullopt;
  if (to == DType::BFloat16) return loops([](Bits a) { return to_bfloat16(a); });
  if (to == DType::Float16) return loops([](Bits a) { return to_float16(a); });
  return std::nullopt;
}

}  // namespace

std::optional<LaneLoops> find_lane_loops(Op op, DType result, DType operand) {
  switch (op) {
    case Op::Cast: return cast_loops(operand, result);
    case Op::Reinterpret: return truncation_loops(result);
    case Op::Select: return loops([](Bits a, Bits b, Bits c) { return a != 0 ? b : c; });
    case Op::And:
    case Op::BitAnd: return loops([](Bits a, Bits b) { return a & b; });
    case Op::BitOr: return loops([](Bits a, Bits b) { return a | b; });
    case Op::BitXor: return loops([](Bits a, Bits b) { return a ^ b; });
    // Where `a` decides, `b` was never computed and may hold anything.
    case Op::Or: return loops([](Bits a, Bits b) { return (a | b) & 1; });
    case Op::Not: return loops([](Bits a) { return a ^ 1; });
    default: break;
  }
  switch (operand) {
    case DType::Int32: return integer_loops<int32_t>(op);
    case DType::UInt32: return integer_loops<uint32_t>(op);
    case DType::Int64: return integer_loops<int64_t>(op);
    case DType::Float32: return float_loops(op);
    default: return std::nullopt;
  }
}

}  // namespace tilewright::sim
