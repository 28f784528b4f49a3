#include <fmt/core.h>

#include <algorithm>

#include "arch/amd_operands.h"
#include "arch/families.h"
#include "numeric/dot.h"

namespace tilewright::arch {
namespace {

using namespace amd;
using enum DType;
using enum layout::Input;

constexpr int kLanes = 64;

/// D is square.
struct Shape {
  int m;
  int k;
  int blocks = 1;
};

/// CDNA3 renamed the instructions that it inherited, but their builtins keep CDNA2's names.
/// CDNA4's f8f6f4 instructions name no input types.
enum class Naming { Cdna2, Inherited, Cdna3, F8f6f4, ScaledF8f6f4 };

struct Forms {
  /// A and B may each be any of these.
  std::vector<DType> inputs;
  std::vector<Shape> shapes;
  std::vector<std::string> targets;
  Naming naming;
  /// Of one matrix core of the first target's chip. Without an 8-bit operand, f8f6f4 does twice as many.
  int products_per_cycle;
};

std::vector<Forms> all_forms() {
  using enum Naming;
  const std::vector<std::string> since_cdna3{"gfx942", "gfx950"};
  const std::vector<DType> f8f6f4(kF8f6f4Formats.begin(), kF8f6f4Formats.end());
  const auto in_blocks = [](int k) { return std::vector<Shape>{{32, k, 2}, {16, k, 4}, {4, k, 16}}; };
  return {
      {{Float16}, {{16, 16}, {32, 8}}, {"gfx90a"}, Cdna2, 128},
      {{BFloat16}, {{16, 16}, {32, 8}}, {"gfx90a"}, Cdna2, 128},
      {{BFloat16}, {{16, 8}, {32, 4}}, {"gfx90a"}, Cdna2, 64},
      {{Int8}, {{16, 16}, {32, 8}}, {"gfx90a"}, Cdna2, 128},
      {{Float32}, {{16, 4}, {32, 2}}, {"gfx90a"}, Cdna2, 32},
      {{Float64}, {{16, 4}}, {"gfx90a"}, Cdna2, 32},
      {{Float16}, in_blocks(4), {"gfx90a"}, Cdna2, 128},
      {{BFloat16}, in_blocks(4), {"gfx90a"}, Cdna2, 128},
      {{BFloat16}, in_blocks(2), {"gfx90a"}, Cdna2, 64},
      {{Int8}, in_blocks(4), {"gfx90a"}, Cdna2, 128},
      {{Float32}, in_blocks(1), {"gfx90a"}, Cdna2, 32},
      {{Float64}, {{4, 4, 4}}, {"gfx90a"}, Cdna2, 16},

      {{Float16}, {{16, 16}, {32, 8}}, since_cdna3, Inherited, 256},
      {{BFloat16}, {{16, 16}, {32, 8}}, since_cdna3, Inherited, 256},
      {{Int8}, {{16, 32}, {32, 16}}, since_cdna3, Cdna3, 512},
      {{Float32}, {{16, 4}, {32, 2}}, since_cdna3, Inherited, 32},
      {{Float64}, {{16, 4}}, since_cdna3, Inherited, 32},
      {{TFloat32}, {{16, 8}, {32, 4}}, {"gfx942"}, Cdna3, 128},
      {{Float8E4M3Fnuz, Float8E5M2Fnuz}, {{16, 32}, {32, 16}}, {"gfx942"}, Cdna3, 512},
      {{Float16}, in_blocks(4), since_cdna3, Inherited, 128},
      {{BFloat16}, in_blocks(4), since_cdna3, Inherited, 128},
      {{Int8}, in_blocks(4), since_cdna3, Inherited, 128},
      {{Float32}, in_blocks(1), since_cdna3, Inherited, 32},
      {{Float64}, {{4, 4, 4}}, since_cdna3, Inherited, 16},

      {{Float16}, {{16, 32}, {32, 16}}, {"gfx950"}, Cdna3, 512},
      {{BFloat16}, {{16, 32}, {32, 16}}, {"gfx950"}, Cdna3, 512},
      {{Int8}, {{16, 64}, {32, 32}}, {"gfx950"}, Cdna3, 1024},
      {{Float8E4M3, Float8E5M2}, {{16, 32}, {32, 16}}, {"gfx950"}, Cdna3, 512},
      {f8f6f4, {{16, 128}, {32, 64}}, {"gfx950"}, F8f6f4, 1024},
      {f8f6f4, {{16, 128}, {32, 64}}, {"gfx950"}, ScaledF8f6f4, 1024},
  };
}

int slots_of_a(Shape shape) { return shape.m * shape.k * shape.blocks / kLanes; }

/// Lanes count through the rows, then the blocks, then along K. Each holds one run of K, or where that
/// would be longer than 16 bytes of fp8, one in each half of K.
layout::Layout a_fragment(Shape shape, DType type) {
  const int run = is_fp8(type) ? std::min(slots_of_a(shape), 16) : slots_of_a(shape);
  const int parts = slots_of_a(shape) / run;
  return fragment({{Register, run, kColumn, 1},
                   {Register, parts, kColumn, shape.k / parts},
                   {Thread, shape.m, kRow, 1},
                   {Thread, shape.blocks, kBlock, 1},
                   {Thread, shape.k / parts / run, kColumn, run}});
}

/// Lanes count through the columns, and the groups of lanes take turns at short runs of rows.
layout::Layout d_fragment(Shape shape, DType type) {
  const int run = type == Float64 ? 1 : 4;
  const int blocks_in_lanes = shape.m == 4 ? shape.blocks : 1;
  const int groups = kLanes / (shape.m * blocks_in_lanes);
  const int rows_in_turn = run * groups;
  return fragment({{Register, run, kRow, 1},
                   {Register, shape.m / rows_in_turn, kRow, rows_in_turn},
                   {Register, shape.blocks / blocks_in_lanes, kBlock, 1},
                   {Thread, shape.m, kColumn, 1},
                   {Thread, blocks_in_lanes, kBlock, 1},
                   {Thread, groups, kRow, run}});
}

/// The mnemonic without its "v_".
std::string spelling(Shape shape, DType a, DType b, DType d, bool as_cdna2) {
  std::string text = fmt::format("mfma_{}_{}x{}x{}", isa_name(d), shape.m, shape.m, shape.k);
  if (as_cdna2) {
    return fmt::format("{}{}{}", text, isa_name(a), a == BFloat16 && slots_of_a(shape) == 4 ? "_1k" : "");
  }
  if (shape.blocks > 1) text += fmt::format("_{}b", shape.blocks);
  if (is_fp8(a)) text += fmt::format("_{}", isa_name(a));
  return fmt::format("{}_{}", text, isa_name(b));
}

Builtin builtin(const Instruction& record, const std::string& name) {
  Builtin made = builtin_of(record, fmt::format("__builtin_amdgcn_{}({{a}}, {{b}}, {{c}}, 0, 0, 0)", name));
  if (made.a_element == "int" && made.a_count == 2) {
    made.a_element = made.b_element = "long";
    made.a_count = made.b_count = 1;
  }
  if (record.a_type == BFloat16 && made.a_count == 8) made.a_element = made.b_element = "__bf16";
  return made;
}

/// Lanes count through the rows and then the blocks of K.
BlockScales block_scales(Shape shape) {
  const layout::Layout a =
      fragment({{Thread, shape.m, kRow, 1}, {Thread, shape.k / numeric::kScaleBlock, kColumn, 1}});
  return {numeric::kScaleBlock, a, transposed(a)};
}

/// One builtin serves every form. It takes eight registers of any format.
Builtin f8f6f4_builtin(const Instruction& record) {
  const auto padded = [](std::string_view name, DType type) {
    if (is_fp8(type)) return std::string(name);
    return fmt::format("__builtin_shufflevector({0}, {0}, 0, 1, 2, 3, {1}, -1, -1)", name,
                       bits_of(type) == 6 ? "4, 5" : "-1, -1");
  };
  const auto code = [](DType type) {
    return std::ranges::find(kF8f6f4Formats, type) - kF8f6f4Formats.begin();
  };
  // Two constant zeros ask for no scales. A bit above the scale's byte keeps 2^-127 from being taken for
  // that.
  const std::string_view scales = record.scales ? "0, {a_scale} | 256, 0, {b_scale}" : "0, 0, 0, 0";
  return builtin_of(
      record,
      fmt::format("__builtin_amdgcn_mfma_scale_f32_{0}x{0}x{1}_f8f6f4({2}, {3}, {{c}}, {4}, {5}, {6})",
                  record.m, record.k, padded("{a}", record.a_type), padded("{b}", record.b_type),
                  code(record.a_type), code(record.b_type), scales));
}

Instruction as_f8f6f4(Instruction made, bool scaled) {
  made.name = fmt::format("v_mfma_{0}f32_{1}x{1}x{2}_f8f6f4", scaled ? "scale_" : "", made.m, made.k);
  if (!is_fp8(made.a_type) && !is_fp8(made.b_type)) made.cycles /= 2;
  if (scaled) made.scales = block_scales({made.m, made.k});
  made.builtin = f8f6f4_builtin(made);
  return made;
}

Instruction record(const Forms& forms, Shape shape, DType a, DType b) {
  const DType d = is_integer(a) ? Int32 : a == Float64 ? Float64 : Float32;
  Instruction made{.name = "v_" + spelling(shape, a, b, d, forms.naming == Naming::Cdna2),
                   .m = shape.m,
                   .n = shape.m,
                   .k = shape.k,
                   .blocks = shape.blocks,
                   .a_type = a,
                   .b_type = b,
                   .d_type = d,
                   .lanes = kLanes,
                   .a = a_fragment(shape, a),
                   .b = transposed(a_fragment(shape, b)),
                   .d = d_fragment(shape, d),
                   .targets = forms.targets,
                   .cycles = shape.m * shape.m * shape.k * shape.blocks / forms.products_per_cycle};
  const bool scaled = forms.naming == Naming::ScaledF8f6f4;
  if (scaled || forms.naming == Naming::F8f6f4) return as_f8f6f4(std::move(made), scaled);
  made.builtin = builtin(made, spelling(shape, a, b, d, forms.naming != Naming::Cdna3));
  return made;
}

}  // namespace

std::vector<Instruction> mfma_instructions() { return expand_rows(all_forms(), record); }

}  // namespace tilewright::arch
