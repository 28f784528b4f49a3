#include "sim/test_kernel.h"

namespace tilewright::sim::testing {
namespace {

using enum DType;
using enum SyncKind;

/// Small integers, so that every sum is exact. `values` is `rows` x 16, with K innermost.
struct Operand {
  Operand(int rows, unsigned seed) : values(random_bits<int>(size_t{16} * rows, seed)) {
    for (int& value : values) value %= 9;
  }
  uint16_t bits(int row, int k) const { return numeric::from_double(values[row * 16 + k], BFloat16); }

  std::vector<int> values;
};

int dot(const Operand& a, int row, const Operand& b, int column) {
  int sum = 0;
  for (int k = 0; k < 16; ++k) sum += a.values[row * 16 + k] * b.values[column * 16 + k];
  return sum;
}

// The register fragments of 16-bit operands and float32 accumulators, from the PTX manual's figures.
int fragment_row(int thread, int slot) { return thread / 32 * 16 + thread % 32 / 4 + slot / 2 % 2 * 8; }
int fragment_column(int thread, int slot) { return thread % 4 * 2 + slot % 2 + slot / 4 * 8; }

std::vector<uint16_t> a_registers(const Operand& a, int threads) {
  std::vector<uint16_t> registers(size_t{8} * threads);
  for (int i = 0; i < threads * 8; ++i) {
    registers[i] = a.bits(fragment_row(i / 8, i % 8), fragment_column(i / 8, i % 8));
  }
  return registers;
}

/// Copies each thread's run of `tensor` to or from all of its `registers`.
Stmt fill(const ir::Buffer& registers, const ir::Buffer& tensor) {
  const int64_t count = registers->elements();
  return repeat(count,
                [&](const Expr& i) { return Body{put(registers, i, get(tensor, thread() * count + i))}; });
}
Stmt drain(const ir::Buffer& registers, const ir::Buffer& tensor) {
  const int64_t count = registers->elements();
  return repeat(count,
                [&](const Expr& i) { return Body{put(tensor, thread() * count + i, get(registers, i))}; });
}

TEST(SimMma, MmaSyncTakesTheManualsFragments) {
  TestKernel k(32, "sm_80");
  const auto& instruction =
      arch::find_instruction("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32", k.target);
  const Operand a(16, 1);
  const Operand b(8, 2);
  std::vector<uint16_t> a_data = a_registers(a, 32);
  std::vector<uint16_t> b_data(128);
  std::vector<float> d_data(128);
  for (int i = 0; i < 128; ++i) {
    b_data[i] = b.bits(i / 16, i / 4 % 4 * 2 + i % 2 + i % 4 / 2 * 8);
    d_data[i] = static_cast<float>(i);
  }
  const ir::Buffer a_own = local("a", BFloat16, 8);
  const ir::Buffer b_own = local("b", BFloat16, 4);
  const ir::Buffer d_own = local("d", Float32, 4);
  const ir::Buffer d = k.tensor("d", Float32, d_data);
  const Stmt mma{ir::Mma{&instruction, {at(a_own)}, {at(b_own)}, at(d_own)}};
  Profile profile;
  k.launch.profile = &profile;
  k.run({fill(a_own, k.tensor("a", BFloat16, a_data)), fill(b_own, k.tensor("b", BFloat16, b_data)),
         fill(d_own, d), mma, mma, drain(d_own, d)});
  for (int i = 0; i < 128; ++i) {
    EXPECT_EQ(d_data[i], i + 2 * dot(a, fragment_row(i / 4, i % 4), b, fragment_column(i / 4, i % 4)));
  }
  EXPECT_EQ(profile.matrix_instructions[instruction.name], 2);
  EXPECT_TRUE(k.faults({when(lane() < 8, {mma})}, {"8 of the warp's 32 lanes"}));
  EXPECT_TRUE(
      k.faults({{ir::Mma{&instruction, {at(b_own)}, {at(b_own)}, at(d_own)}}}, {"8 elements at b[0]"}));
  EXPECT_TRUE(
      k.faults({{ir::Mma{&instruction, {at(d_own)}, {at(b_own)}, at(d_own)}}}, {"'d' holds float32"}));
}

/// A 64 x 16 times 16 x 128 product by one warpgroup.
class SimWgmma : public ::testing::Test {
 protected:
  static constexpr int kTileElements = 16384;

