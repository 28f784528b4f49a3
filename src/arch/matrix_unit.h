#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "arch/instruction.h"
#include "arch/target.h"

namespace tilewright::numeric {
class Multiplier;
}

namespace tilewright::arch {

/// The chips whose rounding is modelled.
std::span<const std::string_view> chips();

/// Throws ArgumentError if the chip is unknown or cannot run the target's code.
void check_chip(const Target& target, std::string_view chip);

/// The arithmetic of one instruction on one chip. Build it once and use it many times; copies are cheap.
class MatrixUnit {
 public:
  /// Throws ArgumentError if the chip is unknown or lacks the instruction.
  MatrixUnit(const Instruction& instruction, std::string_view chip);

  /// d (rows x n) += a (rows x k) times b, with the chip's rounding. All are dense row-major arrays of the
  /// instruction's own element types, at any alignment. b is given as n x k, and 4-bit types are packed two
  /// to a byte, low half first. `rows` may be fewer than m. An instruction with several blocks takes one call
  /// for each. Thread-safe, and allocates nothing.
  void multiply_accumulate(int rows, const void* a, const void* b, void* d) const;

 private:
  std::shared_ptr<const numeric::Multiplier> multiplier_;
};

}  // namespace tilewright::arch
