#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

namespace tilewright::amdgcn {

/// A code object as a loader would place it.
struct Image {
  std::string target;
  /// Indexed by the file's virtual addresses.
  std::vector<std::byte> memory;
  std::map<std::string, std::uint64_t> symbols;
};

bool is_elf(std::span<const std::uint8_t> bytes);

/// Throws ArgumentError unless this is a whole, linked code object for a target that can be run.
Image load_image(std::span<const std::uint8_t> bytes);

}  // namespace tilewright::amdgcn
