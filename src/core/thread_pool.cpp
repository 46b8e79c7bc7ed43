// Each thread starts on its own share of the tasks, so that it meets the data it touched in the
// last kernel, and then steals from the far end of the others' shares. The caller waits for tasks,
// never for threads: a worker that the system has not scheduled delays nobody.
#include "core/thread_pool.hpp"

#include "core/error.hpp"
#include "core/machine.hpp"

#include <cotan/threads.hpp>

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <thread>

namespace cotan {
namespace detail {
namespace {

constexpr int max_threads = 1024;
constinit thread_local int thread_limit = max_threads;
// Long enough to span the gap between two kernels or two steps; waking a sleeper takes tens of µs.
constexpr std::chrono::microseconds spin_time{300};

void pause() {
#ifdef __x86_64__
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

// Spins until `done`, or gives up after `spin_time`.
template <class Done>
bool spin_until(Done done) {
  if (done()) return true;
  const auto deadline = std::chrono::steady_clock::now() + spin_time;
  do {
    for (int i = 0; i < 256; ++i) {
      if (done()) return true;
      pause();
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

// A range of tasks, of which half of what is left is claimed at a time, from either end.
class alignas(64) Share {
 public:
  struct Run {
    std::int64_t begin, end;
  };

  void assign(std::uint64_t begin, std::uint64_t end) { range_.store(begin << 32 | end); }

  std::optional<Run> claim(bool from_front) {
    for (std::uint64_t range = range_.load();;) {
      const auto begin = static_cast<std::int64_t>(range >> 32);
      const auto end = static_cast<std::int64_t>(range & 0xffffffffU);
      if (begin == end) return {};
      const std::int64_t length = (end - begin + 1) / 2;
      if (range_.compare_exchange_weak(range, from_front ? range + (length << 32) : range - length))
        return from_front ? Run{begin, begin + length} : Run{end - length, end};
    }
  }

 private:
  std::atomic<std::uint64_t> range_ = 0;
};

class Pool {
 public:
  bool try_run(std::int64_t count, int threads, const TaskRun& task) {
    if (busy_.exchange(true, std::memory_order_acquire)) return false;
    threads = start_workers(threads);
    task_ = &task;
    unfinished_ = count;
    threads_ = threads;
    for (int i = 0; i < threads; ++i)
      shares_[i].assign(count * i / threads, count * (i + 1) / threads);
    ++round_;
    wake(work_ready_, sleeping_workers_);
    work(0);
    wait(work_done_, sleeping_callers_, [&] { return unfinished_ == 0; });
    busy_.store(false, std::memory_order_release);
    return true;
  }

 private:
  // Returns how many threads there are to use, which is fewer if the system refuses one.
  int start_workers(int threads) {
    try {
      for (; started_ < threads; ++started_) std::thread(&Pool::serve, this, started_).detach();
    } catch (const std::exception&) {
      return started_;
    }
    return threads;
  }

  [[noreturn]] void serve(int self) {
    for (std::uint64_t seen = 0;;) {
      wait(work_ready_, sleeping_workers_, [&] { return round_ != seen && self < threads_; });
      seen = round_;
      work(self);
    }
  }

  void work(int self) {
    std::int64_t finished = 0;
    const int threads = threads_;
    for (int i = 0; i < threads; ++i)
      // A claimed task keeps its round open, so `task_` is the right one even for a late worker.
      while (const std::optional<Share::Run> run = shares_[(self + i) % threads].claim(i == 0)) {
        (*task_)(run->begin, run->end);
        finished += run->end - run->begin;
      }
    if (finished > 0 && (unfinished_ -= finished) == 0) wake(work_done_, sleeping_callers_);
  }

  template <class Done>
  void wait(std::condition_variable& event, std::atomic<int>& sleepers, Done done) {
    if (spin_until(done)) return;
    std::unique_lock lock(mutex_);
    ++sleepers;
    event.wait(lock, done);
    --sleepers;
  }

  void wake(std::condition_variable& event, const std::atomic<int>& sleepers) {
    if (sleepers == 0) return;
    {
      const std::lock_guard settled(mutex_);
    }  // a sleeper that was counted is now really waiting
    event.notify_all();
  }

  Share shares_[max_threads];
  alignas(64) std::atomic<std::uint64_t> round_ = 0;
  std::atomic<int> threads_ = 0;
  const TaskRun* task_ = nullptr;
  alignas(64) std::atomic<std::int64_t> unfinished_ = 0;
  alignas(64) std::atomic<bool> busy_ = false;
  int started_ = 1;  // the caller is thread 0
  std::atomic<int> sleeping_workers_ = 0, sleeping_callers_ = 0;
  std::mutex mutex_;
  std::condition_variable work_ready_, work_done_;
};

// Never destroyed, as its workers never stop. A forked child has none of them, and starts afresh.
Pool& pool() {
  alignas(Pool) static std::byte storage[sizeof(Pool)];  // as generated code cannot fail to have it
  static Pool* const instance = [] {
    pthread_atfork(nullptr, nullptr, [] { new (&pool()) Pool; });
    return new (storage) Pool;
  }();
  return *instance;
}

int checked_count(int count) {
  if (count < 1 || count > max_threads)
    fail("the number of threads must be from 1 to {}, not {}", max_threads, count);
  return count;
}

std::atomic<int>& thread_count() {
  static std::atomic<int> count = [] {
    const char* setting = std::getenv("COTAN_THREADS");
    const std::string_view text = setting != nullptr ? setting : "";
    if (text.empty()) return std::min(usable_cpus(), max_threads);
    int number = 0;
    if (std::from_chars(text.begin(), text.end(), number).ptr != text.end())
      fail("COTAN_THREADS is \"{}\"; it must be a number", text);
    return checked_count(number);
  }();
  return count;
}

}  // namespace

int ThreadLimit::exchange(int most) { return std::exchange(thread_limit, most); }
int usable_threads() { return std::min(num_threads(), thread_limit); }

void parallel_for(std::int64_t count, TaskRun run) {
  const auto threads = static_cast<int>(std::min<std::int64_t>(usable_threads(), count));
  if (threads > 1 && count <= INT32_MAX && pool().try_run(count, threads, run)) return;
  if (count > 0) run(0, count);
}

}  // namespace detail

int num_threads() { return detail::thread_count().load(std::memory_order_relaxed); }

void set_num_threads(int count, Location location) {
  const detail::CallSite site(location);
  detail::thread_count() = detail::checked_count(count);
}

}  // namespace cotan
