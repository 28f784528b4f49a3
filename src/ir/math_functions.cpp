#include "ir/math_functions.h"

#include <array>
#include <cmath>

namespace tilewright::ir {

std::span<const MathFunction> math_functions() {
  static constexpr auto kFunctions = std::to_array<MathFunction>({
      {"exp", 1, [](double x, double) { return std::exp(x); }},
      {"exp2", 1, [](double x, double) { return std::exp2(x); }},
      {"exp10", 1, [](double x, double) { return std::pow(10.0, x); }},
      {"expm1", 1, [](double x, double) { return std::expm1(x); }},
      {"log", 1, [](double x, double) { return std::log(x); }},
      {"log2", 1, [](double x, double) { return std::log2(x); }},
      {"log10", 1, [](double x, double) { return std::log10(x); }},
      {"log1p", 1, [](double x, double) { return std::log1p(x); }},
      {"sqrt", 1, [](double x, double) { return std::sqrt(x); }},
      {"rsqrt", 1, [](double x, double) { return 1 / std::sqrt(x); }},
      {"sin", 1, [](double x, double) { return std::sin(x); }},
      {"cos", 1, [](double x, double) { return std::cos(x); }},
      {"tan", 1, [](double x, double) { return std::tan(x); }},
      {"asin", 1, [](double x, double) { return std::asin(x); }},
      {"acos", 1, [](double x, double) { return std::acos(x); }},
      {"atan", 1, [](double x, double) { return std::atan(x); }},
      {"sinh", 1, [](double x, double) { return std::sinh(x); }},
      {"cosh", 1, [](double x, double) { return std::cosh(x); }},
      {"tanh", 1, [](double x, double) { return std::tanh(x); }},
      {"erf", 1, [](double x, double) { return std::erf(x); }},
      {"floor", 1, [](double x, double) { return std::floor(x); }},
      {"ceil", 1, [](double x, double) { return std::ceil(x); }},
      {"trunc", 1, [](double x, double) { return std::trunc(x); }},
      {"nearbyint", 1, [](double x, double) { return std::nearbyint(x); }},
      {"pow", 2, [](double x, double y) { return std::pow(x, y); }},
      {"atan2", 2, [](double x, double y) { return std::atan2(x, y); }},
      {"fmod", 2, [](double x, double y) { return std::fmod(x, y); }},
      {"copysign", 2, [](double x, double y) { return std::copysign(x, y); }},
  });
  return kFunctions;
}

const MathFunction& math_function(const Expr& call) { return math_functions()[call->bits]; }

}  // namespace tilewright::ir
