#pragma once

#include <map>
#include <utility>

#include "amdgcn/floats.h"
#include "amdgcn/text.h"

// What the vector unit computes in each lane, apart from where its operands are and how they are modified.
namespace tilewright::amdgcn {

constexpr int kMostInputs = 4;

/// Stands for f16 in a signature. The function sees a double.
struct F16 {};
using F32 = float;
using F64 = double;

/// A result with a bit for a lane mask, such as a carry.
template <class T>
struct Flagged {
  T value;
  bool flag;
};

/// A bool is 0 or 1 in `low`.
struct LaneInput {
  const U32* low;
  const U32* high;
};
using LaneInputs = std::array<LaneInput, kMostInputs>;

struct LaneResults {
  Register low;
  Register high;
  Register flag;
};

struct Operation {
  void (*loop)(const LaneInputs& inputs, LaneResults& results, int lanes);
  Type result;
  bool flagged;
  int arity;
  std::array<Type, kMostInputs> inputs;
};

template <class T>
inline constexpr Type kTypeOf = std::is_same_v<T, bool>       ? Type{Type::Kind::Mask, 32}
                                : std::is_same_v<T, F16>      ? Type{Type::Kind::Float, 16}
                                : std::is_floating_point_v<T> ? Type{Type::Kind::Float, kBits<T>}
                                                              : kIntegerType<T>;
template <class T>
inline constexpr Type kTypeOf<Flagged<T>> = kTypeOf<T>;

template <class T>
inline constexpr bool kIsFlagged = false;
template <class T>
inline constexpr bool kIsFlagged<Flagged<T>> = true;

/// 16-bit integers are extended to 32 bits.
template <class T>
auto load_lane(const LaneInput& input, int lane) {
  if constexpr (std::is_same_v<T, F16>) {
    return from_half(input.low[lane]);
  } else if constexpr (sizeof(T) == 8) {
    return std::bit_cast<T>(input.low[lane] | U64{input.high[lane]} << 32);
  } else if constexpr (sizeof(T) == 4) {
    return std::bit_cast<T>(input.low[lane]);
  } else {
    return static_cast<std::conditional_t<std::is_signed_v<T>, I32, U32>>(static_cast<T>(input.low[lane]));
  }
}

template <class T, class Value>
void store_lane(LaneResults& results, int lane, Value value) {
  if constexpr (kIsFlagged<T>) {
    store_lane<decltype(T::value)>(results, lane, value.value);
    results.flag[lane] = value.flag;
  } else if constexpr (std::is_same_v<T, bool>) {
    results.flag[lane] = value;
  } else if constexpr (std::is_same_v<T, F16>) {
    results.low[lane] = to_half(value);
  } else if constexpr (sizeof(T) == 8) {
    const auto bits = std::bit_cast<U64>(static_cast<T>(value));
    results.low[lane] = bits;
    results.high[lane] = bits >> 32;
  } else if constexpr (sizeof(T) == 4) {
    results.low[lane] = std::bit_cast<U32>(static_cast<T>(value));
  } else {
    results.low[lane] = static_cast<U16>(value);
  }
}

template <class F, class Result, class... Inputs, size_t... kIndex>
void lane_loop(const LaneInputs& inputs, LaneResults& __restrict results, int lanes,
               std::index_sequence<kIndex...> /*indices*/) {
  for (int lane = 0; lane < lanes; ++lane)
    store_lane<Result>(results, lane, F{}(load_lane<Inputs>(inputs[kIndex], lane)...));
}

/// A name may carry a tag after a colon: ":clamp" saturates, and ":fnuz" is for a target with that fp8.
class Operations {
 public:
  template <class Result, class... Inputs, class F>
  void add(std::string_view names, F /*function*/) {
    const auto loop = [](const LaneInputs& inputs, LaneResults& results, int lanes) {
      lane_loop<F, Result, Inputs...>(inputs, results, lanes, std::index_sequence_for<Inputs...>{});
    };
    insert(names, {loop, kTypeOf<Result>, kIsFlagged<Result>, sizeof...(Inputs), {kTypeOf<Inputs>...}});
  }

  template <class T, class F>
  void unary(std::string_view names, F function) {
    add<T, T>(names, function);
  }
  template <class T, class F>
  void binary(std::string_view names, F function) {
    add<T, T, T>(names, function);
  }
  template <class T, class F>
  void ternary(std::string_view names, F function) {
    add<T, T, T, T>(names, function);
  }

  /// Null for an unknown name.
  static const Operation* find(std::string_view name);

 private:
  void insert(std::string_view names, const Operation& operation);

  std::map<std::string, Operation, std::less<>> by_name_;
};

void add_integer_operations(Operations& table);
void add_float_operations(Operations& table);
void add_division_operations(Operations& table);
void add_conversions(Operations& table);

}  // namespace tilewright::amdgcn
