#include <gtest/gtest.h>

#include <bit>
#include <cmath>
#include <map>

#include "numeric/convert.h"
#include "tilewright/isa.h"

// Cases worked by hand from the rules in docs/numerics.md. tests/python/test_captures.py compares with
// hardware.
namespace tilewright {
namespace {

using Products = std::map<int, std::pair<double, double>>;

isa::Instruction mma(const std::string& shape, const std::string& types, const char* target = "sm_90a",
                     const char* chip = "") {
  return isa::instruction("mma.sync.aligned." + shape + ".row.col." + types, target, {.chip = chip});
}

isa::Instruction bf16(const char* chip) { return mma("m16n8k16", "f32.bf16.bf16.f32", "sm_80", chip); }

uint64_t dot_bits(const isa::Instruction& inst, const Products& products, double c) {
  std::vector<uint64_t> a(inst.k());
  std::vector<uint64_t> b(inst.k());
  for (const auto& [k, factors] : products) {
    a.at(k) = numeric::from_double(factors.first, inst.a_type());
    b.at(k) = numeric::from_double(factors.second, inst.b_type());
  }
  return inst.dot(a, b, numeric::from_double(c, inst.d_type()));
}

double dot(const isa::Instruction& inst, const Products& products, double c = 0) {
  return numeric::to_double(dot_bits(inst, products, c), inst.d_type());
}

TEST(Rounding, HopperKeepsOneMoreBitThanAmpere) {
  const Products products{{0, {-1, 1}}, {1, {0x1p-24, 1}}, {2, {0x1p-25, 1}}, {3, {0x1p-26, 1}}};
  EXPECT_EQ(dot(bf16("h100"), products, 1), 0x1p-24 + 0x1p-25);
  EXPECT_EQ(dot(bf16("a100"), products, 1), 0x1p-24);
  EXPECT_EQ(dot(bf16("l40"), products, 1), 0x1p-24);
}

TEST(Rounding, AmpereRoundsHalfwayThroughK) {
  const Products products{{7, {0x1p-24, 1}}, {8, {0x1p-24, 1}}};
  EXPECT_EQ(dot(bf16("h100"), products, 1), 1 + 0x1p-23);
  EXPECT_EQ(dot(bf16("a100"), products, 1), 1);
}

TEST(Rounding, AProductIsNotRenormalised) {
  EXPECT_EQ(dot(bf16("h100"), {{0, {1.5, 1.5}}, {1, {-1.5, 1.5}}, {2, {0x1p-25, 1}}}), 0x1p-25);
  EXPECT_EQ(dot(bf16("h100"), {{0, {2.25, 1}}, {1, {-2.25, 1}}, {2, {0x1p-25, 1}}}), 0);
}

TEST(Rounding, AZeroProductSetsNoExponent) {
  EXPECT_EQ(dot(bf16("h100"), {{0, {0, 0x1p127}}, {1, {0x1p-40, 1}}}), 0x1p-40);
}

TEST(Rounding, AlignmentStopsAtTheLeastExponent) {
  const auto less = [](double small) { return Products{{0, {0x1p-70, 0x1p-70}}, {1, {-0x1p-70, small}}}; };
  EXPECT_EQ(dot(bf16("h100"), less(0x1p-88)), 0x1p-140 - 0x1p-149);
  EXPECT_EQ(dot(bf16("h100"), less(0x1p-89)), 0x1p-140);
  EXPECT_EQ(dot(bf16("a100"), less(0x1p-86)), 0x1p-140 - 0x1p-149);
  EXPECT_EQ(dot(bf16("a100"), less(0x1p-87)), 0x1p-140);
}

TEST(Rounding, AZeroResultIsPositive) {
  EXPECT_EQ(dot_bits(bf16("h100"), {{0, {-1, 1}}}, 1), 0U);
  EXPECT_EQ(dot_bits(bf16("h100"), {{0, {-1, 0}}}, -0.0), 0U);
}

TEST(Rounding, InfinitiesAndNan) {
  EXPECT_EQ(dot(bf16("h100"), {{0, {0x1p100, 0x1p100}}, {1, {-0x1p100, 0x1p100}}}), 0);
  EXPECT_EQ(dot(bf16("h100"), {{0, {0x1p100, -0x1p100}}}), -INFINITY);
  EXPECT_EQ(dot_bits(bf16("h100"), {{0, {INFINITY, 0}}}, 1), 0x7fffffffU);
  EXPECT_EQ(dot_bits(bf16("h100"), {{0, {INFINITY, 1}}}, -INFINITY), 0x7fffffffU);
}

TEST(Rounding, Fp8KeepsThirteenBitsExceptThroughHoppersF16) {
  const double c = 1 + 0x1p-13 + 0x1p-14;
  EXPECT_EQ(dot(isa::instruction("wgmma.mma_async.sync.aligned.m64n8k32.f32.e4m3.e4m3", "sm_90a"), {}, c),
            1 + 0x1p-13);
  EXPECT_EQ(dot(mma("m16n8k32", "f32.e4m3.e4m3.f32", "sm_89"), {}, c), 1 + 0x1p-13);
  EXPECT_EQ(dot(mma("m16n8k32", "f32.e4m3.e4m3.f32", "sm_89", "h100"), {}, c), c);
}

TEST(Rounding, IntegersWrap) {
  std::vector<uint64_t> a(32);
  a[5] = 0xff;
  EXPECT_EQ(mma("m16n8k32", "s32.s8.u8.s32").dot(a, a, 0x80000000), 0x80000000 - 255);
  EXPECT_EQ(mma("m16n8k32", "s32.u8.u8.s32").dot(a, a, 0xffffffff), 255U * 255 - 1);
}

}  // namespace
}  // namespace tilewright
