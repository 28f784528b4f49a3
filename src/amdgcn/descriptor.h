#pragma once

#include <span>

#include "amdgcn/wave.h"

namespace tilewright::amdgcn {

/// The 64 bytes from which the hardware starts a kernel's waves.
struct Descriptor {
  uint32_t lds_bytes;
  uint32_t scratch_bytes;
  uint32_t argument_bytes;
  uint32_t reserved0;
  /// From the descriptor's own address.
  int64_t entry_offset;
  std::array<uint32_t, 5> reserved1;
  uint32_t resources3;
  uint32_t resources1;
  uint32_t resources2;
  uint16_t properties;
  uint16_t preload;
  uint32_t reserved2;

  int lanes() const { return field(properties, 10, 1) != 0 ? 32 : 64; }
  bool has_dynamic_stack() const { return field(properties, 11, 1) != 0; }
  /// The words of the arguments that are put in SGPRs.
  int first_preloaded() const { return field(preload, 7, 9); }
  int preloaded() const { return field(preload, 0, 7); }
};
static_assert(sizeof(Descriptor) == 64);

/// What a wave is told when it starts.
struct Start {
  Descriptor descriptor;
  /// In the code object.
  uint64_t descriptor_address;
  const void* packet;
  std::span<const std::byte> arguments;
  std::array<int, 3> block;
};

/// Gives the wave its registers and scratch, for all the workgroups that it will be part of.
void allocate_wave(const Start& start, Wave& wave);
/// Poisons them, and then sets what the descriptor asks for.
void start_wave(const Start& start, const std::array<int64_t, 3>& workgroup, Wave& wave);

}  // namespace tilewright::amdgcn
