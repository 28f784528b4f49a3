#include "arch/nvidia_fragments.h"

#include <algorithm>

namespace tilewright::arch::nvidia {
namespace {

using enum layout::Input;

constexpr int kRow = 0;
constexpr int kColumn = 1;

int elements_per_register(DType type) { return std::max(32 / bits_of(type), 1); }

layout::Layout fragment(int rows, int columns, int64_t run) {
  std::vector<layout::Digit> digits{{Register, run, kColumn, 1},
                                    {Register, std::min(rows / 8, 2), kRow, 8},
                                    {Register, columns / (4 * run), kColumn, 4 * run},
                                    {Thread, 4, kColumn, run},
                                    {Thread, 8, kRow, 1},
                                    {Thread, ceil_div(rows, 16), kRow, 16}};
  std::erase_if(digits, [](const layout::Digit& digit) { return digit.extent == 1; });
  return {2, std::move(digits)};
}

}  // namespace

layout::Layout a_fragment(int rows, int k, DType type) {
  return fragment(rows, k, elements_per_register(type));
}

layout::Layout b_fragment(int k, DType type) {
  return a_fragment(8, k, type).project(std::array{kColumn, kRow}, 2);
}

layout::Layout d_fragment(int rows, int n) { return fragment(rows, n, 2); }

std::string_view ptx_name(DType type) {
  switch (type) {
    case DType::Int4: return "s4";
    case DType::Int8: return "s8";
    case DType::Int32: return "s32";
    default: return info_of(type).short_name;
  }
}

}  // namespace tilewright::arch::nvidia
