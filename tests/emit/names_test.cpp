#include "emit/names.h"

#include <gtest/gtest.h>

#include <random>
#include <regex>

namespace tilewright::emit {
namespace {

TEST(Names, KeepPlainOnesAndAvoidWhatMeansSomethingElse) {
  Names names;
  EXPECT_EQ(names.fresh("A_shared"), "A_shared");
  EXPECT_EQ(names.fresh("A_shared"), "A_shared_1");
  for (const std::string taken : {"float", "bf16", "threadIdx", "NULL", "tw_bits"})
    EXPECT_EQ(names.fresh(taken), "v_" + taken);
}

TEST(Names, TurnAnyTextIntoDistinctIdentifiers) {
  const std::string alphabet = "ab_1 */\n;\"\xc3\xa9";
  const std::regex identifier("[a-zA-Z](_?[a-zA-Z0-9])*_?");
  std::mt19937 random(1);
  Names names;
  std::set<std::string> seen;
  for (int trial = 0; trial < 500; ++trial) {
    std::string text(random() % 6, ' ');
    for (char& c : text) c = alphabet[random() % alphabet.size()];
    const std::string name = names.fresh(text);
    ASSERT_TRUE(std::regex_match(name, identifier)) << name;
    ASSERT_TRUE(seen.insert(name).second) << name;
  }
}

}  // namespace
}  // namespace tilewright::emit
