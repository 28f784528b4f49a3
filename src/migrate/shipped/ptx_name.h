// A PTX instruction's name, read at compile time, and its operands' types.
#pragma once

#include "asm.h"
#include "float8.h"

namespace tilewright::cuda {

struct Tf32 {
  uint32_t bits;
};

inline constexpr std::string_view kTypeNames[] = {
    "pred", "b8",  "u8",  "s8",  "b16", "u16",  "s16",   "b32",    "u32",  "s32",    "b64",
    "u64",  "s64", "f32", "f64", "f16", "bf16", "f16x2", "bf16x2", "tf32", "e4m3x2", "e5m2x2"};
using Types = std::tuple<bool, uint8_t, uint8_t, int8_t, uint16_t, uint16_t, int16_t, uint32_t, uint32_t,
                         int32_t, uint64_t, uint64_t, int64_t, float, double, half, nv_bfloat16, half2,
                         nv_bfloat162, Tf32, __nv_fp8x2_e4m3, __nv_fp8x2_e5m2>;

/// Removes the first word of `text`.
constexpr std::string_view take_word(std::string_view& text, char separator) {
  const std::string_view word = text.substr(0, text.find(separator));
  text.remove_prefix(word.size() + (word.size() < text.size()));
  return word;
}

/// An index into Types: that of the name's type number `skip`, or 0.
constexpr size_t find_type(std::string_view name, int skip) {
  while (!name.empty()) {
    const std::string_view word = take_word(name, '.');
    for (size_t type = 0; type < std::size(kTypeNames); ++type) {
      if (word == kTypeNames[type] && skip-- == 0) return type;
    }
  }
  return 0;
}

template <tw_text Name>
struct Instruction {
  using First = std::tuple_element_t<find_type(Name.view(), 0), Types>;
  using Second = std::tuple_element_t<find_type(Name.view(), 1), Types>;

  /// Whether its opcode or a qualifier is one of `words`, which spaces separate.
  static consteval bool has(std::string_view words) {
    while (!words.empty()) {
      const std::string_view word = take_word(words, ' ');
      for (std::string_view name = Name.view(); !name.empty();) {
        if (take_word(name, '.') == word) return true;
      }
    }
    return false;
  }

  static consteval Round round() {
    return has("rz rzi")   ? Round::Zero
           : has("rp rpi") ? Round::Up
           : has("rm rmi") ? Round::Down
           : has("rna")    ? Round::NearestAway
                           : Round::Nearest;
  }
};

/// An operand as type T. A register is bits; a real literal is a number, unless T is an integer.
template <class T, class Operand>
TILEWRIGHT_INLINE T read(Operand operand) {
  if constexpr (kIsList<Operand>) {
    return read<T>(std::get<0>(operand));
  } else if constexpr (std::is_same_v<T, bool>) {
    return operand != 0;
  } else if constexpr (std::is_floating_point_v<Operand>) {
    return bit_cast<T>(static_cast<std::conditional_t<sizeof(T) == 4, float, double>>(operand));
  } else {
    return bit_cast<T>(static_cast<BitsOf<T>>(operand));
  }
}

/// A register that is wider than a signed value gets its sign.
template <class Target, class T>
TILEWRIGHT_INLINE void write(Target& target, T value) {
  if constexpr (kIsList<Target>) {
    write(std::get<0>(target), value);
  } else if constexpr (!std::is_same_v<Target, tw_sink>) {
    if constexpr (std::is_integral_v<T>)
      target = static_cast<Target>(value);
    else
      target = bits_of(value);
  }
}

/// Calls `function(element, index)` for each element of a list, or for a lone operand.
template <class Operand, class Function>
TILEWRIGHT_INLINE void each(Operand& operand, Function function) {
  if constexpr (kIsList<Operand>) {
    int index = 0;
    std::apply([&](auto&... elements) { (function(elements, index++), ...); }, operand);
  } else {
    function(operand, 0);
  }
}

template <class Operand>
constexpr int kLength = 1;
template <class... Values>
constexpr int kLength<std::tuple<Values...>> = sizeof...(Values);

}  // namespace tilewright::cuda
