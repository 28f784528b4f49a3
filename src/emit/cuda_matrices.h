#pragma once

#include "emit/dialect.h"

// Calls to small functions that wrap the matrix instructions, written out from their records.
namespace tilewright::emit {

std::string cuda_mma(const ir::Mma& mma, Operands& operands, Prelude& prelude);
std::string cuda_matrix_move(const ir::MatrixMove& move, Operands& operands, Prelude& prelude);

/// Stops the compiler moving any access to the array across this point.
std::string cuda_pin(const ir::Buffer& array, Operands& operands, Prelude& prelude);

/// A pointer into shared memory as the 32-bit address that PTX takes.
std::string cuda_shared_address(const std::string& pointer, Prelude& prelude);

}  // namespace tilewright::emit
