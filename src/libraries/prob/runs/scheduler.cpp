#include "libraries/prob/runs/scheduler.hpp"

#include <sys/ioctl.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <thread>

namespace cotan::prob::impl {
namespace {

using Clock = std::chrono::steady_clock;
using namespace std::chrono_literals;

// While any of these lives, SIGINT only raises a flag. A second one does what it did before.
class InterruptCatcher {
 public:
  InterruptCatcher() {
    const std::lock_guard lock(mutex_);
    if (users_++ > 0) return;
    is_raised_ = false;
    struct sigaction action{};
    action.sa_handler = [](int) {
      is_raised_ = true;
      sigaction(SIGINT, &outer_, nullptr);
    };
    action.sa_flags = SA_RESTART;
    sigaction(SIGINT, &action, &outer_);
  }
  InterruptCatcher(const InterruptCatcher&) = delete;
  InterruptCatcher& operator=(const InterruptCatcher&) = delete;
  ~InterruptCatcher() {
    const std::lock_guard lock(mutex_);
    if (--users_ == 0) sigaction(SIGINT, &outer_, nullptr);
  }

  [[nodiscard]] static bool is_raised() { return is_raised_; }

 private:
  static inline std::mutex mutex_;
  static inline int users_ = 0;
  static inline struct sigaction outer_{};
  static inline std::atomic<bool> is_raised_ = false;
};

// A line for each chain on standard error, erased at the end.
class ChainBars {
 public:
  ChainBars(std::size_t chains, bool is_wanted)
      : lines_(is_wanted && isatty(STDERR_FILENO) != 0 ? std::min(chains, most_lines) : 0) {}
  ChainBars(const ChainBars&) = delete;
  ChainBars& operator=(const ChainBars&) = delete;
  ~ChainBars() { replace({}); }

  void update(std::size_t chain, const Run& run) {
    if (chain >= lines_.size()) return;
    const std::string filled(static_cast<std::size_t>(run.share_done() * bar_width), '#');
    lines_[chain] =
        fmt::format("chain {:<2} [{:<{}}] {}", chain + 1, filled, bar_width, run.note());
    if (Clock::now() < next_) return;
    next_ = Clock::now() + 100ms;
    replace(lines_);
  }

 private:
  static constexpr std::size_t most_lines = 16, bar_width = 24;

  void replace(const std::vector<std::string>& lines) {
    std::string text = shown_ > 0 ? fmt::format("\x1b[{}A\r\x1b[J", shown_) : "";
    winsize size{};  // a line that wrapped could not be drawn over
    const std::size_t width =
        ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1U : 79;
    for (const std::string& line : lines) text += line.substr(0, width) + '\n';
    shown_ = lines.size();
    if (!text.empty()) [[maybe_unused]]
      const auto written = write(STDERR_FILENO, text.data(), text.size());
  }

  std::vector<std::string> lines_;
  std::size_t shown_ = 0;
  Clock::time_point next_ = Clock::now() + 100ms;
};

class Scheduler {
 public:
  Scheduler(std::span<const std::unique_ptr<Run>> runs, int threads, const SamplingOptions& options)
      : runs_(runs),
        threads_(threads),
        options_(options),
        chains_(runs.size()),
        bars_(runs.size(), options.progress) {
    if (options.stop_on_interrupt) catcher_.emplace();
  }

  void work() {
    const ModelDefaults defaults;
    std::unique_lock lock(mutex_);
    while (!is_stopped_) {
      const auto next = std::ranges::min_element(chains_, {}, [](const Chain& chain) {
        return std::pair{!chain.is_waiting, chain.steps};
      });
      if (!next->is_waiting) return;
      next->is_waiting = false;
      const auto number = static_cast<std::size_t>(next - chains_.begin());
      std::int64_t steps = next->steps;
      lock.unlock();
      bool has_more = false;
      try {
        has_more = take_turn(number, steps);
      } catch (...) {
        next->error = std::current_exception();
        is_stopped_ = true;
      }
      lock.lock();
      next->steps = steps;
      next->is_waiting = has_more;
      bars_.update(number, *runs_[number]);
    }
  }

  void rethrow() const {
    for (const Chain& chain : chains_)
      if (chain.error) std::rethrow_exception(chain.error);
  }

 private:
  struct Chain {
    std::int64_t steps = 0;
    bool is_waiting = true;
    std::exception_ptr error;
  };

  bool take_turn(std::size_t number, std::int64_t& steps) {
    constexpr int longest_turn = 200;
    // One thread takes its turns without the clock, so that they are the same on every run.
    const int most = threads_ > 1
                         ? longest_turn
                         : 1 + static_cast<int>(std::min<std::int64_t>(steps, longest_turn) / 8);
    const auto end = threads_ > 1 ? Clock::now() + 50ms : Clock::time_point::max();
    for (int taken = 0; taken < most && !is_stopped_ && Clock::now() < end; ++taken) {
      const bool has_more = runs_[number]->advance();
      ++steps;
      if (catcher_ && InterruptCatcher::is_raised()) is_stopped_ = true;
      if (options_.keep_going) {
        const std::lock_guard lock(mutex_);
        if (!is_stopped_ &&
            !options_.keep_going(options_.first_chain + static_cast<std::int64_t>(number), steps))
          is_stopped_ = true;
      }
      if (!has_more) return false;
    }
    return true;
  }

  std::span<const std::unique_ptr<Run>> runs_;
  int threads_;
  const SamplingOptions& options_;
  std::mutex mutex_;
  std::vector<Chain> chains_;
  std::atomic<bool> is_stopped_ = false;
  ChainBars bars_;
  std::optional<InterruptCatcher> catcher_;
};

}  // namespace

void run_side_by_side(std::span<const std::unique_ptr<Run>> runs, int threads,
                      const SamplingOptions& options) {
  Scheduler scheduler(runs, threads, options);
  {
    std::vector<std::jthread> helpers;
    try {
      for (int i = 1; i < threads; ++i) helpers.emplace_back([&] { scheduler.work(); });
    } catch (const std::system_error&) {  // fewer threads give the same draws
    }
    scheduler.work();
  }
  scheduler.rethrow();
}

}  // namespace cotan::prob::impl
