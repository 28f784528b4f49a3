#pragma once

#include <cstdint>
#include <span>

namespace tilewright {

using std::int64_t;
using std::uint64_t;

/// Division and remainder that round toward minus infinity.
constexpr int64_t floor_div(int64_t a, int64_t b) {
  if (b == -1) return static_cast<int64_t>(0 - static_cast<uint64_t>(a));
  return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
}
constexpr int64_t floor_mod(int64_t a, int64_t b) {
  if (b == -1) return 0;
  const int64_t remainder = a % b;
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

constexpr int64_t ceil_div(int64_t a, int64_t b) { return -floor_div(-a, b); }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }
constexpr bool is_power_of_two(int64_t a) { return a > 0 && (a & (a - 1)) == 0; }

constexpr int64_t product(std::span<const int64_t> factors) {
  int64_t result = 1;
  for (const int64_t factor : factors) result *= factor;
  return result;
}

}  // namespace tilewright
