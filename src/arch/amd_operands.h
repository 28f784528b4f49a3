#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "arch/instruction.h"

// What MFMA and WMMA have in common.
namespace tilewright::arch::amd {

constexpr int kRow = 0;
constexpr int kColumn = 1;
constexpr int kBlock = 2;

/// The formats of an f8f6f4 instruction, by the number that cbsz gives for A and blgp for B.
inline constexpr std::array kF8f6f4Formats{DType::Float8E4M3, DType::Float8E5M2, DType::Float6E2M3,
                                           DType::Float6E3M2, DType::Float4E2M1};

/// Leaves out the digits of extent 1, and the block axis if no digit is left on it.
layout::Layout fragment(std::vector<layout::Digit> digits);

/// B is always laid out as the transpose of A.
layout::Layout transposed(const layout::Layout& a);

/// As in a mnemonic, such as "bf8".
std::string_view isa_name(DType type);

/// The call with the operand types that clang gives most builtins, sized by the record's layouts.
Builtin builtin_of(const Instruction& record, std::string call);

}  // namespace tilewright::arch::amd
