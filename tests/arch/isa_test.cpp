#include "tilewright/isa.h"

#include <gtest/gtest.h>

#include <random>

#include "arch/matrix_unit.h"
#include "numeric/convert.h"
#include "numeric/packed.h"
#include "tilewright/error.h"

namespace tilewright::isa {
namespace {

using Bytes = std::vector<std::byte>;
using Table = std::vector<std::vector<std::optional<Element>>>;
/// [block][row][column]
using Matrices = std::vector<std::vector<std::vector<int>>>;

constexpr auto kMma = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32";
constexpr auto kWgmma = "wgmma.mma_async.sync.aligned.m64n24k16.f32.bf16.bf16";

Matrices small_integers(int blocks, int rows, int columns, DType type, bool signs, std::mt19937& random) {
  Matrices matrices(blocks, std::vector(rows, std::vector<int>(columns)));
  for (auto& matrix : matrices) {
    for (auto& row : matrix) {
      for (int& value : row)
        value = static_cast<int>(signs && !is_unsigned(type) ? random() % 8 - 4 : random() % 4);
    }
  }
  return matrices;
}

/// Unused slots hold 7.
Bytes pack(const Matrices& matrices, const Table& table, DType type) {
  Bytes bytes(table.size() * table[0].size() * bits_of(type) / 8);
  size_t index = 0;
  for (const auto& lane : table) {
    for (const std::optional<Element>& at : lane) {
      const int value = at ? matrices[at->block][at->row][at->column] : 7;
      numeric::store_packed(bytes.data(), index++, bits_of(type), numeric::from_double(value, type));
    }
  }
  return bytes;
}

Table b_table(const Instruction& inst) {
  if (!inst.name().starts_with("wgmma.")) return inst.layout('B');
  Table table(inst.n());
  for (int n = 0; n < inst.n(); ++n) {
    for (int k = 0; k < inst.k(); ++k) table[n].emplace_back(Element{k, n});
  }
  return table;
}

Matrices multiply_add(const Matrices& a, const Matrices& b, Matrices d) {
  for (size_t block = 0; block < d.size(); ++block) {
    for (size_t i = 0; i < d[0].size(); ++i) {
      for (size_t k = 0; k < b[0].size(); ++k) {
        for (size_t j = 0; j < b[0][0].size(); ++j) d[block][i][j] += a[block][i][k] * b[block][k][j];
      }
    }
  }
  return d;
}

TEST(Isa, EveryInstructionMultipliesSmallIntegersExactly) {
  std::mt19937 random(1);
  for (const arch::Target& target : arch::targets()) {
    for (const Instruction& inst : instructions(target.name)) {
      // RDNA3 is inexact wherever signs differ.
      const bool signs = target.name != "gfx1100" || is_integer(inst.d_type());
      const Matrices a = small_integers(inst.blocks(), inst.m(), inst.k(), inst.a_type(), signs, random);
      const Matrices b = small_integers(inst.blocks(), inst.k(), inst.n(), inst.b_type(), signs, random);
      const Matrices c = small_integers(inst.blocks(), inst.m(), inst.n(), inst.d_type(), signs, random);
      const Table d_table = inst.layout('D');
      const Bytes result =
          inst.execute(pack(a, inst.layout('A'), inst.a_type()), pack(b, b_table(inst), inst.b_type()),
                       pack(c, d_table, inst.d_type()));
      EXPECT_TRUE(result == pack(multiply_add(a, b, c), d_table, inst.d_type()))
          << inst.name() << " on " << target.name;
    }
  }
}

TEST(Isa, TheChipIsTheTargetsOwnUnlessGiven) {
  EXPECT_EQ(instruction(kMma, "sm_80").chip(), "a100");
  EXPECT_EQ(instruction(kMma, "sm_80", {.chip = "h100"}).chip(), "h100");
}

template <class Call>
testing::AssertionResult refuses(Call call, std::string_view words) {
  try {
    call();
  } catch (const ArgumentError& error) {
    if (std::string_view(error.what()).find(words) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << error.what();
  }
  return testing::AssertionFailure() << "it was accepted";
}

TEST(Isa, AWrongNameIsRefusedWithOneThatWorks) {
  EXPECT_TRUE(refuses([] { instruction(kMma, "sm_70"); }, "sm_80, sm_89, sm_90a"));
  EXPECT_TRUE(refuses([] { instruction(kWgmma, "sm_89"); }, "it needs sm_90a"));
  EXPECT_TRUE(refuses([] { instruction("mma.sync.m16n8k16.row.col.f32.f16.f16.f32", "sm_80"); }, kMma));
  EXPECT_TRUE(refuses([] { instruction(kMma, "sm_80", {.chip = "v100"}); }, "a100, l40, h100"));
  EXPECT_TRUE(refuses([] { instruction(kMma, "sm_89", {.chip = "a100"}); }, "choose l40 or h100"));
  EXPECT_TRUE(
      refuses([] { arch::MatrixUnit(arch::find_instruction(kWgmma, arch::find_target("sm_90a")), "l40"); },
              "'l40' lacks"));
}

TEST(Isa, OnlyOperandsInRegistersHaveALayout) {
  EXPECT_TRUE(refuses([] { instruction(kWgmma, "sm_90a").layout('B'); }, "never in registers"));
  EXPECT_TRUE(refuses([] { instruction(kMma, "sm_80").layout('C'); }, "C is laid out as D"));
}

TEST(Isa, ExecuteRefusesWrongSizes) {
  const Instruction mma = instruction(kMma, "sm_80");
  EXPECT_TRUE(refuses([&] { mma.execute(Bytes(511), Bytes(256), Bytes(512)); },
                      "512 bytes (32 lanes of 16), but got 511"));
  EXPECT_TRUE(refuses([&] { mma.execute(Bytes(512), Bytes(512), Bytes(512)); }, "B of"));
  EXPECT_TRUE(refuses([&] { mma.execute(Bytes(512), Bytes(256), {}); }, "C of"));
  EXPECT_TRUE(refuses([] { instruction(kWgmma, "sm_90a").execute(Bytes(2048), Bytes(256), Bytes(6144)); },
                      "768 bytes (a row-major 24 x 16 matrix"));
}

TEST(Isa, ExecuteRefusesCopiesThatDiffer) {
  Bytes a(1024);
  a[19 * 32 + 10] = std::byte{1};
  EXPECT_TRUE(
      refuses([&] { instruction("v_wmma_f32_16x16x16_f16", "gfx1100").execute(a, Bytes(1024), Bytes(1024)); },
              "lanes 3 and 19 hold the same element of A in slot 5"));
}

TEST(Isa, AmdsNamesAreRefusedWhereTheyDoNotApply) {
  EXPECT_TRUE(
      refuses([] { instruction("v_wmma_f32_16x16x16_f16", "gfx942"); }, "it needs gfx1100 or gfx1201"));
  EXPECT_TRUE(refuses([] { instruction("v_mfma_f32_16x16x8_xf32", "gfx950"); }, "it needs gfx942"));
  EXPECT_TRUE(refuses([] { instruction("v_mfma_f32_16x16x16f16", "gfx942"); }, "it needs gfx90a"));
  EXPECT_TRUE(
      refuses([] { instruction("v_mfma_i32_16x16x32_i8", "gfx942", {.chip = "mi355x"}); }, "choose mi300x"));
  EXPECT_TRUE(refuses([] { instruction(kMma, "sm_80", {.chip = "mi300x"}); }, "choose a100 or l40 or h100"));
}

TEST(Isa, DotRefusesWrongCountsAndWidePatterns) {
  const Instruction mma = instruction(kMma, "sm_80");
  const std::vector<uint64_t> zeros(16);
  EXPECT_TRUE(refuses([&] { mma.dot(zeros, std::vector<uint64_t>(8), 0); }, "16 elements of B, but got 8"));
  EXPECT_TRUE(refuses([&] { mma.dot(std::vector<uint64_t>(16, 0x10000), zeros, 0); }, "0x10000 in A"));
  EXPECT_TRUE(refuses([&] { mma.dot(zeros, zeros, uint64_t{1} << 32); }, "32 bits of float32"));
}

}  // namespace
}  // namespace tilewright::isa
