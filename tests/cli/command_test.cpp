#include "cli/command.h"

#include <fstream>
#include <nlohmann/json.hpp>
#include <sstream>

#include "cli/gemm_problem.h"
#include "support/helpers.h"

namespace tilewright::cli {
namespace {

using Words = std::vector<std::string>;
using nlohmann::json;

struct Outcome {
  int status = 0;
  std::string out;
  std::string errors;
};

Outcome command(const Words& words) {
  std::ostringstream out;
  std::ostringstream errors;
  const int status = run(words, out, errors);
  return {status, out.str(), errors.str()};
}

json json_of(Words words) {
  words.emplace_back("--json");
  const Outcome outcome = command(words);
  EXPECT_EQ(outcome.status, 0) << outcome.errors << outcome.out;
  return json::parse(outcome.out);
}

bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

TEST(CommandLine, PrintsItsVersionAndHelp) {
  EXPECT_TRUE(command({"--version"}).out.starts_with("tilewright 0."));
  EXPECT_TRUE(has(command({"--help"}).out, "doctor"));
  EXPECT_TRUE(has(command({"gemm", "-h"}).out, "--dtype TYPE"));
}

TEST(CommandLine, NamesEachMistakeAndExitsWithTwo) {
  const std::vector<std::pair<Words, std::string>> cases = {
      {{}, "Usage"},
      {{"gem"}, "\"gem\""},
      {{"targets", "--jsno"}, "--jsno"},
      {{"targets", "-x"}, "-x"},
      {{"targets", "sm_80"}, "\"sm_80\""},
      {{"instructions", "--target"}, "--target needs a value"},
      {{"instructions", "--target=sm_70"}, "sm_70"},
      {{"gemm", "1", "2"}, "three numbers"},
      {{"gemm", "1", "2", "3", "-k", "4"}, "three numbers"},
      {{"gemm", "-m", "12x"}, "M must be a whole number"},
      {{"gemm", "-n", "-1"}, "N must be a whole number"},
      {{"gemm", "-k", "99999999999999999999"}, "K must be a whole number"},
      {{"gemm", "--dtype", "f17"}, "f17"},
      {{"gemm", "--dtype", "bool", "--executor", "sim"}, "bool"},
      {{"gemm", "--executor", "cpu"}, "cpu"}};
  for (const auto& [words, part] : cases) {
    const Outcome outcome = command(words);
    EXPECT_EQ(outcome.status, 2) << part;
    EXPECT_TRUE(has(outcome.errors, part)) << outcome.errors;
    EXPECT_EQ(outcome.out, "");
  }
}

TEST(CommandLine, ListsTargetsAndInstructions) {
  const json hopper = json_of({"targets"}).at(2);
  EXPECT_EQ(hopper["name"], "sm_90a");
  EXPECT_EQ(hopper["shared_bytes"], 232448);
  EXPECT_EQ(hopper["instructions"].size(), json_of({"instructions", "--target", "sm_90"}).size());
  const std::string ampere = command({"instructions", "--target", "sm_80"}).out;
  EXPECT_TRUE(has(ampere, "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32"));
  EXPECT_FALSE(has(ampere, "wgmma"));
}

TEST(CommandLine, DescribesGfx942AsIreeDoes) {
  const json gfx942 = json_of({"targets"}).at(4);
  EXPECT_EQ(gfx942["name"], "gfx942");
  EXPECT_EQ(gfx942["lanes"], 64);
  EXPECT_EQ(gfx942["max_threads"], 1024);
  EXPECT_EQ(gfx942["shared_bytes"], 65536);
  EXPECT_EQ(gfx942["matrix_types"],
            json({"f16", "bf16", "i8", "f32", "f64", "tf32", "e4m3fnuz", "e5m2fnuz"}));
  const Words names = gfx942["instructions"];
  for (const std::string form :
       {"f32_16x16x4_f32", "f32_16x16x16_f16", "f32_32x32x8_f16", "f32_16x16x16_bf16", "f32_32x32x8_bf16",
        "f32_16x16x32_fp8_fp8", "f32_16x16x32_bf8_bf8", "i32_16x16x32_i8", "i32_32x32x16_i8"}) {
    EXPECT_EQ(std::count(names.begin(), names.end(), "v_mfma_" + form), 1) << form;
  }
}

TEST(CommandLine, SaysWhetherCapturesConfirmTheRounding) {
  const auto rounding = [](const std::string& target, const std::string& name) {
    for (const json& row : json_of({"instructions", "--target", target})) {
      if (row["name"] == name) return row["rounding"];
    }
    return json();
  };
  EXPECT_EQ(rounding("mi300x", "v_mfma_f32_16x16x16_bf16"), "confirmed");
  EXPECT_EQ(rounding("gfx950", "v_mfma_f32_16x16x16_bf16"), "unconfirmed");
  EXPECT_EQ(rounding("gfx942:xnack-", "v_mfma_f32_16x16x4_f32"), "unconfirmed");
  EXPECT_EQ(rounding("gfx940", "v_mfma_i32_16x16x32_i8"), "exact");
}

TEST(CommandLine, MultipliesEachTypeInTheSimulator) {
  for (const char* dtype : {"bf16", "f16", "f32", "tf32", "e4m3", "e5m2", "int8"}) {
    const json report = json_of({"gemm", "70", "40", "144", "--dtype", dtype, "--executor", "sim"});
    EXPECT_EQ(report["checked_elements"], 70 * 40) << dtype;
    EXPECT_EQ(report["correct"], true) << dtype;
  }
  const json empty = json_of({"gemm", "-m5", "-n", "3", "-k", "0", "--target", "sm_80", "--executor", "sim"});
  EXPECT_EQ(empty["checked_elements"], 15);
  EXPECT_EQ(empty["target"], "sm_80");
}

TEST(CommandLine, PrintsOnlyTheSourceWhenAsked) {
  const std::string source = command({"gemm", "--source", "--target", "sm_90a"}).out;
  EXPECT_TRUE(has(source, "wgmma"));
  EXPECT_EQ(json_of({"gemm", "--source", "--target", "sm_90a"})["source"], source);
}

TEST(CommandLine, DoctorReportsTheCacheAndABadDefault) {
  const test::TemporaryFolder folder;
  const test::ScopedVariable cache("TILEWRIGHT_CACHE_DIR", folder.path());
  EXPECT_EQ(json_of({"doctor"})["cache"], (json{{"path", folder.path()}, {"writable", true}}));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));

