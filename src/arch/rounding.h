#pragma once

#include <string_view>

#include "arch/instruction.h"
#include "numeric/dot.h"

namespace tilewright::arch {

/// How the chip computes one element of the instruction's result. The chip must have the instruction.
numeric::DotProduct dot_product_of(const Instruction& instruction, std::string_view chip);

/// Integers do not round. Any other rule is confirmed if it reproduces results captured from that chip.
enum class Evidence { Exact, Confirmed, Unconfirmed };

Evidence evidence_for(const Instruction& instruction, std::string_view chip);

}  // namespace tilewright::arch
