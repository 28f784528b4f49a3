#include <fmt/core.h>

#include "arch/amd_operands.h"
#include "arch/families.h"

namespace tilewright::arch {
namespace {

using namespace amd;
using enum DType;
using enum layout::Input;

/// Both M and N.
constexpr int kSide = 16;

enum class Generation { Rdna3, Rdna4 };
using enum Generation;

struct Forms {
  Generation generation;
  /// A and B may each be any of these. Signed comes first, as the default.
  std::vector<DType> inputs;
  DType result;
  int k;
  int cycles;
};

std::vector<Forms> all_forms() {
  return {
      {Rdna3, {Float16}, Float32, 16, 32},
      {Rdna3, {BFloat16}, Float32, 16, 32},
      {Rdna3, {Float16}, Float16, 16, 32},
      {Rdna3, {BFloat16}, BFloat16, 16, 32},
      {Rdna3, {Int8, UInt8}, Int32, 16, 32},
      {Rdna3, {Int4, UInt4}, Int32, 16, 16},

      {Rdna4, {Float16}, Float32, 16, 16},
      {Rdna4, {BFloat16}, Float32, 16, 16},
      {Rdna4, {Float16}, Float16, 16, 16},
      {Rdna4, {BFloat16}, BFloat16, 16, 16},
      {Rdna4, {Float8E4M3, Float8E5M2}, Float32, 16, 8},
      {Rdna4, {Int8, UInt8}, Int32, 16, 8},
      {Rdna4, {Int4, UInt4}, Int32, 16, 8},
      {Rdna4, {Int4, UInt4}, Int32, 32, 8},
  };
}

/// Each lane holds a whole row, and every 16 lanes repeat the first.
layout::Layout rdna3_a(int k, int lanes) {
  return fragment({{Register, k, kColumn, 1}, {Thread, kSide, kRow, 1}, {Thread, lanes / kSide}});
}

/// Every 16 lanes take rows in turn. A 16-bit element leaves the upper half of its register unused.
layout::Layout rdna3_d(DType type, int lanes) {
  const int groups = lanes / kSide;
  return fragment({{Register, 32 / bits_of(type), kRow, kSide},
                   {Register, kSide / groups, kRow, groups},
                   {Thread, kSide, kColumn, 1},
                   {Thread, groups, kRow, 1}});
}

/// A layout for 64 lanes gives the second half of each lane's registers to the lane 32 above it.
layout::Input upper_half(int lanes) { return lanes == 32 ? Register : Thread; }

layout::Layout rdna4_a(int k, DType type, int lanes) {
  const int quarter = k / 4;
  const int half = k / 2;
  const layout::Digit rows{Thread, kSide, kRow, 1};
  if (half * bits_of(type) == 32) {
    // One register cannot be halved, so lanes 32 to 63 are unused.
    return fragment(
        {{Register, half, kColumn, 1}, rows, {Thread, 2, kColumn, half}, {Thread, lanes / 32, kColumn, k}});
  }
  const bool interleaves = bits_of(type) == 16;
  return fragment({{Register, quarter, kColumn, 1},
                   rows,
                   {Thread, 2, kColumn, interleaves ? quarter : half},
                   {upper_half(lanes), 2, kColumn, interleaves ? half : quarter}})
      .canonical();
}

layout::Layout rdna4_d(int lanes) {
  return fragment({{Register, 4, kRow, 1},
                   {Thread, kSide, kColumn, 1},
                   {Thread, 2, kRow, 8},
                   {upper_half(lanes), 2, kRow, 4}})
      .canonical();
}

/// The mnemonic without its "v_".
std::string spelling(const Forms& forms, DType a, DType b) {
  const std::string start = fmt::format("wmma_{}_{}x{}x{}", isa_name(forms.result), kSide, kSide, forms.k);
  if (is_integer(a)) return fmt::format("{}_iu{}", start, bits_of(a));
  if (is_fp8(a)) return fmt::format("{}_{}_{}", start, isa_name(a), isa_name(b));
  return fmt::format("{}_{}", start, isa_name(a));
}

/// The last flag asks integers to saturate, or 16-bit results to use the upper halves of their registers.
std::string arguments(const Forms& forms, DType a, DType b) {
  if (is_integer(a)) return fmt::format("{}, {{a}}, {}, {{b}}, {{c}}, false", is_signed(a), is_signed(b));
  return forms.generation == Rdna3 && bits_of(forms.result) == 16 ? "{a}, {b}, {c}, false" : "{a}, {b}, {c}";
}

Instruction record(const Forms& forms, DType a, DType b, int lanes) {
  const bool rdna3 = forms.generation == Rdna3;
  const layout::Layout a_layout = rdna3 ? rdna3_a(forms.k, lanes) : rdna4_a(forms.k, a, lanes);
  const std::string name = spelling(forms, a, b);
  Instruction made{.name = "v_" + name,
                   .m = kSide,
                   .n = kSide,
                   .k = forms.k,
                   .a_type = a,
                   .b_type = b,
                   .d_type = forms.result,
                   .lanes = lanes,
                   .a = a_layout,
                   .b = transposed(a_layout),
                   .d = rdna3 ? rdna3_d(forms.result, lanes) : rdna4_d(lanes),
                   .targets = {rdna3 ? "gfx1100" : "gfx1201"},
                   .cycles = forms.cycles};
  made.builtin = builtin_of(made, fmt::format("__builtin_amdgcn_{}_w{}{}({})", name, lanes,
                                              rdna3 ? "" : "_gfx12", arguments(forms, a, b)));
  return made;
}

}  // namespace

std::vector<Instruction> wmma_instructions() {
  std::vector<Instruction> records;
  for (const int lanes : {32, 64}) {
    for (const Forms& forms : all_forms()) {
      for (const DType a : forms.inputs) {
        for (const DType b : forms.inputs) records.push_back(record(forms, a, b, lanes));
      }
    }
  }
  return records;
}

}  // namespace tilewright::arch
