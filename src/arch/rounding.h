#pragma once

#include <string_view>

#include "arch/instruction.h"
#include "numeric/dot.h"

namespace tilewright::arch {

/// How the chip computes one element of the instruction's result. The chip must have the instruction.
numeric::DotProduct dot_product_of(const Instruction& instruction, std::string_view chip);

}  // namespace tilewright::arch
