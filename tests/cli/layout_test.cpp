#include <fmt/core.h>

#include <fstream>
#include <functional>
#include <nlohmann/json.hpp>
#include <regex>
#include <sstream>

#include "cli/command.h"
#include "support/helpers.h"
#include "support/process.h"

namespace tilewright::cli {
namespace {

using Words = std::vector<std::string>;
using nlohmann::json;

const std::string kMma = "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32";

std::string layout(Words words) {
  words.insert(words.begin(), "layout");
  std::ostringstream out;
  std::ostringstream errors;
  EXPECT_EQ(run(words, out, errors), 0) << errors.str();
  return out.str();
}

json json_of(Words words) {
  words.emplace_back("--json");
  return json::parse(layout(words));
}

bool has(const std::string& text, std::string_view part) { return text.find(part) != std::string::npos; }

/// Reads a terminal table back into [lane][slot] -> element, with the shape of `like`.
json read_table(const std::string& text, const json& like, bool has_blocks) {
  json table(like.size(), json(like[0].size(), nullptr));
  std::istringstream lines(text.substr(text.find("\n\n")));
  std::vector<int> columns;
  int block = 0;
  for (std::string line; std::getline(lines, line);) {
    EXPECT_LE(line.size(), 120U);
    std::istringstream cells(line);
    if (line.starts_with("block ")) {
      block = std::stoi(line.substr(6));
    } else if (!has(line, ":")) {
      columns.assign(std::istream_iterator<int>(cells), {});
    } else {
      int row = 0;
      cells >> row;
      for (const int column : columns) {
        std::string cell;
        cells >> cell;
        std::istringstream lanes(cell.substr(0, cell.find(':')));
        for (std::string lane; std::getline(lanes, lane, ',');) {
          table.at(std::stoi(lane)).at(std::stoi(cell.substr(cell.find(':') + 1))) =
              has_blocks ? json{row, column, block} : json{row, column};
        }
      }
    }
  }
  return table;
}

/// The JSON and the terminal table must both give `expected`, and so must a lane's answer.
void expect_layout(const Words& words, const json& expected) {
  const json printed = json_of(words);
  EXPECT_EQ(printed["layout"], expected) << words[0] << " " << words[1];
  EXPECT_EQ(read_table(layout(words), expected, printed["blocks"] > 1), expected)
      << words[0] << " " << words[1];
  Words question = words;
  question.insert(question.end(), {"--lane", "29"});
  json held = json::array();
  for (const json& place : json_of(question)) held.push_back(place["element"]);
  EXPECT_EQ(held, expected[29]) << words[0] << " " << words[1];
}

json tabulate(int lanes, int slots, const std::function<json(int lane, int i)>& element) {
  json table;
  for (int lane = 0; lane < lanes; ++lane) {
    for (int i = 0; i < slots; ++i) table[lane][i] = element(lane, i);
  }
  return table;
}

TEST(LayoutCommand, MatchesAmdsCalculator) {
  const std::string folder = environment("TILEWRIGHT_REFERENCE_DATA");
  if (folder.empty()) GTEST_SKIP() << "set TILEWRIGHT_REFERENCE_DATA to a folder with amd_layouts.jsonl.gz";
  std::istringstream lines(run_process({"/usr/bin/env", "gzip", "-dc", folder + "/amd_layouts.jsonl.gz"}, "",
                                       std::chrono::minutes(1))
                               .output);
  int count = 0;
  for (std::string text; std::getline(lines, text); ++count) {
    const json line = json::parse(text);
    for (const char* operand : {"A", "B", "D"}) {
      expect_layout({line["inst"], operand, "--target", line["gfx"], "--lanes", line["wave"].dump()},
                    line[operand]);
    }
  }
  EXPECT_EQ(count, 93);
}

// The manual numbers a lane's elements i, and splits the lane into a group (lane / 4) and a place in it.
TEST(LayoutCommand, MatchesThePtxManual) {
  expect_layout({kMma, "A"}, tabulate(32, 8, [](int lane, int i) {
                  const bool upper = i < 2 || (i >= 4 && i < 6);
                  return json{lane / 4 + (upper ? 0 : 8), lane % 4 * 2 + (i & 1) + (i < 4 ? 0 : 8)};
                }));
  expect_layout({kMma, "B"}, tabulate(32, 4, [](int lane, int i) {
                  return json{lane % 4 * 2 + (i & 1) + (i < 2 ? 0 : 8), lane / 4};
                }));
  expect_layout({kMma, "c"}, tabulate(32, 4, [](int lane, int i) {
                  return json{lane / 4 + (i < 2 ? 0 : 8), lane % 4 * 2 + (i & 1)};
                }));
  expect_layout({"mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32", "A"},
                tabulate(32, 16, [](int lane, int i) {
                  const bool upper = i < 4 || (i >= 8 && i < 12);
                  return json{lane / 4 + (upper ? 0 : 8), lane % 4 * 4 + (i & 3) + (i < 8 ? 0 : 16)};
                }));
  expect_layout(
      {"wgmma.mma_async.sync.aligned.m64n112k16.f32.bf16.bf16", "D"},
      tabulate(128, 56, [](int thread, int i) {
        return json{thread / 32 * 16 + thread % 32 / 4 + i / 2 % 2 * 8, i / 4 * 8 + thread % 4 * 2 + i % 2};
      }));
}

// A lane holds 32 consecutive k of a 4-bit type, and two runs of 16 of an 8-bit one.
TEST(LayoutCommand, TakesTheTypesAndScalesOfF8f6f4) {
  const std::string name = "v_mfma_scale_f32_16x16x128_f8f6f4";
  expect_layout({name, "A", "--a-type", "e2m1", "--b-type", "e2m1"}, tabulate(64, 32, [](int lane, int i) {
                  return json{lane % 16, lane / 16 * 32 + i};
                }));
  expect_layout({name, "B", "--a-type", "e2m1", "--b-type", "e5m2"}, tabulate(64, 32, [](int lane, int i) {
                  return json{i / 16 * 64 + lane / 16 * 16 + i % 16, lane % 16};
                }));
  expect_layout({name, "A_scale"}, tabulate(64, 1, [](int lane, int /*i*/) {
                  return json{lane % 16, lane / 16};
                }));
}

TEST(LayoutCommand, SaysWhereAnElementIs) {
  EXPECT_EQ(layout({kMma, "A", "--element", "(9, 5)"}),
            "element  lane  slot  register  bits\n"
            "A[9, 5]  6     3     1         16-31\n");
  const json copies =
      json_of({"v_wmma_f32_16x16x16_f16", "A", "--target=gfx1100", "--lanes=64", "--element=3,5"});
  ASSERT_EQ(copies.size(), 4U);
  for (int copy = 0; copy < 4; ++copy) EXPECT_EQ(copies[copy]["lane"], 3 + 16 * copy);
  const std::string blocked = "v_mfma_f32_4x4x4_16b_f16";
  EXPECT_EQ(json_of({blocked, "D", "--element", "2,1"}).size(), 16U);
  EXPECT_TRUE(has(layout({blocked, "D", "--element", "2,1,2"}), "D[2, 1] of block 2  9     2     2"));
}

TEST(LayoutCommand, ShowsUnusedSlots) {
  const Words words{"v_wmma_f16_16x16x16_f16", "D", "--target", "gfx1100"};
  EXPECT_TRUE(has(layout(words), "8 of a lane's slots are unused"));
  EXPECT_TRUE(has(layout({words[0], "D", "--target", "gfx1100", "--lane", "17"}),
                  "unused    17    1     0         16-31"));
}

TEST(LayoutCommand, EachBoxOfAPictureNamesItsElementsHolder) {
  const std::regex tip(R"(<title>\[(\d+)[^,]*, (\d+)[^\]]*\]: lane (\d+), slot (\d+)-(\d+)<)");
  for (const Words& words : {Words{kMma, "A"}, Words{kMma, "B"}, Words{"v_mfma_f32_32x32x8_f16", "D"}}) {
    const json table = json_of(words)["layout"];
    const std::string svg = layout({words[0], words[1], "--svg"});
    size_t covered = 0;
    for (std::sregex_iterator box(svg.begin(), svg.end(), tip); box != std::sregex_iterator(); ++box) {
      const auto number = [&](int part) { return std::stoi((*box)[part]); };
      EXPECT_EQ(table[number(3)][number(4)], (json{number(1), number(2)}));
      covered += number(5) - number(4) + 1;
    }
    EXPECT_EQ(covered, table.size() * table[0].size());
  }
}

TEST(LayoutCommand, PrintsTheReadmesPicture) {
  std::ostringstream committed;
  committed << std::ifstream(TILEWRIGHT_README_PICTURE).rdbuf();
  EXPECT_EQ(layout({kMma, "A", "--target", "sm_80", "--svg"}), committed.str());
}

TEST(LayoutCommand, NamesEachMistake) {
  const std::vector<std::pair<Words, std::string>> cases = {
      {{}, "give an instruction"},
      {{kMma, "E"}, "not \"E\""},
      {{kMma + "x"}, "the nearest is"},
      {{kMma, "--target", "gfx942"}, "needs sm_80"},
      {{kMma, "A_scale"}, "takes no scales"},
      {{kMma, "--lanes", "64"}, "no form"},
      {{kMma, "--a-type", "int8"}, "no form for int8"},
      {{kMma, "--lane", "32"}, "from 0 to 31, not \"32\""},
      {{kMma, "B", "--element", "0,8"}, "the column of B must be a whole number from 0 to 7"},
      {{kMma, "--element", "-1,0"}, "the row of A"},
      {{kMma, "--element", "1,2,1"}, "the block"},
      {{kMma, "--element", "3"}, "ROW,COLUMN"},
      {{kMma, "--svg", "--json"}, "not both"},
      {{"wgmma.mma_async.sync.aligned.m64n8k16.f32.f16.f16", "B"}, "never in registers"}};
  for (auto [words, part] : cases) {
    words.insert(words.begin(), "layout");
    std::ostringstream out;
    std::ostringstream errors;
    EXPECT_EQ(run(words, out, errors), 2) << part;
    EXPECT_TRUE(has(errors.str(), part)) << errors.str();
    EXPECT_EQ(out.str(), "");
  }
}

}  // namespace
}  // namespace tilewright::cli
