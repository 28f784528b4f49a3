#include "support/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <atomic>
#include <exception>
#include <mutex>
#include <system_error>
#include <thread>
#include <vector>

namespace tilewright {

int available_processors() {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

void parallel_for(int64_t count, int workers, const std::function<void(int64_t, int)>& task) {
  std::atomic<int64_t> next = 0;
  std::atomic<int64_t> end = count;
  std::mutex mutex;
  std::exception_ptr failure;

  // Indices are handed out in order, so every one below a failure still runs.
  const auto work = [&](int worker) {
    for (int64_t index = next++; index < end; index = next++) {
      try {
        task(index, worker);
      } catch (...) {
        const std::lock_guard lock(mutex);
        if (index >= end) return;
        end = index;
        failure = std::current_exception();
      }
    }
  };

  {
    std::vector<std::jthread> threads;
    try {
      for (int worker = 1; worker < std::min<int64_t>(workers, count); ++worker) {
        threads.emplace_back(work, worker);
      }
    } catch (const std::system_error&) {
      // At the process's thread limit, those that did start share the work.
    }
    work(0);
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tilewright
