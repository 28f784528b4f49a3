#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tilewright::toolchain {

struct DeviceCode {
  /// PTX, or AMD's assembly.
  std::string assembly;
  /// A cubin, or a code object.
  std::vector<std::uint8_t> binary;
  /// The vendor compiler's warnings about speed, such as spilled registers.
  std::vector<std::string> remarks;
};

}  // namespace tilewright::toolchain
