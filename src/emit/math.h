#pragma once

#include "emit/dialect.h"

// Each gives the name to call for a node of ir/math_functions.h, or for C's fmin, fmax, fabs or fma.
namespace tilewright::emit {

std::string cuda_math(std::string_view name, DType type, Prelude& prelude);
std::string hip_math(std::string_view name, DType type, const arch::Target& target, Prelude& prelude);
std::string sycl_math(std::string_view name, DType type, Prelude& prelude);

/// Our own transcendentals and fmod, from clang's exact builtins for AMD. They compute in float64.
std::string portable_function(std::string_view name, DType type, Prelude& prelude);

/// Whether the name ends in a rounding mode, as "div_rz" does.
bool states_rounding(std::string_view name);
/// Such a function in plain C++. Only float32 rounds any way but to nearest.
std::string portable_rounding(std::string_view name, DType type, Prelude& prelude);

/// A function of `x`, `y` and `z`, or as many as it takes, that returns `result`.
std::string math_helper(std::string_view name, DType type, int arity, std::string_view result,
                        Prelude& prelude);

}  // namespace tilewright::emit