  /// Lays the operand out from element `start`, by the manual's canonical layouts with T = 8:
  /// K-major ((8,m),(T,2)):((W,SBO),(1,T)) and MN-major ((W,m),(8,k)):((1,LBO),(W,SBO)), W elements to a
  /// line.
  void place(const Operand& operand, const ir::SharedMatrix& matrix, int start) {
    const int w = matrix.swizzle_bytes / 2;
    const int lbo = matrix.leading_byte_offset / 2;
    const int sbo = matrix.stride_byte_offset / 2;
    for (int i = 0; i < std::ssize(operand.values); ++i) {
      const int row = i / 16;
      const int column = i % 16;
      const int plain =
          start + (matrix.transposed ? row % w + row / w * lbo + column % 8 * w + column / 8 * sbo
                                     : row % 8 * w + row / 8 * sbo + column);
      image[plain ^ plain / 64 % (w / 8) * 8] = operand.bits(row, column);
    }
  }

  Stmt stage() {
    const auto copy = [&](const Expr& i) {
      return Body{{ir::Move{at(source, (i * 128 + thread()) * 8), at(tile, (i * 128 + thread()) * 8), 8}}};
    };
    return {ir::Step{"stage", {repeat(kTileElements / 1024, copy), sync(AsyncFence), sync(BlockBarrier)}}};
  }

  Stmt mma(const ir::MmaOperand& a_operand, const ir::MmaOperand& b_operand, bool accumulate = false,
           Here here = Here::current()) {
    return {ir::Mma{&instruction, a_operand, b_operand, at(d_own), accumulate}, here};
  }

  void expect_product(int times) {
    for (int i = 0; i < 8192; ++i) {
      ASSERT_EQ(d_data[i], times * dot(a, fragment_row(i / 64, i % 64), b, fragment_column(i / 64, i % 64)))
          << i;
    }
  }

