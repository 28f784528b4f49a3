#pragma once

#include <optional>
#include <string>

#include "ops/matmul_program.h"
#include "tilewright/language.h"
#include "tilewright/ops.h"

// How every matmul checks and declares its plain operands. The checks throw ArgumentError.
namespace tilewright::ops {

void check_shapes(const TensorView& a, const TensorView& b, const std::optional<TensorView>& out);

DType result_type(DType input, const std::optional<TensorView>& out, const MatmulOptions& options);

/// The stride of an axis with one element, or none, says nothing.
Order order_of(const TensorView& matrix, Order preferred);

lang::Buffer declare(const std::string& name, Matrix matrix, const Expr& rows, const Expr& columns);

}  // namespace tilewright::ops
