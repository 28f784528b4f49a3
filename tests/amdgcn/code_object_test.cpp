#include <bit>
#include <cmath>
#include <fstream>
#include <random>

#include "amdgcn/test_kernel.h"

namespace tilewright::amdgcn {
namespace {

using CodeObjects = NeedsLlvm;

TEST_F(CodeObjects, LoadAssemblyWithAnyLineEnding) {
  std::string text = "\xef\xbb\xbf";
  for (const char c : TestKernel{"gfx1100", ""}.assembly()) text += c == '\n' ? "\r\n" : std::string(1, c);
  const test::TemporaryFolder folder;
  std::ofstream(folder.path() / "a kernel.s") << text;
  const CodeObject object = CodeObject::load(folder.path() / "a kernel.s");
  EXPECT_EQ(object.target(), "gfx1100");
  const KernelInfo& kernel = object.kernel("test");
  EXPECT_EQ((std::array{kernel.lanes, kernel.vgprs, kernel.lds_bytes, kernel.max_threads}),
            (std::array{32, 48, 1024, 256}));
  ASSERT_EQ(kernel.arguments.size(), 2U);
  EXPECT_EQ(kernel.arguments[1].offset, 8);
  EXPECT_TRUE(throws<ArgumentError>([&] { object.kernel("best"); }, {"'best'", "it has test"}));
  EXPECT_TRUE(throws<ArgumentError>([&] { CodeObject::load(folder.path()); }, {"cannot read"}));
}

TEST_F(CodeObjects, RefuseDamagedFiles) {
  const std::vector<uint8_t> whole = toolchain::assemble(TestKernel{"gfx942", ""}.assembly(), "gfx942");
  for (size_t size = 0; size < whole.size(); size += 97)
    EXPECT_THROW(CodeObject(std::span(whole).first(size)), ArgumentError) << size;
  std::vector<uint8_t> other = whole;
  other[48] = 0x30;
  EXPECT_TRUE(throws<ArgumentError>([&] { CodeObject{other}; }, {"0x30", "gfx942"}));
}

TEST_F(CodeObjects, RefuseWhatTheHardwareWould) {
  const CodeObject object(toolchain::assemble(TestKernel{"gfx942", ""}.assembly(), "gfx942"));
  const auto refused = [&](const Launch& launch, std::string_view part) {
    return throws<ArgumentError>([&] { object.launch("test", launch); }, {part});
  };
  EXPECT_TRUE(refused({.block = {16, 17, 1}}, "1 to 256 threads"));
  EXPECT_TRUE(refused({.grid = {1, -1, 1}}, "axis 1"));
  EXPECT_TRUE(refused({.dynamic_lds_bytes = 65536}, "may have 65536"));
  EXPECT_TRUE(refused({.chip = "h100"}, "h100"));
  EXPECT_TRUE(refused({}, "gives 0 bytes"));
}

class CompiledCode : public NeedsLlvm, public ::testing::WithParamInterface<const char*> {
 protected:
  /// Runs `void test(T* x)` with this body.
  template <class T>
  void run(const char* type, const std::string& body, std::vector<T>& x, Launch launch) {
    const std::string source = fmt::format(
        "#define AMD(name) __builtin_amdgcn_##name()\n"
        "extern \"C\" __attribute__((global)) void test({}* x) {{ {} }}",
        type, body);
    const T* data = x.data();
    launch.arguments = std::as_bytes(std::span(&data, 1));
    launch.memory = {{data, sizeof(T) * x.size(), true}};
    CodeObject(toolchain::assemble(toolchain::compile_hip(source, GetParam()), GetParam()))
        .launch("test", launch);
  }

