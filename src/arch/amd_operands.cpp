#include "arch/amd_operands.h"

#include <algorithm>
#include <tuple>

namespace tilewright::arch::amd {
namespace {

using enum DType;

/// The scalar type and how many of it.
std::pair<std::string, int> c_type(const layout::Layout& layout, DType type) {
  const auto slots = static_cast<int>(layout.size(layout::Input::Register));
  switch (type) {
    case Float16: return {"_Float16", slots};
    case BFloat16: return {"short", slots};
    case TFloat32:
    case Float32: return {"float", slots};
    case Float64: return {"double", slots};
    default: return {"int", slots * bits_of(type) / 32};
  }
}

}  // namespace

layout::Layout fragment(std::vector<layout::Digit> digits) {
  std::erase_if(digits, [](const layout::Digit& digit) { return digit.extent == 1; });
  const int rank = std::ranges::count(digits, kBlock, &layout::Digit::axis) > 0 ? 3 : 2;
  return {rank, std::move(digits)};
}

layout::Layout transposed(const layout::Layout& a) {
  const std::array axes{kColumn, kRow, kBlock};
  return a.project(std::span(axes).first(a.rank()), a.rank());
}

std::string_view isa_name(DType type) {
  switch (type) {
    case TFloat32: return "xf32";
    case Float8E4M3:
    case Float8E4M3Fnuz: return "fp8";
    case Float8E5M2:
    case Float8E5M2Fnuz: return "bf8";
    default: return info_of(type).short_name;
  }
}

Builtin builtin_of(const Instruction& record, std::string call) {
  Builtin builtin{.call = std::move(call)};
  std::tie(builtin.a_element, builtin.a_count) = c_type(record.a, record.a_type);
  std::tie(builtin.b_element, builtin.b_count) = c_type(record.b.value(), record.b_type);
  std::tie(builtin.d_element, builtin.d_count) = c_type(record.d, record.d_type);
  return builtin;
}

}  // namespace tilewright::arch::amd
