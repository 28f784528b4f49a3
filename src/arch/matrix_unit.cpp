#include "arch/matrix_unit.h"

#include <fmt/format.h>

#include <algorithm>

#include "arch/rounding.h"
#include "numeric/multiplier.h"
#include "support/diagnostics.h"

namespace tilewright::arch {
namespace {

const Target& own_target(std::string_view chip) {
  const auto found = std::ranges::find(targets(), chip, &Target::chip);
  if (found == targets().end()) {
    fail<ArgumentError>("unknown chip '{}'; the chips are {}", chip, fmt::join(chips(), ", "));
  }
  return *found;
}

bool runs(const Target& chips_own, const Target& code) {
  return chips_own.chip == code.chip ||
         (code.forward_compatible && chips_own.compute_capability > code.compute_capability);
}

}  // namespace

std::span<const std::string_view> chips() {
  static const std::vector<std::string_view> names = [] {
    std::vector<std::string_view> all;
    for (const Target& target : targets()) {
      if (target.buildable) all.push_back(target.chip);
    }
    return all;
  }();
  return names;
}

void check_chip(const Target& target, std::string_view chip) {
  if (runs(own_target(chip), target)) return;
  std::vector<std::string_view> able;
  for (const Target& other : targets()) {
    if (other.buildable && runs(other, target)) able.push_back(other.chip);
  }
  fail<ArgumentError>("chip '{}' cannot run {} code; choose {}", chip, target.name, fmt::join(able, " or "));
}

MatrixUnit::MatrixUnit(const Instruction& instruction, std::string_view chip) {
  if (std::ranges::count(instruction.targets, own_target(chip).name) == 0) {
    fail<ArgumentError>("chip '{}' lacks the instruction '{}'; it needs {}", chip, instruction.name,
                        fmt::join(instruction.targets, " or "));
  }
  multiplier_ = std::make_shared<numeric::Multiplier>(dot_product_of(instruction, chip), instruction.n);
}

void MatrixUnit::multiply_accumulate(int rows, const void* a, const void* b, void* d) const {
  multiplier_->multiply_accumulate(rows, static_cast<const std::byte*>(a), static_cast<const std::byte*>(b),
                                   static_cast<std::byte*>(d));
}

}  // namespace tilewright::arch
