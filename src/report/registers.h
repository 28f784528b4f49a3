#pragma once

#include <optional>

#include "arch/target.h"
#include "toolchain/device_code.h"

namespace tilewright::report {

/// What the vendor's compiler gave each thread of one kernel.
struct Registers {
  int count = 0;
  /// Spilled registers, and arrays that could not stay in registers.
  int scratch_bytes = 0;
  /// AMD only.
  int accumulators = 0;
  int scalars = 0;
  int spilled = 0;
};

/// Absent if the code does not say.
std::optional<Registers> registers_of(const toolchain::DeviceCode& code, std::string_view entry,
                                      const arch::Target& target);

}  // namespace tilewright::report
