#include "compiler/cache.h"

#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <iterator>

#include "support/helpers.h"

namespace tilewright::compiler {
namespace {

namespace fs = std::filesystem;
using toolchain::DeviceCode;

bool same(const std::optional<DeviceCode>& a, const DeviceCode& b) {
  return a && a->assembly == b.assembly && a->binary == b.binary && a->remarks == b.remarks;
}

std::string read(const fs::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

void write(const fs::path& path, const std::string& contents) {
  std::ofstream(path, std::ios::binary) << contents;
}

std::string storing(int value) {
  return "extern \"C\" __global__ void f(int* x) { *x = " + std::to_string(value) + "; }";
}

class Cache : public testing::Test {
 protected:
  long files() const { return std::distance(fs::directory_iterator(path_), {}); }

  test::TemporaryFolder folder_;
  fs::path path_ = folder_.path() / "not" / "yet made";
  DiskCache cache_{path_};
  DeviceCode code_{"line\r\n12\n", {0, 10, 255, 0}, {"", "spills\n"}};
};

TEST_F(Cache, ReturnsWhatWasStoredUnderThatKeyOnly) {
  EXPECT_FALSE(cache_.load("a"));
  ASSERT_TRUE(cache_.store("a", code_));
  EXPECT_TRUE(same(cache_.load("a"), code_));
  fs::copy_file(cache_.path_of("a"), cache_.path_of("b"));
  EXPECT_FALSE(cache_.load("b"));
}

TEST_F(Cache, NoticesEveryTruncationAndEveryChangedByte) {
  ASSERT_TRUE(cache_.store("a", code_));
  const std::string whole = read(cache_.path_of("a"));
  for (std::size_t i = 0; i < whole.size(); ++i) {
    write(cache_.path_of("a"), whole.substr(0, i));
    ASSERT_FALSE(cache_.load("a")) << "cut at " << i;
    std::string changed = whole;
    changed[i] ^= 1;
    write(cache_.path_of("a"), changed);
    ASSERT_FALSE(cache_.load("a")) << "changed at " << i;
  }
}

TEST_F(Cache, SurvivesAFolderInAnEntrysPlace) {
  fs::create_directories(cache_.path_of("a") / "inside");
  EXPECT_FALSE(cache_.load("a"));
  EXPECT_FALSE(cache_.store("a", code_));
  EXPECT_EQ(files(), 1);
}

TEST_F(Cache, ProcessesThatShareAFolderNeverSeeHalfAnEntry) {
  code_.binary.resize(1 << 16, 7);
  std::vector<pid_t> children;
  for (int i = 0; i < 8; ++i) {
    children.push_back(fork());
    ASSERT_GE(children.back(), 0);
    if (children.back() != 0) continue;
    for (int round = 0; round < 20; ++round) {
      if (!cache_.store("a", code_) || !same(cache_.load("a"), code_)) _exit(1);
    }
    _exit(0);
  }
  for (const pid_t child : children) {
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  EXPECT_EQ(files(), 1);
}

TEST_F(Cache, ServesAHitWithoutCompilingAndMendsDamage) {
  REQUIRE_NVRTC();
  const test::ScopedVariable variable("TILEWRIGHT_CACHE_DIR", path_);
  const arch::Target& target = arch::find_target("sm_80");
  const std::string key = cache_key(storing(7), target);
  ASSERT_TRUE(cache_.store(key, code_));
  EXPECT_TRUE(same(compile_cached(storing(7), target), code_));

  write(cache_.path_of(key), "damaged");
  const DeviceCode compiled = compile_cached(storing(7), target);
  EXPECT_NE(compiled.assembly.find(".entry f"), std::string::npos);
  EXPECT_TRUE(same(cache_.load(key), compiled));
}

TEST_F(Cache, KeysDependOnSourceAndTarget) {
  REQUIRE_NVRTC();
  const std::string key = cache_key(storing(7), arch::find_target("sm_80"));
  EXPECT_EQ(key, cache_key(storing(7), arch::find_target("sm_80")));
  EXPECT_NE(key, cache_key(storing(8), arch::find_target("sm_80")));
  EXPECT_NE(key, cache_key(storing(7), arch::find_target("sm_89")));
}

TEST_F(Cache, AFolderThatCannotBeMadeOnlyCostsTime) {
  REQUIRE_NVRTC();
  write(folder_.path() / "file", "kept");
  const test::ScopedVariable variable("TILEWRIGHT_CACHE_DIR", folder_.path() / "file" / "cache");
  EXPECT_FALSE(compile_cached(storing(7), arch::find_target("sm_80")).binary.empty());
  EXPECT_EQ(read(folder_.path() / "file"), "kept");
}

TEST(CacheFolder, FollowsOurVariableThenXdgThenHome) {
  const test::ScopedVariable home("HOME", "/home/me");
  const test::ScopedVariable no_choice("TILEWRIGHT_CACHE_DIR", "");
  const test::ScopedVariable relative("XDG_CACHE_HOME", "relative");
  EXPECT_EQ(cache_folder(), "/home/me/.cache/tilewright");
  const test::ScopedVariable xdg("XDG_CACHE_HOME", "/xdg");
  EXPECT_EQ(cache_folder(), "/xdg/tilewright");
  const test::ScopedVariable choice("TILEWRIGHT_CACHE_DIR", "/my cache");
  EXPECT_EQ(cache_folder(), "/my cache");
}

}  // namespace
}  // namespace tilewright::compiler