  TestKernel k{128};
  const arch::Instruction& instruction =
      arch::find_instruction("wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16", k.target);
  Operand a{64, 3};
  Operand b{128, 4};
  std::vector<uint16_t> image = std::vector<uint16_t>(kTileElements, 0xffff);
  std::vector<float> d_data = std::vector<float>(8192);
  ir::Buffer source = k.tensor("image", BFloat16, image);
  ir::Buffer d = k.tensor("d", Float32, d_data);
  ir::Buffer tile = k.shared("tile", BFloat16, kTileElements);
  ir::Buffer d_own = local("sums", Float32, 64);
  ir::SharedMatrix k_major{128, 16, 1024};
  ir::MmaOperand a_shared{at(tile), k_major};
  ir::MmaOperand b_shared{at(tile, 8192), k_major};
  Stmt fence = sync(MmaFence);
  Stmt commit = sync(MmaCommit);
  Stmt wait = sync(MmaWait, 0);
};

TEST_F(SimWgmma, DescriptorsFollowTheCanonicalLayouts) {
  for (const int swizzle : {32, 64, 128}) {
    const ir::SharedMatrix plain{swizzle, 16, swizzle * 8};
    const ir::SharedMatrix transposed{swizzle, swizzle * 24, swizzle * 8, true};
    for (const auto& [a_matrix, b_matrix] : {std::pair{plain, transposed}, {transposed, plain}}) {
      // A K-major operand may start part of the way along its lines.
      const int a_start = a_matrix.transposed ? 0 : swizzle / 2 - 16;
      const int b_start = 8192 + (b_matrix.transposed ? 0 : swizzle / 2 - 16);
      std::ranges::fill(image, 0xffff);
      place(a, a_matrix, a_start);
      place(b, b_matrix, b_start);
      k.check({stage(), fence, mma({at(tile, a_start), a_matrix}, {at(tile, b_start), b_matrix}), commit,
               wait, drain(d_own, d)});
      expect_product(1);
    }
  }
}

TEST_F(SimWgmma, TakesAFromRegistersAndAccumulates) {
  std::vector<uint16_t> a_data = a_registers(a, 128);
  const ir::Buffer a_own = local("a", BFloat16, 8);
  place(b, k_major, 8192);
  Profile profile;
  k.launch.profile = &profile;
  const Stmt load_a = fill(a_own, k.tensor("a", BFloat16, a_data));
  k.check({stage(), load_a, fence, mma({at(a_own)}, b_shared), commit, mma({at(a_own)}, b_shared, true),
           commit, sync(MmaWait, 1), wait, drain(d_own, d)});
  expect_product(2);
  EXPECT_EQ(profile.matrix_instructions[instruction.name], 2);
  EXPECT_TRUE(k.faults({stage(), load_a, fence, mma({at(a_own)}, b_shared), put(a_own, 3, 0)},
                       {"writes a[3] before"}));
}

TEST_F(SimWgmma, ReadsSharedMemoryAtTheWait) {
  place(a, k_major, 0);
  place(b, k_major, 8192);
  k.run({fence, mma(a_shared, b_shared), commit, stage(), wait, drain(d_own, d)});
  expect_product(1);
}

TEST_F(SimWgmma, RegistersNeedTheirWaitAndTheirFence) {
  const Stmt product = mma(a_shared, b_shared);
  const Stmt clear = put(d_own, 5, 0);
  EXPECT_TRUE(k.faults({fence, product, commit, sync(MmaWait, 1), drain(d_own, d)},
                       {"reads sums[0] before waiting", line_of(product)}));
  EXPECT_TRUE(k.faults({fence, product, wait, clear}, {"writes sums[5] before waiting"}));
  EXPECT_TRUE(k.faults({product}, {"no MmaFence"}));
  EXPECT_TRUE(k.faults({fence, clear, product}, {"sums[5]", "no MmaFence", line_of(clear)}));
}

TEST_F(SimWgmma, TheWholeWarpgroupMustAgree) {
  const Stmt product = mma(a_shared, b_shared);
  EXPECT_TRUE(k.faults({fence, when(warp() != 2, {product})}, {line_of(product), "warp 2", "exits without"}));
  EXPECT_TRUE(
      k.faults({fence, when(warp() != 2, {product, commit, wait})}, {"deadlock", "rest of the warpgroup"}));
  EXPECT_TRUE(k.faults({fence, mma({at(tile, warp() * 1024), k_major}, b_shared)}, {"other operands"}));
  EXPECT_TRUE(k.faults({fence, mma({at(tile, lane() * 8), k_major}, b_shared)}, {"a warp must agree"}));
  k.kernel.threads = 160;
  EXPECT_TRUE(k.faults({fence}, {"warp 4", "warpgroup incomplete"}));
}

TEST_F(SimWgmma, BadDescriptorsFault) {
  EXPECT_TRUE(k.faults({fence, mma({at(tile, 4), k_major}, b_shared)}, {"aligned to 16"}));
  EXPECT_TRUE(k.faults({fence, mma({at(tile, 64), k_major}, b_shared)}, {"1024-byte swizzle pattern"}));
  EXPECT_TRUE(k.faults({fence, mma(a_shared, {at(tile, 8704), k_major})}, {"tile[16384]", "0 to 16383"}));
  EXPECT_TRUE(k.faults({fence, mma(a_shared, {at(tile), {{128, 16, 1000}}})}, {"offset of 1000"}));
}

TEST_F(SimWgmma, TheCheckerKeepsWritersOffItsOperands) {
  k.launch.check = true;
  const Stmt product = mma(a_shared, b_shared);
  const Stmt overwrite = when(thread() == 0, {put(tile, 8192, 1)});
  EXPECT_TRUE(k.faults({fence, product}, {"tile[0]", "uninitialised"}));
  EXPECT_TRUE(k.faults({stage(), fence, product, commit, sync(BlockBarrier), overwrite},
                       {"writes tile[8192]", line_of(product)}));
  EXPECT_TRUE(k.faults({stage(), overwrite, sync(BlockBarrier), fence, product}, {"no AsyncFence"}));
  EXPECT_NO_THROW(k.run({stage(), fence, product, commit, wait, overwrite}));
}

}  // namespace
}  // namespace tilewright::sim::testing
