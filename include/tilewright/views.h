#pragma once

#include "tilewright/language.h"

// More ways to name memory. docs/views.md gives the semantics.
namespace tilewright::lang {

/// The same bits under another shape or type.
Buffer view(const Buffer& source, std::vector<Expr> shape, DType type, Here here = Here::current());

/// A tensor that passes data between a program's kernels. Each call asks its allocator for it, as for an
/// output.
Buffer workspace(std::string name, std::vector<Expr> shape, DType type, Here here = Here::current());

/// Inside a kernel: the tensor that starts at a 64-bit address.
Buffer tensor_at(std::string name, const Expr& address, std::vector<Expr> shape, DType type,
                 std::vector<Expr> strides = {}, Here here = Here::current());

/// In this kernel, loads outside the tensor give the constant `value` rather than 0.
void annotate_safe_value(const Buffer& tensor, const Expr& value, Here here = Here::current());

}  // namespace tilewright::lang