  std::ofstream(folder.path() / "file") << "not a folder";
  const test::ScopedVariable blocked("TILEWRIGHT_CACHE_DIR", folder.path() / "file");
  EXPECT_EQ(json_of({"doctor"})["cache"]["writable"], false);

  const test::ScopedVariable executor("TILEWRIGHT_EXECUTOR", "quantum");
  const Outcome outcome = command({"doctor"});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_TRUE(has(outcome.out, "quantum"));
}

TEST(GemmProblem, AcceptsAPlainProductAndFindsOneWrongElement) {
  const GemmProblem problem(3, 5, 64, DType::Float32, DType::Float32);
  std::array<std::array<float, 64>, 3> a{};
  std::array<std::array<float, 64>, 5> b{};
  std::array<float, 15> c{};
  problem.write_a(reinterpret_cast<std::byte*>(a.data()));
  problem.write_b(reinterpret_cast<std::byte*>(b.data()));
  for (int i = 0; i < 15; ++i) {
    for (int k = 0; k < 64; ++k) c[i] += a[i / 5][k] * b[i % 5][k];
  }
  const auto mismatches = [&] { return problem.check(reinterpret_cast<std::byte*>(c.data())).mismatches; };
  EXPECT_EQ(mismatches(), 0);
  c[7] += 0.001F;
  EXPECT_EQ(mismatches(), 1);
}

}  // namespace
}  // namespace tilewright::cli
