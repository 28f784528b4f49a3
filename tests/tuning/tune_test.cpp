#include "tilewright/tune.h"

#include <filesystem>

#include "support/helpers.h"
#include "support/programs.h"

namespace tilewright {
namespace {

using Verdict = Trial::Verdict;

/// Y += X, `repeats` times.
Program accumulate(int repeats, int block) {
  return lang::program("accumulate", [&] {
    const lang::Buffer x = lang::tensor("X", {256}, DType::Float32);
    const lang::Buffer y = lang::tensor("Y", {256}, DType::Float32);
    lang::kernel({256 / block}, 32, [&](const Expr& b) {
      for (int round = 0; round < repeats; ++round)
        lang::parallel({block},
                       [&](const Expr& i) { y(b * block + i) = y(b * block + i) + x(b * block + i); });
    });
  });
}

TuneOptions quiet_options() {
  return {.use_disk = false,
          .log = [](const std::string&) {},
          .command = std::filesystem::read_symlink("/proc/self/exe").replace_filename("tilewright")};
}

TEST(Tune, ChecksEachCandidateOnFreshCopies) {
  std::vector<float> x(256, 3);
  std::vector<float> y(256, 1);
  const std::vector<Candidate> candidates = {{accumulate(1, 256), {.executor = "sim"}},
                                             {accumulate(2, 32), {.executor = "sim"}},
                                             {accumulate(1, 32), {.executor = "sim"}},
                                             {test::scale_program(), {.executor = "sim"}}};
  TuneOptions options = quiet_options();
  options.check = [](const std::vector<TensorView>& results) {
    return static_cast<const float*>(results.at(1).data)[255] == 4 ? "" : "Y is not 4";
  };
  const Tuning tuning = tune(
      {"one block", "twice", "eight blocks", "other parameters"}, [&](int i) { return candidates[i]; },
      {TensorView{x.data(), DType::Float32, {256}}, TensorView{y.data(), DType::Float32, {256}}}, options);

  ASSERT_EQ(tuning.trials.size(), 4);
  EXPECT_EQ(tuning.trials[0].verdict, Verdict::Measured);
  EXPECT_EQ(tuning.trials[1].problem, "Y is not 4");
  EXPECT_EQ(tuning.trials[3].verdict, Verdict::Refused);
  EXPECT_EQ(tuning.best.index, 2);
  EXPECT_TRUE(tuning.estimated);
  EXPECT_EQ(y, std::vector<float>(256, 1));
}

TEST(Tune, SaysHowToFindTheCommand) {
  const auto make = [](int) { return Candidate{test::scale_program()}; };
  EXPECT_THROW(tune({"only"}, make, {}, {.command = "no-such-tilewright"}), ToolchainError);
}

}  // namespace
}  // namespace tilewright
