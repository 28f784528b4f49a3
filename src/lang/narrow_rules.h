#pragma once

#include "ir/stmt.h"

// The language's rules for elements narrower than a byte, and for block scales. They throw CompileError.
namespace tilewright::lang {

/// A tensor or a shared tile of 4-bit elements must be made of whole bytes.
void check_element_width(const ir::BufferNode& buffer);

/// Of a gemm whose other operands have been checked.
void check_scales(const ir::Gemm& gemm, SourceLocation where);

}  // namespace tilewright::lang
