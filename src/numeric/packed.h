#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

// Arrays of 2- to 64-bit elements, little-endian and at any alignment.
namespace tilewright::numeric {

static_assert(std::endian::native == std::endian::little);

template <class T>
T load_as(const std::byte* array, std::size_t index) {
  T value;
  std::memcpy(&value, array + index * sizeof(T), sizeof(T));
  return value;
}

/// An element narrower than a byte may straddle two.
inline std::uint64_t load_sub_byte(const std::byte* array, std::size_t index, int bits) {
  const std::size_t byte = index * bits / 8;
  const std::size_t shift = index * bits % 8;
  const unsigned high = shift + bits > 8 ? load_as<std::uint8_t>(array, byte + 1) : 0;
  return (high << 8 | load_as<std::uint8_t>(array, byte)) >> shift & ((1U << bits) - 1);
}

inline void store_sub_byte(std::byte* array, std::size_t index, int bits, std::uint64_t value) {
  std::byte* byte = array + index * bits / 8;
  const std::size_t shift = index * bits % 8;
  value <<= shift;
  for (unsigned mask = ((1U << bits) - 1) << shift; mask != 0; mask >>= 8, value >>= 8, ++byte) {
    *byte = (*byte & static_cast<std::byte>(~mask)) | static_cast<std::byte>(value & mask);
  }
}

inline std::uint64_t load_packed(const std::byte* array, std::size_t index, int bits) {
  switch (bits) {
    case 8: return load_as<std::uint8_t>(array, index);
    case 16: return load_as<std::uint16_t>(array, index);
    case 32: return load_as<std::uint32_t>(array, index);
    case 64: return load_as<std::uint64_t>(array, index);
    default: return load_sub_byte(array, index, bits);
  }
}

inline void store_packed(std::byte* array, std::size_t index, int bits, std::uint64_t value) {
  if (bits < 8) {
    store_sub_byte(array, index, bits, value);
  } else {
    std::memcpy(array + index * bits / 8, &value, bits / 8);
  }
}

}  // namespace tilewright::numeric
