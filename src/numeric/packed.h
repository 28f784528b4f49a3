#pragma once

#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>

// Arrays of 4- to 64-bit elements, little-endian and at any alignment.
namespace tilewright::numeric {

static_assert(std::endian::native == std::endian::little);

template <class T>
T load_as(const std::byte* array, std::size_t index) {
  T value;
  std::memcpy(&value, array + index * sizeof(T), sizeof(T));
  return value;
}

inline std::uint64_t load_packed(const std::byte* array, std::size_t index, int bits) {
  switch (bits) {
    case 4: return load_as<std::uint8_t>(array, index / 2) >> (index % 2 * 4) & 0xf;
    case 8: return load_as<std::uint8_t>(array, index);
    case 16: return load_as<std::uint16_t>(array, index);
    case 32: return load_as<std::uint32_t>(array, index);
    default: return load_as<std::uint64_t>(array, index);
  }
}

inline void store_packed(std::byte* array, std::size_t index, int bits, std::uint64_t value) {
  if (bits == 4) {
    const std::size_t shift = index % 2 * 4;
    array[index / 2] = (array[index / 2] & ~(std::byte{0xf} << shift)) | static_cast<std::byte>(value & 0xf)
                                                                             << shift;
  } else {
    std::memcpy(array + index * bits / 8, &value, bits / 8);
  }
}

}  // namespace tilewright::numeric
