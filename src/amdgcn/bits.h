#pragma once

#include <bit>
#include <cstdint>
#include <type_traits>

#include "amdgcn/instruction.h"

// Integer operations that the scalar and vector units share.
namespace tilewright::amdgcn {

using U16 = uint16_t;
using I16 = int16_t;
using U32 = uint32_t;
using I32 = int32_t;
using U64 = uint64_t;
using I64 = int64_t;

template <class T>
constexpr int kBits = 8 * sizeof(T);

template <class T>
constexpr Type kIntegerType{std::is_signed_v<T> ? Type::Kind::Signed : Type::Kind::Unsigned, kBits<T>};

/// The searches give -1 when there is no such bit.
template <class T>
int first_one_from_top(T bits) {
  return bits == 0 ? -1 : std::countl_zero(bits);
}

template <class T>
int first_one_from_bottom(T bits) {
  return bits == 0 ? -1 : std::countr_zero(bits);
}

template <class T>
int first_unlike_sign(T value) {
  return first_one_from_top(static_cast<std::make_unsigned_t<T>>(value < 0 ? ~value : value));
}

template <class T>
T reverse_bits(T bits) {
  T reversed = 0;
  for (int i = 0; i < kBits<T>; ++i) reversed = reversed << 1 | (bits >> i & 1);
  return reversed;
}

/// It extends as T does.
template <class T>
T extract_bits(T value, int first, int count) {
  const T shifted = value >> (first & (kBits<T> - 1));
  if (count >= kBits<T>) return shifted;
  if (count == 0) return 0;
  return std::is_signed_v<T> ? sign_extend(shifted, count) : shifted & low_bits(count);
}

/// A comparison is the set of relations for which it holds.
enum Relation : U32 { kLess = 1, kEqual = 2, kGreater = 4, kUnordered = 8 };

template <class T>
bool holds(T a, T b, U32 relations) {
  return ((a < b ? kLess : a == b ? kEqual : a > b ? kGreater : kUnordered) & relations) != 0;
}

/// Of a predicate such as "lt" or "nge".
inline std::optional<U32> relations_of(std::string_view predicate) {
  constexpr std::array<std::string_view, 16> kPredicates = {
      "f", "lt", "eq", "le", "gt", "lg", "ge", "o", "u", "nge", "nlg", "ngt", "nle", "neq", "nlt", "tru"};
  if (predicate == "ne") predicate = "lg";
  if (predicate == "t") predicate = "tru";
  for (U32 relations = 0; relations < kPredicates.size(); ++relations) {
    if (kPredicates[relations] == predicate) return relations;
  }
  return std::nullopt;
}

}  // namespace tilewright::amdgcn
