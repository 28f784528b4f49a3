#include "tilewright/packing.h"

#include <gtest/gtest.h>

#include <numeric>

#include "ops/packing/relayout.h"
#include "ops/packing/tiling.h"

namespace tilewright::packing {
namespace {

TEST(Packing, MultipliesByAWeightFromCpp) {
  const Plan plan = packing::plan("gfx942", DType::Float32);
  std::vector<float> a{1, 2, 3, 4, 5, 6};
  std::vector<float> b{1, 0, -1, 2, 3, 1};
  std::vector<float> out(4, -1);
  const Shape packed_shape = plan.packed_shape(Role::Rhs, {3, 2});
  std::vector<float> storage(product(packed_shape), -1);
  const Packed weight{{storage.data(), DType::Float32, packed_shape}, plan, Role::Rhs, {3, 2}};
  plan.pack({b.data(), DType::Float32, {3, 2}}, Role::Rhs, weight.tensor);
  ops::matmul({a.data(), DType::Float32, {2, 3}}, weight, {out.data(), DType::Float32, {2, 2}},
              {.executor = "sim"});
  EXPECT_EQ(out, (std::vector<float>{8, 7, 17, 16}));
}

TEST(Packing, KernelsHaveNoRacesAndMove16BytesALane) {
  constexpr int64_t kSide = 128;
  std::vector<std::uint16_t> plain(kSide * kSide);
  std::vector<std::uint16_t> packed(plain.size());
  std::iota(plain.begin(), plain.end(), 0);
  for (const char* target : {"gfx942", "sm_90a"}) {
    const Plan plan = packing::plan(target, DType::BFloat16);
    for (const bool packs : {true, false}) {
      // The rhs of a row-major matrix, which is transposed on the way.
      const Tiling& tiling = tiling_of(plan, Role::Rhs);
      const Kernel kernel = compile(relayout_program({transposed(tiling.layout), DType::UInt16, packs, true}),
                                    {"sm_90a", "sim"});
      const std::vector<Argument> arguments{
          TensorView{plain.data(), DType::UInt16, {1, kSide, kSide}},
          TensorView{packed.data(),
                     DType::UInt16,
                     {1, kSide / tiling.rows(), kSide / tiling.columns(), tiling.elements()}}};
      kernel.check(arguments);
      const Profile profile = kernel.profile(arguments);
      EXPECT_EQ(profile.instructions.at("global_load"), kSide * kSide * 2 / (32 * 16));
      EXPECT_EQ(profile.instructions.at("global_store"), kSide * kSide * 2 / (32 * 16));
    }
  }
}

}  // namespace
}  // namespace tilewright::packing
