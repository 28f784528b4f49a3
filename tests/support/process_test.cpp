#include "support/process.h"

#include "support/helpers.h"

namespace tilewright {
namespace {

constexpr std::chrono::minutes kAmple(1);

TEST(Process, CarriesMoreThanAPipeHoldsOnEveryStream) {
  std::string input;
  for (int i = 0; i < 300000; ++i) input += static_cast<char>(i % 251);
  const ProcessResult result = run_process({"/bin/sh", "-c", "cat /dev/stdin >&2; cat"}, input, kAmple);
  EXPECT_EQ(result.status, 0);
  EXPECT_TRUE(result.errors == input);
  EXPECT_TRUE(result.output == input);
}

TEST(Process, ArgumentsStayText) {
  EXPECT_EQ(run_process({"/bin/echo", "a  b", "$HOME;*"}, "", kAmple).output, "a  b $HOME;*\n");
}

TEST(Process, ReportsHowTheProgramEnded) {
  EXPECT_EQ(run_process({"/bin/sh", "-c", "exit 3"}, "", kAmple).status, 3);
  EXPECT_EQ(run_process({"/bin/sh", "-c", "kill -9 $$"}, "", kAmple).status, 137);
}

TEST(Process, NamesAProgramThatDoesNotStart) {
  EXPECT_TRUE(test::throws<ToolchainError>([] { run_process({"/no/such program"}, "", kAmple); },
                                           {"/no/such program", "No such file"}));
}

TEST(Process, StopsAProgramAtItsLimit) {
  for (const char* script : {"sleep 600", "exec sleep 600 >&- 2>&-"}) {
    EXPECT_TRUE(test::throws<ToolchainError>(
        [&] {
          run_process({"/bin/sh", "-c", script}, "", std::chrono::milliseconds(50));
        },
        {"within 0.05 s"}));
  }
}

}  // namespace
}  // namespace tilewright
