#include "runtime/call.h"

#include <cmath>

#include "runtime/alignment.h"
#include "support/helpers.h"
#include "tilewright/language.h"

namespace tilewright::runtime {
namespace {

using enum DType;
using lang::dynamic;
using lang::dynamic_stride;
using lang::tensor;
using Sizes = std::vector<int64_t>;
using Arguments = std::vector<Argument>;

/// Checks never touch a tensor's memory, so any address will do.
TensorView view(Sizes shape, Sizes strides = {}, int64_t address = 1 << 20, DType dtype = Float16) {
  return {reinterpret_cast<void*>(address), dtype, std::move(shape), std::move(strides)};
}

/// `parameters` declares them, and returns the grid.
Plan plan_of(const std::function<std::vector<Expr>()>& parameters, const std::vector<int>& outputs = {}) {
  const Program program =
      lang::program("f", [&] { lang::kernel(parameters(), 32, [](const std::vector<Expr>&) {}); });
  return make_plan(program.function(), outputs);
}

/// A [M, K] and B [K, N] are read ahead, and C [M, N] is written. All have dynamic row strides.
Plan matmul_plan(const std::vector<int>& outputs = {}) {
  Plan plan = plan_of(
      [] {
        const Expr m = dynamic("M"), n = dynamic("N"), k = dynamic("K");
        tensor("A", {m, k}, Float16, {dynamic_stride("lda"), 1});
        tensor("B", {k, n}, Float16, {dynamic_stride("ldb"), 1});
        tensor("C", {m, n}, Float16, {dynamic_stride("ldc"), 1});
        return std::vector{ceildiv(n, 8), ceildiv(m, 8)};
      },
      outputs);
  plan.prefetched = {0, 1};
  plan.written = {2};
  return plan;
}

Plan contiguous_plan(const std::vector<Expr>& shape, DType dtype = Float16) {
  return plan_of([&] {
    tensor("A", shape, dtype);
    return std::vector<Expr>{1};
  });
}

Plan scalar_plan(DType dtype) {
  return plan_of([&] {
    lang::scalar("x", dtype);
    return std::vector<Expr>{1};
  });
}

Call accept(const Plan& plan, const Arguments& arguments) {
  Call call = bind_arguments(plan.signature, arguments);
  check_call(plan, call);
  return call;
}

testing::AssertionResult refuses(const Plan& plan, const Arguments& arguments,
                                 std::initializer_list<std::string_view> parts) {
  return test::throws<ArgumentError>([&] { accept(plan, arguments); }, parts);
}

int64_t value_of(const Call& call, std::string_view name) {
  for (std::size_t slot = 0; slot < call.values.size(); ++slot) {
    if (call.signature->slots[slot].name == name) return call.values[slot];
  }
  throw std::out_of_range("no such slot");
}

constexpr int64_t kFar = int64_t{1} << 40;

TEST(Arguments, BindSymbolsFromShapesAndStrides) {
  const Plan plan = matmul_plan();
  const Call call = accept(plan, {view({20, 3}, {-7, 1}), view({3, 9}), view({20, 9}, {11, 1}, kFar)});
  EXPECT_EQ((Sizes{value_of(call, "M"), value_of(call, "N"), value_of(call, "K")}), (Sizes{20, 9, 3}));
  EXPECT_EQ((Sizes{value_of(call, "lda"), value_of(call, "ldb"), value_of(call, "ldc")}), (Sizes{-7, 9, 11}));
  EXPECT_EQ(grid_of(plan.launches[0], call), (Grid{2, 3, 1}));
}

TEST(Arguments, SolveLinearFormsInWhateverOrderWorks) {
  const Plan plan = plan_of([] {
    const Expr m = dynamic("M"), n = dynamic("N");
    tensor("A", {m * n + 2}, Float16);
    tensor("B", {3 * m + 1}, Float16);
    return std::vector{m};
  });
  const Call call = accept(plan, {view({22}), view({13})});
  EXPECT_EQ(value_of(call, "M"), 4);
  EXPECT_EQ(value_of(call, "N"), 5);
  EXPECT_TRUE(refuses(plan, {view({22}), view({14})}, {"argument B", "[14]"}));
  EXPECT_TRUE(refuses(plan, {view({22}), view({0})}, {"argument B", "M = -1"}));
}

TEST(Arguments, EachMistakeIsNamed) {
  const Plan plan = matmul_plan();
  const TensorView a = view({4, 8});
  const TensorView b = view({8, 6});
  const TensorView c = view({4, 6}, {}, kFar);
  EXPECT_TRUE(refuses(plan, {a, b}, {"f takes 3 arguments (A, B, C), but got 2"}));
  EXPECT_TRUE(refuses(plan, {a, 1.5, c}, {"argument B", "float16 tensor", "is a number"}));
  EXPECT_TRUE(
      refuses(plan, {a, view({8, 6}, {}, 64, BFloat16), c}, {"argument B", "dtype float16", "has bfloat16"}));
  EXPECT_TRUE(refuses(plan, {a, view({48}), c}, {"argument B", "rank 2", "[K, N]", "rank 1", "[48]"}));
  EXPECT_TRUE(
      refuses(plan, {a, view({7, 6}), c}, {"argument B", "[K, N] = [8, 6]", "axis 1 of A", "has [7, 6]"}));
  EXPECT_TRUE(refuses(plan, {a, view({8, 6}, {1, 8}), c}, {"argument B", "strides", "has [1, 8]"}));
  EXPECT_TRUE(refuses(plan, {a, view({8, 6}, {1}), c}, {"argument B", "2 axes but 1 strides"}));
  EXPECT_TRUE(refuses(plan, {a, view({8, -6}), c}, {"argument B", "negative"}));
  EXPECT_TRUE(refuses(plan, {a, view({8, 6}, {}, 65), c}, {"argument B", "2-byte", "0x41"}));
  EXPECT_TRUE(refuses(plan, {a, view({8, 6}, {}, 0), c}, {"argument B", "null"}));
  EXPECT_TRUE(refuses(plan, {a, view({8, 6}, {INT64_MIN, 1}), c}, {"argument B", "no memory can hold"}));

  TensorView on_gpu = b;
  on_gpu.device = {Device::Kind::Cuda, 1};
  EXPECT_TRUE(refuses(plan, {a, on_gpu, c}, {"argument B", "cuda:1", "A is on the host"}));
}

TEST(Arguments, TheTwoKindsOfFp8AreNotInterchangeable) {
  EXPECT_TRUE(refuses(contiguous_plan({4}, Float8E4M3Fnuz), {view({4}, {}, 64, Float8E4M3)},
                      {"argument A", "dtype float8_e4m3fnuz", "has float8_e4m3fn"}));
}

TEST(Arguments, SizesStayWithinTheirVariables) {
  EXPECT_TRUE(
      refuses(contiguous_plan({dynamic("N")}), {view({int64_t{1} << 31})}, {"N = 2147483648", "int32"}));
  EXPECT_NO_THROW(accept(contiguous_plan({dynamic("N", Int64)}), {view({int64_t{1} << 31})}));

  const Plan plan = contiguous_plan({ir::variable("N", Int32, {16, 64}, 16)});
  EXPECT_NO_THROW(accept(plan, {view({48})}));
  EXPECT_TRUE(refuses(plan, {view({40})}, {"N = 40", "multiple of 16"}));
  EXPECT_TRUE(refuses(plan, {view({80})}, {"N = 80", "from 16 to 64"}));
}

TEST(Arguments, StridesThatCannotMatterAreIgnored) {
  EXPECT_NO_THROW(accept(contiguous_plan({128, 0}), {view({128, 0}, {1, 1}, 0)}));
  EXPECT_NO_THROW(accept(contiguous_plan({1, 8, 1}), {view({1, 8, 1}, {-3, 1, 99})}));
  EXPECT_TRUE(refuses(contiguous_plan({2, 8}), {view({2, 8}, {9, 1})}, {"strides [8, 1]", "has [9, 1]"}));
}

TEST(Arguments, AnIgnoredStrideStillAllowsWideCopies) {
  const Plan plan = matmul_plan();
  const Call call = accept(plan, {view({1, 24}, {3, 1}), view({24, 8}), view({1, 8}, {0, 1}, kFar)});
  EXPECT_EQ(alignments_of(call), (std::vector{16, 16, 16}));
  EXPECT_GE(value_of(call, "lda"), 24);
}

TEST(Arguments, ASharedStrideComesFromTheTensorWhereItMatters) {
  const Plan plan = plan_of([] {
    const Expr stride = dynamic_stride("s");
    tensor("A", {1, 4}, Float16, {stride, 1});
    tensor("B", {2, 4}, Float16, {stride, 1});
    return std::vector<Expr>{1};
  });
  EXPECT_EQ(value_of(accept(plan, {view({1, 4}, {4, 1}), view({2, 4}, {7, 1})}), "s"), 7);
}

TEST(Arguments, ScalarsAreConvertedAndCheckedForRange) {
  const auto bits = [](DType type, const Argument& value) {
    return accept(scalar_plan(type), {value}).values[0];
  };
  EXPECT_EQ(bits(Int8, int64_t{-128}), -128);
  EXPECT_EQ(bits(UInt32, int64_t{4294967295}), 4294967295);
  EXPECT_EQ(bits(Float32, 1.5), 0x3fc00000);
  EXPECT_EQ(bits(Float16, int64_t{-2}), 0xc000);
  EXPECT_EQ(bits(Float16, HUGE_VAL), 0x7c00);
  EXPECT_TRUE(refuses(scalar_plan(Int8), {int64_t{128}}, {"argument x", "-128 to 127", "is 128"}));
  EXPECT_TRUE(refuses(scalar_plan(UInt64), {int64_t{-1}}, {"argument x", "is -1"}));
  EXPECT_TRUE(refuses(scalar_plan(Bool), {int64_t{2}}, {"0 to 1"}));
  EXPECT_TRUE(refuses(scalar_plan(Int32), {2.5}, {"int32", "float 2.5"}));
  EXPECT_TRUE(refuses(scalar_plan(Float16), {7e4}, {"too large for float16"}));
  EXPECT_TRUE(refuses(scalar_plan(Float8E4M3), {500.0}, {"too large for float8_e4m3fn"}));
  EXPECT_TRUE(refuses(scalar_plan(Int32), {view({1})}, {"is a tensor"}));
}

TEST(Writes, NeedAWritableTensorWithOneAddressAnElement) {
  const Plan plan = matmul_plan();
  TensorView a = view({4, 8}, {0, 1});
  a.read_only = true;
  TensorView c = view({4, 6}, {}, kFar);
  EXPECT_NO_THROW(accept(plan, {a, view({8, 6}), c}));
  EXPECT_TRUE(
      refuses(plan, {a, view({8, 6}), view({4, 6}, {0, 1}, kFar)}, {"argument C", "[0, 1]", "one address"}));
  c.read_only = true;
  EXPECT_TRUE(refuses(plan, {a, view({8, 6}), c}, {"argument C", "read-only"}));
}

TEST(Writes, MayShareAMatrixButNoElementWithWhatIsReadAhead) {
  Plan plan = matmul_plan();
  const auto columns = [](int64_t first) { return view({4, 8}, {16, 1}, kFar + 2 * first); };
  EXPECT_NO_THROW(accept(plan, {columns(0), view({8, 8}), columns(8)}));
  EXPECT_TRUE(refuses(plan, {columns(0), view({8, 8}), columns(7)}, {"argument C", "reads A ahead"}));
  plan.prefetched = {};
  EXPECT_NO_THROW(accept(plan, {columns(0), view({8, 8}), columns(0)}));
}

TEST(Grids, AreLimitedUnlessEmpty) {
  const Plan plan = matmul_plan({2});
  EXPECT_NO_THROW(accept(plan, {view({8 * 65535, 1}), view({1, 1})}));
  EXPECT_TRUE(refuses(plan, {view({8 * 65535 + 1, 1}), view({1, 1})},
                      {"axis 1", "65536 blocks", "M = 524281", "65535"}));
  EXPECT_EQ(grid_of(plan.launches[0], accept(plan, {view({1 << 30, 1}), view({1, 0})})), std::nullopt);
}

TEST(Grids, PersistentOnesKeepWholeClusters) {
  const auto blocks = [](int grid, int64_t resident) {
    const LaunchPlan launch{.grid = {make_formula(grid, {}, {})}, .cluster = 2, .persistent = true};
    return grid_of(launch, {}, resident).value()[0];
  };
  EXPECT_EQ(blocks(1000, 133), 132);
  EXPECT_EQ(blocks(6, 133), 6);
  EXPECT_EQ(blocks(6, 0), 2);
}

TEST(Outputs, AreSizedFromTheInputs) {
  const Plan plan = matmul_plan({2});
  Call call = accept(plan, {view({4, 8}), view({8, 6})});
  EXPECT_EQ(value_of(call, "ldc"), 6);
  allocate_outputs(call, [](DType dtype, const Sizes& shape, Device) { return view(shape, {}, kFar, dtype); },
                   {});
  EXPECT_EQ(value_of(call, "C"), kFar);
  EXPECT_EQ(call.tensor(2).bytes().size(), 4 * 6 * 2);
  EXPECT_TRUE(
      refuses(plan, {view({4, 8}), view({8, 6}), view({4, 6})}, {"takes 2", "allocates its outputs"}));
}

TEST(Outputs, NeedAnAllocatorThatDoesAsAsked) {
  const Plan plan = matmul_plan({2});
  Call call = accept(plan, {view({4, 8}), view({8, 6})});
  EXPECT_TRUE(
      test::throws<ArgumentError>([&] { allocate_outputs(call, {}, {}); }, {"returns C", "allocate"}));
  for (const TensorView& wrong :
       {view({6, 4}), view({4, 6}, {1, 4}), view({4, 6}, {}, 0), view({4, 6}, {}, 64, Int16)}) {
    const Allocator allocate = [&](DType, const Sizes&, Device) { return wrong; };
    EXPECT_TRUE(test::throws<ArgumentError>([&] { allocate_outputs(call, allocate, {}); }, {"C", "[4, 6]"}));
  }
}

TEST(Alignment, IsWhatDividesTheAddressTheRowAndEveryStride) {
  const Plan plan = plan_of([] {
    tensor("A", {dynamic("M"), dynamic("N")}, Float16, {dynamic_stride("ld"), 1});
    return std::vector<Expr>{1};
  });
  const auto of = [&](const TensorView& a) { return alignments_of(accept(plan, {a}))[0]; };
  EXPECT_EQ(of(view({3, 8}, {24, 1}, 4096)), 16);
  EXPECT_EQ(of(view({3, 8}, {24, 1}, 4096 + 8)), 4);
  EXPECT_EQ(of(view({3, 8}, {26, 1}, 4096)), 4);
  EXPECT_EQ(of(view({3, 6}, {24, 1}, 4096)), 4);
  EXPECT_EQ(of(view({3, 8}, {24, 1}, 4096 + 2)), 2);
  EXPECT_EQ(of(view({2, 3})), 2);
  EXPECT_EQ(of(view({3, 8}, {-24, 1})), 2);
  EXPECT_EQ(of(view({3, 8}, {0, 1})), 2);
  EXPECT_EQ(of(view({3, 8}, {int64_t{1} << 39, 1})), 2);
  EXPECT_EQ(of(view({0, 8})), 2);
}

TEST(Alignment, BeforeACallIsTheBestThatTheDeclarationAllows) {
  const Plan plan = plan_of([] {
    const Expr n = dynamic("N");
    tensor("dynamic", {n, n}, Float16);
    tensor("ragged", {n, 10}, Float16);
    tensor("odd", {2 * n + 1}, Float16);
    tensor("no_unit_stride", {n}, Float16, {dynamic_stride("s")});
    tensor("wide", {3}, Float64);
    tensor("quads", {n, 4}, Float16);
    tensor("pairs", {n, 2}, Int8);
    lang::scalar("x", Int32);
    return std::vector<Expr>{1};
  });
  EXPECT_EQ(best_alignments(plan.signature), (std::vector{16, 4, 2, 2, 8, 8, 2, 0}));
}

}  // namespace
}  // namespace tilewright::runtime
