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
using Matrix = std::vector<std::vector<int>>;

constexpr auto kMma = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32";
constexpr auto kWgmma = "wgmma.mma_async.sync.aligned.m64n24k16.f32.bf16.bf16";

Matrix small_integers(int rows, int columns, DType type, std::mt19937& random) {
  Matrix matrix(rows, std::vector<int>(columns));
  for (auto& row : matrix) {
    for (int& value : row) value = static_cast<int>(random() % 8) - (is_unsigned(type) ? 0 : 4);
  }
  return matrix;
}

Bytes pack(const Matrix& matrix, const std::vector<std::vector<Element>>& table, DType type) {
  Bytes bytes(table.size() * table[0].size() * bits_of(type) / 8);
  size_t index = 0;
  for (const auto& lane : table) {
    for (const auto [row, column] : lane) {
      numeric::store_packed(bytes.data(), index++, bits_of(type),
                            numeric::from_double(matrix[row][column], type));
    }
  }
  return bytes;
}

std::vector<std::vector<Element>> b_table(const Instruction& inst) {
  if (inst.name().starts_with("mma.")) return inst.layout('B');
  std::vector<std::vector<Element>> table(inst.n());
  for (int n = 0; n < inst.n(); ++n) {
    for (int k = 0; k < inst.k(); ++k) table[n].push_back({k, n});
  }
  return table;
}

TEST(Isa, EveryInstructionMultipliesSmallIntegersExactly) {
  std::mt19937 random(1);
  for (const auto* target : {"sm_80", "sm_89", "sm_90a"}) {
    for (const Instruction& inst : instructions(target)) {
      const Matrix a = small_integers(inst.m(), inst.k(), inst.a_type(), random);
      const Matrix b = small_integers(inst.k(), inst.n(), inst.b_type(), random);
      const Matrix c = small_integers(inst.m(), inst.n(), inst.d_type(), random);
      Matrix d = c;
      for (int i = 0; i < inst.m(); ++i) {
        for (int k = 0; k < inst.k(); ++k) {
          for (int j = 0; j < inst.n(); ++j) d[i][j] += a[i][k] * b[k][j];
        }
      }
      const auto d_table = inst.layout('D');
      const Bytes result =
          inst.execute(pack(a, inst.layout('A'), inst.a_type()), pack(b, b_table(inst), inst.b_type()),
                       pack(c, d_table, inst.d_type()));
      EXPECT_TRUE(result == pack(d, d_table, inst.d_type())) << inst.name() << " on " << target;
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

TEST(Isa, DotRefusesWrongCountsAndWidePatterns) {
  const Instruction mma = instruction(kMma, "sm_80");
  const std::vector<uint64_t> zeros(16);
  EXPECT_TRUE(refuses([&] { mma.dot(zeros, std::vector<uint64_t>(8), 0); }, "16 elements of B, but got 8"));
  EXPECT_TRUE(refuses([&] { mma.dot(std::vector<uint64_t>(16, 0x10000), zeros, 0); }, "0x10000 in A"));
  EXPECT_TRUE(refuses([&] { mma.dot(zeros, zeros, uint64_t{1} << 32); }, "32 bits of float32"));
}

}  // namespace
}  // namespace tilewright::isa
