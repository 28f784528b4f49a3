#pragma once

#include "amdgcn/dispatch.h"

// What the runtime would write for a kernel to read.
namespace tilewright::amdgcn {

/// The start of HSA's kernel dispatch packet, and room for the rest.
struct Packet {
  uint16_t header = 0;
  uint16_t dimensions = 3;
  std::array<uint16_t, 3> block{};
  uint16_t reserved = 0;
  /// In threads.
  std::array<uint32_t, 3> grid{};
  uint32_t scratch_bytes = 0;
  uint32_t lds_bytes = 0;
  std::array<uint64_t, 4> rest{};
};
static_assert(sizeof(Packet) == 64);

Packet make_packet(const LoadedKernel& kernel, const Launch& launch);

/// The explicit arguments and the hidden ones. Throws ArgumentError if the launch gives too few bytes.
std::vector<std::byte> make_arguments(const LoadedKernel& kernel, const Launch& launch);

}  // namespace tilewright::amdgcn