  /// Random bits reach every scaling case, and quotients that are subnormal.
  template <class T, class Bits>
  void check_division(const char* type) {
    constexpr int kCount = 1 << 16;
    std::mt19937_64 random(1);
    std::vector<T> x(2 * kCount);
    for (T& value : x)
      value = std::bit_cast<T>(static_cast<Bits>(random()) >> (random() % 8 == 0 ? random() % 20 : 0));
    const std::vector<T> inputs = x;
    run(type,
        "x += 2 * (AMD(workgroup_id_x) * 256 + AMD(workitem_id_x)); x[0] /= x[1]; x[1] = "
        "__builtin_elementwise_sqrt(x[1]);",
        x, {.grid = {kCount / 256, 1, 1}, .block = {256, 1, 1}});
    const auto bits = [](T value) { return std::isnan(value) ? ~Bits{0} : std::bit_cast<Bits>(value); };
    for (size_t i = 0; i < x.size(); i += 2) {
      ASSERT_EQ(bits(x[i]), bits(inputs[i] / inputs[i + 1])) << inputs[i] << " / " << inputs[i + 1];
      ASSERT_EQ(bits(x[i + 1]), bits(std::sqrt(inputs[i + 1]))) << inputs[i + 1];
    }
  }
};

TEST_P(CompiledCode, DividesAndTakesRootsAsIeeeSays) {
  check_division<float, uint32_t>("float");
  check_division<double, uint64_t>("double");
}

TEST_P(CompiledCode, KnowsItsPlaceInTheGrid) {
  constexpr int kThreads = 5 * 7 * 3;
  std::vector<int> x(2 * 3 * 4 * kThreads, -1);
  run("int", R"(int group = AMD(workgroup_id_x) + 2 * (AMD(workgroup_id_y) + 3 * AMD(workgroup_id_z));
                int thread = AMD(workitem_id_x) + 5 * (AMD(workitem_id_y) + 7 * AMD(workitem_id_z));
                x[group * 105 + thread] = group * 105 + thread + 10000 * AMD(grid_size_y) + 1000000 * AMD(workgroup_size_z);)",
      x, {.grid = {2, 3, 4}, .block = {5, 7, 3}, .block_limit = 23});
  for (int i = 0; i < std::ssize(x); ++i) ASSERT_EQ(x[i], i < 23 * kThreads ? 3210000 + i : -1);
}

TEST_P(CompiledCode, CallsFunctionsWithScratchAndFlatPointers) {
  std::vector<int> x(64);
  for (int i = 0; i < 64; ++i) x[i] = i * 37 % 64;
  run("int",
      R"(struct Far { __attribute__((device, noinline)) static int at(const int* p, int i) { return p[i]; } };
                static __attribute__((constant)) const int table[4] = {5, 6, 7, 8};
                __attribute__((shared)) int shared[64];
                int mine[200], t = AMD(workitem_id_x), i = x[t];
                for (int j = 0; j < 200; ++j) mine[j] = j * t;
                shared[t] = 1000 * t;
                __builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
                AMD(s_barrier);
                x[t] = Far::at(mine, i) + Far::at(shared, i) + table[i % 4];)",
      x, {.block = {64, 1, 1}});
  for (int t = 0; t < 64; ++t) EXPECT_EQ(x[t], t * 37 % 64 * (t + 1000) + 5 + t * 37 % 4);
}

TEST_P(CompiledCode, AtomicsHoldAcrossWorkgroups) {
  std::vector<int> x(3);
  run("int", R"(int i = AMD(workgroup_id_x) * 64 + AMD(workitem_id_x);
                __atomic_fetch_add(x, i, __ATOMIC_RELAXED);
                __atomic_fetch_min(x + 1, -i, __ATOMIC_RELAXED);
                __atomic_fetch_add((float*)x + 2, 1.0f, __ATOMIC_RELAXED);)",
      x, {.grid = {200, 1, 1}, .block = {64, 1, 1}});
  EXPECT_EQ(x, (std::vector{12800 * 12799 / 2, -12799, std::bit_cast<int>(12800.0F)}));
}

INSTANTIATE_TEST_SUITE_P(Targets, CompiledCode,
                         ::testing::Values("gfx90a", "gfx942", "gfx950", "gfx1100", "gfx1201"));

}  // namespace
}  // namespace tilewright::amdgcn
