#include "support/thread_pool.h"

#include <gtest/gtest.h>
#include <sched.h>

#include <atomic>
#include <thread>

namespace tilewright {
namespace {

TEST(ThreadPool, RunsEveryIndexOnceAndOneAtATimeForEachWorker) {
  std::vector<std::atomic<int>> runs(1000);
  std::vector<std::atomic<int>> busy(3);
  parallel_for(1000, 3, [&](int64_t index, int worker) {
    EXPECT_EQ(++busy.at(worker), 1);
    ++runs.at(index);
    std::this_thread::yield();
    --busy.at(worker);
  });
  for (const auto& count : runs) EXPECT_EQ(count, 1);
}

TEST(ThreadPool, RethrowsTheLowestFailureEvenIfItComesLast) {
  std::atomic<bool> later_has_failed = false;
  try {
    parallel_for(100, 2, [&](int64_t index, int /*worker*/) {
      if (index == 3) later_has_failed.wait(false);
      if (index == 7) {
        later_has_failed = true;
        later_has_failed.notify_all();
      }
      if (index == 3 || index == 7) throw std::runtime_error(std::to_string(index));
    });
    FAIL();
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "3");
  }
}

TEST(ThreadPool, CountsOnlyTheProcessorsThatTheThreadMayUse) {
  std::thread([] {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(available_processors(), 1);
  }).join();
}

TEST(ThreadPool, WorksInAForkedChild) {
  const auto sum = [] {
    std::atomic<int> total = 0;
    parallel_for(10, 2, [&](int64_t index, int /*worker*/) { total += static_cast<int>(index); });
    return total.load();
  };
  ASSERT_EQ(sum(), 45);
  EXPECT_EXIT(_exit(sum()), ::testing::ExitedWithCode(45), "");
}

}  // namespace
}  // namespace tilewright
