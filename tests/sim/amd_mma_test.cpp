#include "sim/test_kernel.h"

namespace tilewright::sim::testing {
namespace {

using enum DType;

/// A 16 x 16 x 16 product of bytes, whose operands and result each thread holds as a run of a tensor.
class SimAmdMma : public ::testing::Test {
 protected:
  int product(int row, int column) const {
    int sum = 0;
    for (int k = 0; k < 16; ++k) sum += a[row * 16 + k] * b[column * 16 + k];
    return sum;
  }

  Body program(TestKernel& k, const arch::Instruction& instruction) {
    Body body;
    const auto load = [&](const char* name, DType type, auto& data) {
      const int64_t count = std::ssize(data) / k.kernel.threads;
      ir::Buffer own = local(name, type, count);
      const ir::Buffer tensor = k.tensor(name, type, data);
      body.push_back(
          repeat(count, [&](const Expr& i) { return Body{put(own, i, get(tensor, thread() * count + i))}; }));
      return own;
    };
    const ir::Buffer a_own = load("a", Int8, a_lanes);
    const ir::Buffer b_own = load("b", Int8, b_lanes);
    const ir::Buffer d_own = load("d", Int32, d_lanes);
    const ir::Buffer d = k.function.parameters.back().tensor;
    body.push_back({ir::Mma{&instruction, {at(a_own)}, {at(b_own)}, at(d_own)}});
    const int64_t count = d_own->elements();
    body.push_back(
        repeat(count, [&](const Expr& i) { return Body{put(d, thread() * count + i, get(d_own, i))}; }));
    return body;
  }

  void load_whole_rows_twice() {
    for (int i = 0; i < 512; ++i) {
      a_lanes.push_back(a[i % 256]);
      b_lanes.push_back(b[i % 256]);
    }
  }

  /// K is innermost in both.
  const std::vector<int8_t> a = random_bits<int8_t>(256, 1);
  const std::vector<int8_t> b = random_bits<int8_t>(256, 2);
  std::vector<int8_t> a_lanes;
  std::vector<int8_t> b_lanes;
  std::vector<int32_t> d_lanes = std::vector<int32_t>(256, 1000);
};

TEST_F(SimAmdMma, MfmaRunsOn64Lanes) {
  TestKernel k(64, "gfx90a");
  for (int i = 0; i < 256; ++i) {
    const int element = i / 4 % 16 * 16 + i / 64 * 4 + i % 4;
    a_lanes.push_back(a[element]);
    b_lanes.push_back(b[element]);
  }
  k.run(program(k, arch::find_instruction("v_mfma_i32_16x16x16i8", k.target)));
  for (int i = 0; i < 256; ++i) EXPECT_EQ(d_lanes[i], 1000 + product(i / 64 * 4 + i % 4, i / 4 % 16));
}

TEST_F(SimAmdMma, Rdna3TakesEachOperandTwice) {
  TestKernel k(32, "gfx1100");
  load_whole_rows_twice();
  k.run(program(k, arch::find_instruction("v_wmma_i32_16x16x16_iu8", k.target)));
  for (int i = 0; i < 256; ++i) EXPECT_EQ(d_lanes[i], 1000 + product(i % 8 * 2 + i / 128, i / 8 % 16));
}

TEST_F(SimAmdMma, CopiesThatDifferAreAFault) {
  TestKernel k(32, "gfx1100");
  load_whole_rows_twice();
  b_lanes[21 * 16 + 15] ^= 1;
  EXPECT_TRUE(k.faults(program(k, arch::find_instruction("v_wmma_i32_16x16x16_iu8", k.target)),
                       {"other values of 'b' than lane 5"}));
}

TEST_F(SimAmdMma, AnInstructionWithSeveralBlocksIsRefused) {
  TestKernel k(64, "gfx942");
  a_lanes = b_lanes = a;
  EXPECT_TRUE(
      k.faults(program(k, arch::find_instruction("v_mfma_i32_4x4x4_16b_i8", k.target)), {"one block"}));
}

}  // namespace
}  // namespace tilewright::sim::testing
