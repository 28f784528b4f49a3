#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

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

/// For each lane, where its scale of operand 'A' or 'B' goes in the array that a MatrixUnit takes.
std::vector<int> scale_places(const Instruction& record, char operand);

/// The arithmetic of one instruction on one chip. Build it once and use it many times; copies are cheap.
class MatrixUnit {
 public:
  /// Throws ArgumentError if the chip is unknown or lacks the instruction.
  MatrixUnit(const Instruction& instruction, std::string_view chip);

  /// d (rows x n) += a (rows x k) times b, with the chip's rounding. All are dense row-major arrays of the
  /// instruction's own element types, at any alignment. b is given as n x k, and types narrower than a byte
  /// are packed, low bits first. `rows` may be fewer than m. An instruction with several blocks takes one
  /// call for each. One with scales takes both, as rows x (k / 32) and n x (k / 32) bytes. Thread-safe, and
  /// allocates nothing.
  void multiply_accumulate(int rows, const void* a, const void* b, void* d, const void* a_scales = nullptr,
                           const void* b_scales = nullptr) const;

 private:
  std::shared_ptr<const numeric::Multiplier> multiplier_;
};

}  // namespace tilewright::arch
