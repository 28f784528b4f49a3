#include "amdgcn/arguments.h"

#include <cstring>

#include "amdgcn/text.h"
#include "support/diagnostics.h"

namespace tilewright::amdgcn {
namespace {

/// Offsets and remainders are 0. So are the addresses of services that the executor lacks, such as printf's.
uint64_t hidden_value(std::string_view kind, const Launch& launch) {
  if (kind == "hidden_grid_dims") return Packet{}.dimensions;
  if (kind == "hidden_dynamic_lds_size") return launch.dynamic_lds_bytes;
  if (kind == "hidden_shared_base") return kSharedAperture >> 32;
  if (kind == "hidden_private_base") return kPrivateAperture >> 32;
  if (strip_prefix(kind, "hidden_block_count_") && one_of(kind, "x y z"))
    return launch.grid.at(kind[0] - 'x');
  if (strip_prefix(kind, "hidden_group_size_") && one_of(kind, "x y z"))
    return launch.block.at(kind[0] - 'x');
  return 0;
}

}  // namespace

Packet make_packet(const LoadedKernel& kernel, const Launch& launch) {
  Packet packet;
  for (int axis = 0; axis < 3; ++axis) {
    packet.block[axis] = launch.block[axis];
    packet.grid[axis] = launch.grid[axis] * launch.block[axis];
  }
  packet.scratch_bytes = kernel.descriptor.scratch_bytes;
  packet.lds_bytes = kernel.descriptor.lds_bytes + launch.dynamic_lds_bytes;
  return packet;
}

std::vector<std::byte> make_arguments(const LoadedKernel& kernel, const Launch& launch) {
  int size = std::max(kernel.info.argument_bytes,
                      4 * (kernel.descriptor.first_preloaded() + kernel.descriptor.preloaded()));
  for (const ArgumentInfo& argument : kernel.info.arguments)
    size = std::max(size, argument.offset + argument.size);
  // Compilers merge loads of arguments, and may read past the last.
  std::vector<std::byte> bytes(round_up(size, 64) + 64, kPoison);
  for (const ArgumentInfo& argument : kernel.info.arguments) {
    if (argument.hidden()) {
      const uint64_t value = hidden_value(argument.kind, launch);
      std::memcpy(&bytes[argument.offset], &value, std::min<size_t>(argument.size, sizeof value));
    } else if (argument.offset + argument.size <= std::ssize(launch.arguments)) {
      std::copy_n(launch.arguments.begin() + argument.offset, argument.size, &bytes[argument.offset]);
    } else {
      fail<ArgumentError>(
          "{} has an argument that ends at byte {}, but the launch gives {} bytes of arguments",
          kernel.info.name, argument.offset + argument.size, launch.arguments.size());
    }
  }
  return bytes;
}

}  // namespace tilewright::amdgcn
