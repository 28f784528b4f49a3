#include <gtest/gtest.h>

#include <cmath>
#include <fstream>
#include <map>
#include <nlohmann/json.hpp>

#include "numeric/convert.h"
#include "numeric/dot.h"
#include "support/environment.h"
#include "tilewright/isa.h"

// Cases worked by hand from docs/numerics.md. tests/python/test_amd_captures.py has MFMA's and WMMA's
// captures.
namespace tilewright::numeric {
namespace {

using Products = std::map<int, std::pair<double, double>>;

class Unit {
 public:
  Unit(const char* name, const char* target) : inst_(isa::instruction(name, target)) {}

  uint64_t bits(const Products& products, double c = 0) const {
    std::vector<uint64_t> a(inst_.k());
    std::vector<uint64_t> b(inst_.k());
    for (const auto& [k, factors] : products) {
      a.at(k) = from_double(factors.first, inst_.a_type());
      b.at(k) = from_double(factors.second, inst_.b_type());
    }
    return inst_.dot(a, b, from_double(c, inst_.d_type()));
  }

  double operator()(const Products& products, double c = 0) const {
    return to_double(bits(products, c), inst_.d_type());
  }

 private:
  isa::Instruction inst_;
};

// RDNA's WMMA is built from this step, and only these captures have inputs that need rounding.
TEST(AmdDot, TwoProductsMatchTheCapturesOfDot2) {
  const std::string folder = environment("TILEWRIGHT_REFERENCE_DATA");
  if (folder.empty()) GTEST_SKIP() << "set TILEWRIGHT_REFERENCE_DATA to a folder with amd_dot.jsonl";
  std::ifstream file(folder + "/amd_dot.jsonl");
  int count = 0;
  for (std::string text; std::getline(file, text);) {
    const auto line = nlohmann::json::parse(text);
    const std::string name = line["instruction"];
    if (!name.starts_with("v_dot2_")) continue;
    const DType type = parse_dtype(name.substr(name.rfind('_') + 1));
    const DotRule rule = line["target"] == "gfx1100" ? DotRule(Rdna3Sum{}) : Rdna4Sum{2};
    const std::vector<uint16_t> a = line["a"];
    const std::vector<uint16_t> b = line["b"];
    EXPECT_EQ(dot({type, type, DType::Float32, 2, rule}, reinterpret_cast<const std::byte*>(a.data()),
                  reinterpret_cast<const std::byte*>(b.data()), line["c"]),
              line["d"].get<uint64_t>())
        << text;
    ++count;
  }
  EXPECT_EQ(count, 19);
}

TEST(AmdDot, Cdna2AddsATreeWithoutSubnormals) {
  const Unit f16("v_mfma_f32_16x16x16f16", "gfx90a");
  const std::pair tiny{0x1p-12, 0x1p-12};
  EXPECT_EQ(f16({{0, {1, 1}}, {1, tiny}, {2, tiny}, {3, tiny}}), 1 + 0x1p-23);
  EXPECT_EQ(f16({{0, {0x1p-15, 1024}}}), 0);
  EXPECT_EQ(f16({}, 0x1p-127), 0);
  const Unit four("v_mfma_f32_16x16x16bf16_1k", "gfx90a");
  EXPECT_EQ(four({{0, tiny}, {2, tiny}}, 1), 1 + 0x1p-23);
  EXPECT_EQ(Unit("v_mfma_f32_16x16x8bf16", "gfx90a")({{0, tiny}, {2, tiny}}, 1), 1);
  EXPECT_EQ(four({{0, {0x1p-64, 0x1p-63}}}, 0x1p-126), 0x1p-126);
}

TEST(AmdDot, Cdna3ChopsProductsAndFloorsC) {
  for (const char* target : {"gfx942", "gfx950"}) {
    const Unit bf16("v_mfma_f32_16x16x16_bf16", target);
    EXPECT_EQ(bf16({{0, {1, 1}}, {1, {-1, 1}}, {2, {0x1p-24, 1}}, {3, {-0x1p-25, 1}}}), 0x1p-24);
    EXPECT_EQ(bf16({{0, {1, 1}}, {1, {-1, 1}}}, -0x1p-30), -0x1p-24);
    EXPECT_EQ(Unit("v_mfma_f32_16x16x32_fp8_fp8", target)({{0, {1, 1}}, {1, {-1, 1}}}, -0x1p-30), 0);
    EXPECT_EQ(bf16({{0, {0x1p-24, 1}}, {1, {0x1p-31, 1}}}, 1), 1 + 0x1p-23);
    EXPECT_EQ(bf16({{0, {0x1p-24, 1}}, {1, {0x1p-32, 1}}}, 1), 1);
    EXPECT_EQ(bf16.bits({{0, {0x1p64, 0x1p64}}, {1, {-0x1p64, 0x1p64}}}), 0xffc00000U);
  }
}

TEST(AmdDot, Float32IsAChainOfFusedMultiplyAdds) {
  const Unit f32("v_mfma_f32_16x16x4_f32", "gfx942");
  EXPECT_EQ(f32({{0, {1 + 0x1p-23, 1 - 0x1p-23}}}, -1), -0x1p-46);
  EXPECT_EQ(f32({{0, {0x1p-24, 1}}, {1, {-1, 1}}}, 1), 0);
}

TEST(AmdDot, Rdna3IsInexactEvenForSmallIntegers) {
  const Products cancelling{{0, {1, 1}}, {1, {-1, 1}}};
  EXPECT_EQ(Unit("v_wmma_f32_16x16x16_f16", "gfx1100")(cancelling), -0x1p-24);
  EXPECT_EQ(Unit("v_wmma_f32_16x16x16_f16", "gfx1201")(cancelling), 0);
}

TEST(AmdDot, RdnaRoundsFloat16OnceAndTruncatesBFloat16) {
  for (const char* target : {"gfx1100", "gfx1201"}) {
    const Unit f16("v_wmma_f16_16x16x16_f16", target);
    const Unit bf16("v_wmma_bf16_16x16x16_bf16", target);
    EXPECT_EQ(f16({{0, {0x1p-11, 1}}, {1, {0x1p-12, 0x1p-13}}}, 1), 1 + 0x1p-10);
    EXPECT_EQ(bf16({{0, {0x1.8p-8, 1}}}, 1), 1);
    EXPECT_EQ(f16.bits({{0, {NAN, 1}}}), 0xfe3dU);
    EXPECT_EQ(bf16.bits({{0, {NAN, 1}}}), 0xfffdU);
    EXPECT_EQ(f16.bits({{0, {INFINITY, 0}}}), 0xfe00U);
  }
}

TEST(AmdDot, Rdna4sFp8HasOneNan) {
  const std::vector<uint64_t> infinities(16, 0x7c);
  const std::vector<uint64_t> zeros(16);
  EXPECT_EQ(isa::instruction("v_wmma_f32_16x16x16_bf8_bf8", "gfx1201").dot(infinities, zeros, 0),
            0xffc00a3dU);
}

}  // namespace
}  // namespace tilewright::numeric
