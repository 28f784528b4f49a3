#pragma once

#include <map>
#include <string>
#include <type_traits>

// For holding our declarations against a vendor's header.
namespace tilewright::test {

/// How a value is passed: its size, and for a pointer to a number or a pointer, that of what it points to.
template <class T>
std::string shape_of() {
  using Target = std::remove_pointer_t<T>;
  if constexpr (!std::is_pointer_v<T>) {
    return (std::is_floating_point_v<T> ? "f" : "i") + std::to_string(sizeof(T));
  } else if constexpr (std::is_scalar_v<Target>) {
    return "*" + shape_of<std::remove_const_t<Target>>();
  } else {
    return "*";
  }
}

template <class R, class... Parameters>
std::string shape_of(R (*)(Parameters...)) {
  return (shape_of<R>() + ... + (" " + shape_of<Parameters>()));
}

using Shapes = std::map<std::string, std::string>;

template <class Functions>
Shapes shapes_of() {
  Shapes shapes;
  Functions().for_each([&](auto function, const char* symbol) { shapes[symbol] = shape_of(function); });
  return shapes;
}

template <class Ours, class Theirs>
constexpr bool same(Ours ours, Theirs theirs) {
  return static_cast<int>(ours) == static_cast<int>(theirs);
}

}  // namespace tilewright::test

// The header's macros add each function's version to its name.
#define QUOTED(name) #name
#define REAL(name) \
  { QUOTED(name), shape_of(decltype (&(name))()) }
