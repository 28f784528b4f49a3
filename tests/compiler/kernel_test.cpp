#include "tilewright/kernel.h"

#include <numeric>
#include <thread>

#include "support/helpers.h"
#include "support/programs.h"

namespace tilewright {
namespace {

using test::throws;
using Floats = std::vector<float>;

Floats counting(std::size_t size) {
  Floats values(size);
  std::iota(values.begin(), values.end(), 1.0F);
  return values;
}

TensorView vector_at(float* data, int64_t size) { return {data, DType::Float32, {size}}; }
TensorView whole(Floats& values) { return vector_at(values.data(), std::ssize(values)); }

TEST(Kernel, OneKernelServesEverySizeAndAlignment) {
  const Kernel kernel = compile(test::scale_program());
  Floats x = counting(2100);
  for (const int offset : {0, 1, 4}) {
    for (const int size : {0, 1, 1024, 2051}) {
      Floats y(x.size(), -1);
      Floats expected = y;
      for (int i = offset; i < offset + size; ++i) expected[i] = 3 * x[i];
      kernel({vector_at(&x[offset], size), 3.0, vector_at(&y[offset], size)});
      EXPECT_EQ(y, expected) << size << " at " << offset;
    }
  }
}

TEST(Kernel, AllocatesOutputsOnlyOnceTheArgumentsPass) {
  const Kernel kernel = compile(test::scale_program(), {.outputs = {-1}});
  Floats x = counting(4);
  Floats y;
  const CallOptions options{.allocate = [&](DType, const std::vector<int64_t>& shape, Device) {
    y.assign(shape.at(0) + 1, -1);
    // Less aligned than the kernel hoped for.
    return vector_at(&y[1], shape[0]);
  }};
  EXPECT_THROW(kernel({whole(x), 1e300}, options), ArgumentError);
  EXPECT_TRUE(y.empty());
  kernel({whole(x), 0.5}, options);
  EXPECT_EQ(y, (Floats{-1, 0.5, 1, 1.5, 2}));
}

TEST(Kernel, RefusesToWriteAReadOnlyTensor) {
  Floats x = counting(4);
  TensorView frozen = whole(x);
  frozen.read_only = true;
  EXPECT_TRUE(throws<ArgumentError>(
      [&] {
        compile(test::scale_program())({whole(x), 2.0, frozen});
      },
      {"Y", "read-only"}));
  EXPECT_EQ(x, counting(4));
}

TEST(Kernel, ProfileAndCheckLeaveTheArgumentsAlone) {
  const Kernel kernel = compile(test::scale_program());
  Floats x = counting(3000);
  const std::vector<Argument> in_place = {whole(x), 2.0, whole(x)};
  kernel.check(in_place);
  EXPECT_EQ(kernel.profile(in_place).blocks, 3);
  EXPECT_EQ(kernel.profile(in_place, 2).blocks, 2);
  EXPECT_THROW(kernel.profile(in_place, 0), ArgumentError);
  EXPECT_EQ(x, counting(3000));
  EXPECT_EQ(compile(test::scale_program(), {.outputs = {2}}).profile({whole(x), 2.0}).blocks, 3);
}

TEST(Kernel, ThreadsMayCallItTogether) {
  const Kernel kernel = compile(test::scale_program());
  Floats x = counting(72);
  std::vector<Floats> results(8, Floats(64));
  std::vector<std::thread> threads;
  threads.reserve(results.size());
  for (int i = 0; i < 8; ++i) {
    threads.emplace_back([&, i] { kernel({vector_at(&x[i], 64), 1.0, whole(results[i])}); });
  }
  for (std::thread& thread : threads) thread.join();
  for (int i = 0; i < 8; ++i) EXPECT_EQ(results[i], Floats(&x[i], &x[i + 64]));
}

TEST(Kernel, TakesItsTargetFromTheOptionThenTheEnvironment) {
  const auto target = [](const char* name) {
    return compile(test::scale_program(), {.target = name}).target();
  };
  const test::ScopedVariable simulated("TILEWRIGHT_EXECUTOR", "sim");
  const test::ScopedVariable variable("TILEWRIGHT_TARGET", "sm_89");
  EXPECT_EQ(target(""), "sm_89");
  EXPECT_EQ(target("sm_80"), "sm_80");
  for (const char* name : {"auto", "cuda", "sm_90"}) EXPECT_EQ(target(name), "sm_90a");
}

TEST(Kernel, NamesABadOptionAtCompileTime) {
  const auto refuses = [](const CompileOptions& options, std::initializer_list<std::string_view> parts) {
    return throws<ArgumentError>([&] { compile(test::scale_program(), options); }, parts);
  };
  EXPECT_TRUE(refuses({.target = "sm_70"}, {"sm_70", "sm_80"}));
  EXPECT_TRUE(refuses({.executor = "cpu"}, {"cpu", "sim"}));
  EXPECT_TRUE(refuses({.chip = "z80"}, {"z80"}));
  EXPECT_TRUE(refuses({.outputs = {3}}, {"index 3", "3 parameters"}));
  EXPECT_TRUE(refuses({.outputs = {1}}, {"scalar alpha"}));
  EXPECT_TRUE(refuses({.outputs = {2, -1}}, {"Y twice"}));
  const test::ScopedVariable variable("TILEWRIGHT_TARGET", "hopper");
  EXPECT_TRUE(refuses({}, {"TILEWRIGHT_TARGET", "hopper"}));
}

TEST(Kernel, ShowsItsIrAfterAPassThatItLists) {
  const Kernel kernel = compile(test::scale_program());
  try {
    kernel.ir("nothing");
    FAIL() << "an unknown pass was accepted";
  } catch (const ArgumentError& error) {
    const std::string message = error.what();
    EXPECT_EQ(kernel.ir(message.substr(message.rfind(' ') + 1)), kernel.ir());
  }
}

TEST(Kernel, GivesMachineCodeWithoutAGpu) {
  REQUIRE_NVRTC();
  const Kernel kernel = compile(test::scale_program(), {.target = "sm_80"});
  EXPECT_NE(kernel.source().find("__global__"), std::string::npos);
  EXPECT_NE(kernel.assembly().find(".target sm_80"), std::string::npos);
  EXPECT_EQ(kernel.binary().at(1), 'E');
}

}  // namespace
}  // namespace tilewright
