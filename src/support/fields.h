#pragma once

#include <cstddef>
#include <tuple>
#include <utility>

// The fields of an aggregate, without naming them.
namespace tilewright {
namespace fields_detail {

struct Anything {
  template <class T>
  operator T&() const&&;
};

template <class T, class... Fields>
consteval std::size_t count() {
  if constexpr (requires { T{std::declval<Fields>()..., Anything{}}; }) {
    return count<T, Fields..., Anything>();
  } else {
    return sizeof...(Fields);
  }
}

}  // namespace fields_detail

/// A tuple of references. For a longer struct, add a line.
template <class T>
auto fields_of(T& value) {
  constexpr std::size_t kCount = fields_detail::count<T>();
  static_assert(kCount <= 26);
#define TILEWRIGHT_FIELDS(count, ...) \
  if constexpr (kCount == (count)) {  \
    auto& [__VA_ARGS__] = value;      \
    return std::tie(__VA_ARGS__);     \
  }
  if constexpr (kCount == 0) return std::tie();
  TILEWRIGHT_FIELDS(1, a)
  TILEWRIGHT_FIELDS(2, a, b)
  TILEWRIGHT_FIELDS(3, a, b, c)
  TILEWRIGHT_FIELDS(4, a, b, c, d)
  TILEWRIGHT_FIELDS(5, a, b, c, d, e)
  TILEWRIGHT_FIELDS(6, a, b, c, d, e, f)
  TILEWRIGHT_FIELDS(7, a, b, c, d, e, f, g)
  TILEWRIGHT_FIELDS(8, a, b, c, d, e, f, g, h)
  TILEWRIGHT_FIELDS(9, a, b, c, d, e, f, g, h, i)
  TILEWRIGHT_FIELDS(10, a, b, c, d, e, f, g, h, i, j)
  TILEWRIGHT_FIELDS(11, a, b, c, d, e, f, g, h, i, j, k)
  TILEWRIGHT_FIELDS(12, a, b, c, d, e, f, g, h, i, j, k, l)
  TILEWRIGHT_FIELDS(13, a, b, c, d, e, f, g, h, i, j, k, l, m)
  TILEWRIGHT_FIELDS(14, a, b, c, d, e, f, g, h, i, j, k, l, m, n)
  TILEWRIGHT_FIELDS(15, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
  TILEWRIGHT_FIELDS(16, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
  TILEWRIGHT_FIELDS(17, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
  TILEWRIGHT_FIELDS(18, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
  TILEWRIGHT_FIELDS(19, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s)
  TILEWRIGHT_FIELDS(20, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
  TILEWRIGHT_FIELDS(21, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u)
  TILEWRIGHT_FIELDS(22, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v)
  TILEWRIGHT_FIELDS(23, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w)
  TILEWRIGHT_FIELDS(24, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x)
  TILEWRIGHT_FIELDS(25, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y)
  TILEWRIGHT_FIELDS(26, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x, y, z)
#undef TILEWRIGHT_FIELDS
}

}  // namespace tilewright
