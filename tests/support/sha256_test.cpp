#include "support/sha256.h"

#include <gtest/gtest.h>

#include <map>

namespace tilewright {
namespace {

TEST(Sha256, GivesTheStandardsExample) {
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
}

TEST(Sha256, MatchesPythonsHashlibAroundEveryPaddingBoundary) {
  const std::map<int, std::string> digests = {
      {0, "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"},
      {1, "7c5bd2d144fdde498406edcb9fe60ce65b0dfa5f2dd7a7617f505e3d46d68bdb"},
      {55, "fc0ae310b48cab4c87561a8176615c73acbe8d4abd15fee3e2ac284480a27bdb"},
      {56, "72b488ef4b31f4efb752e00e29fdce47f415909d0474697e364928989d0be415"},
      {63, "6503954d0d83830b435989fd1f25ec16e01aab67b70861a01fe01ef8412f221a"},
      {64, "c471eae7ead2708dcbc0123ebb955a3f689a2125c182f877f30fe7a91814dac1"},
      {65, "5039909c04b54848a1f8e00acb73a5b9470d6baf7403f37f7c6b993467cbd0d3"},
      {119, "487d0a8cf0c8bbddecc1fd5682f73884a7cce425d79b46d234ccda1bb8a0f84e"},
      {120, "e14cbe6a1ebc723b7028c4d746bf683be84d669f4f6b24330b1909c00f5a3dde"},
      {1000, "753babc63a8fc37652f708e7e28f1c168304e62cb1aa537e055c69c4c158f7f2"},
  };
  for (const auto& [length, digest] : digests) {
    std::string message;
    for (int i = 0; i < length; ++i) message += static_cast<char>(i * 7 + 200);
    EXPECT_EQ(sha256(message), digest) << length;
  }
}

}  // namespace
}  // namespace tilewright
