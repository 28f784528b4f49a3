// What an asm statement becomes: its operands, as the bits of registers, and a lambda that works on them.
#pragma once

#include <string_view>
#include <tuple>

#include "rounding.h"

/// A string that can be a template's argument.
template <size_t N>
struct tw_text {
  char characters[N];

  constexpr tw_text(const char (&text)[N]) {
    for (size_t i = 0; i < N; ++i) characters[i] = text[i];
  }
  constexpr std::string_view view() const { return {characters, N - 1}; }
  constexpr bool operator==(std::string_view other) const { return view() == other; }
};

namespace tilewright::cuda {

template <char Constraint>
using Register =
    std::conditional_t<Constraint == 'h', uint16_t,
                       std::conditional_t<Constraint == 'r' || Constraint == 'f', uint32_t, uint64_t>>;

template <char Constraint, class T>
Register<Constraint> to_register(T value) {
  if constexpr (std::is_pointer_v<T>) {
    static_assert(Constraint == 'l', "a pointer needs the constraint l");
    return reinterpret_cast<uintptr_t>(value);
  } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
    static_assert(Constraint != 'f' && Constraint != 'd', "an integer does not fit a float constraint");
    return static_cast<Register<Constraint>>(value);
  } else {
    return bit_cast<Register<Constraint>>(value);
  }
}

template <class Bits>
struct Input {
  Bits bits;
  void store() const {}
};

template <class Bits, class T>
struct Output {
  Bits bits;
  T& variable;
  void store() const { variable = bit_cast<std::remove_volatile_t<T>>(bits); }
};

template <class T>
constexpr bool kIsList = false;
template <class... Values>
constexpr bool kIsList<std::tuple<Values...>> = true;

}  // namespace tilewright::cuda

template <char Constraint, class T>
TILEWRIGHT_INLINE auto tw_in(T value) {
  using namespace tilewright::cuda;
  if constexpr (Constraint == 'n')
    return Input<long long>{static_cast<long long>(value)};
  else
    return Input<Register<Constraint>>{to_register<Constraint>(value)};
}

/// An output starts with the variable's value, which it keeps if a predicate skips the instruction.
template <char Constraint, class T>
TILEWRIGHT_INLINE auto tw_out(T& variable) {
  using namespace tilewright::cuda;
  return Output<Register<Constraint>, T>{to_register<Constraint>(variable), variable};
}

/// All inputs are read before any output is written, so they may be the same variables.
template <class Body, class... Operands>
TILEWRIGHT_INLINE void tw_asm(Body body, Operands... operands) {
  [[clang::always_inline]] body(operands.bits...);
  (operands.store(), ...);
}

/// PTX's `_`.
struct tw_sink {};

/// PTX's `{a, b}` and `a|b`.
template <class... Values>
TILEWRIGHT_INLINE std::tuple<Values...> tw_list(Values&&... values) {
  return {values...};
}

/// PTX's `[a + b]`. A 32-bit address wraps.
template <class Base, class... Offsets>
TILEWRIGHT_INLINE uint64_t tw_address(Base base, Offsets... offsets) {
  return std::make_unsigned_t<Base>((uint64_t(base) + ... + offsets));
}

// The device compiler refuses a call of an undefined function only if a kernel can reach it, so code that a
// program never uses costs it nothing.
#ifdef __SYCL_DEVICE_ONLY__
void tw_untranslated(const char* reason);
#else
inline void tw_untranslated(const char* reason) {
  fprintf(stderr, "untranslated: %s\n", reason);
  abort();
}
#endif
#define TW_UNTRANSLATED(reason, ...) tw_untranslated(reason)
