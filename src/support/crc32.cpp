#include "support/crc32.h"

#include <array>
#include <cstring>

namespace tilewright {
namespace {

constexpr std::uint32_t kPolynomial = 0xedb88320;
constexpr std::size_t kStep = 8;

/// Table i gives what a byte contributes when i more bytes follow it.
constexpr auto kTables = [] {
  std::array<std::array<std::uint32_t, 256>, kStep> tables{};
  for (std::uint32_t byte = 0; byte < 256; ++byte) {
    std::uint32_t remainder = byte;
    for (auto& table : tables) {
      for (int bit = 0; bit < 8; ++bit) remainder = (remainder >> 1) ^ (remainder % 2 * kPolynomial);
      table[byte] = remainder;
    }
  }
  return tables;
}();

}  // namespace

std::uint32_t crc32(std::string_view bytes) {
  std::uint32_t remainder = ~0U;
  for (; bytes.size() >= kStep; bytes.remove_prefix(kStep)) {
    std::uint64_t word = 0;
    std::memcpy(&word, bytes.data(), kStep);
    word ^= remainder;
    remainder = 0;
#pragma GCC unroll 8
    for (std::size_t i = 0; i < kStep; ++i) remainder ^= kTables[kStep - 1 - i][(word >> 8 * i) & 0xff];
  }
  for (const char byte : bytes)
    remainder = (remainder >> 8) ^ kTables[0][(remainder ^ static_cast<unsigned char>(byte)) & 0xff];
  return ~remainder;
}

}  // namespace tilewright
