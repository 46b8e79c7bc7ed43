// `./dev soak` runs this for long enough to judge its memory.
#include "fuzz/checks.hpp"
#include "support/setting.hpp"

#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

namespace cotan::test::fuzz {
namespace {

double resident_mebibytes() {
  double pages = 0;
  std::ifstream("/proc/self/statm") >> pages >> pages;
  return pages * getpagesize() / (1 << 20);
}

// Some programs take a hundred times what most do, so one reading says little.
double typical_mebibytes(std::chrono::duration<double> time) {
  std::array<double, 51> readings{};
  for (double& reading : readings) {
    std::this_thread::sleep_for(time / readings.size());
    reading = resident_mebibytes();
  }
  std::ranges::sort(readings);
  return readings[readings.size() / 2];
}

TEST(Soak, EightThreadsCompileAndCallEverNewPrograms) {
  constexpr int readings = 12;
  const std::chrono::duration<double> duration(setting("COTAN_TEST_SECONDS", 2));
  const std::uint64_t first = setting("COTAN_TEST_SEED", 0);
  std::atomic<std::uint64_t> next = 0;
  const auto work = [&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      const std::uint64_t seed = first + next++;
      const Program program = generate(seed);
      Reference reference = reference_for(program);
      const std::string_view name = seed % 4 == 0 ? "named_sizes" : "avx2";
      const Check& check = *std::ranges::find(checks(), name, &Check::name);
      const std::optional<Verdict> verdict = check.make(program, reference, 4 * seed);
      EXPECT_TRUE(!verdict || verdict->agreement != Agreement::differs)
          << "seed " << seed << ": " << verdict->difference;
    }
  };
  std::vector<std::jthread> threads;
  for (int i = 0; i < 8; ++i) threads.emplace_back(work);
  std::vector<double> memory;
  for (int reading = 1; reading <= readings; ++reading) {
    memory.push_back(typical_mebibytes(duration / readings));
    fmt::print("{:6.0f} s {:8} programs {:6.0f} MiB\n", duration.count() * reading / readings,
               next.load(), memory.back());
    std::fflush(stdout);
  }
  alarm(300);  // ends a thread that hangs
  for (std::jthread& thread : threads) thread.request_stop();
  threads.clear();
  alarm(0);
  // The caches are full after some thousands of programs.
  if (next > 5000) {
    EXPECT_LT(memory.back(), 1.1 * std::ranges::max(std::span(memory).first(readings / 2)));
  }
}

}  // namespace
}  // namespace cotan::test::fuzz
