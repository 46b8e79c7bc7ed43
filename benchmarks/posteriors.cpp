// Samples one posterior for compare_posteriors.py, on one thread.
//
//   posteriors FOLDER NAME                    ends at its first draw, after 1,000 of warm-up
//   posteriors FOLDER NAME OUTPUT.csv SEED    saves four chains, and prints their times as JSON
#include "posteriors/models.hpp"

#include <cotan/io.hpp>

#include <fmt/core.h>

#include <algorithm>
#include <chrono>
#include <iostream>

namespace {

namespace ct = cotan;
namespace prob = ct::prob;
using Clock = std::chrono::steady_clock;

// Adds up the steps' own times. Each chain's first step is left out, as it finds a start and may
// compile, which Stan's times leave out too.
struct Stopwatch {
  static constexpr std::int64_t warmup = 1000;

  bool operator()(std::int64_t /*chain*/, std::int64_t step) {
    const Clock::time_point before = std::exchange(last, Clock::now());
    if (step > 1)
      (step > warmup ? sampling_s : warmup_s) +=
          std::chrono::duration<double>(last - before).count();
    return true;
  }

  Clock::time_point last;
  double warmup_s = 0, sampling_s = 0;
};

}  // namespace

int main(int argc, char** argv) try {
  const auto found =
      std::ranges::find(posteriors::all(), argc > 2 ? argv[2] : "", &posteriors::Posterior::name);
  if (found == posteriors::all().end() || (argc != 3 && argc != 5))
    throw std::runtime_error("usage: posteriors FOLDER NAME [OUTPUT.csv SEED]");
  ct::set_num_threads(1);
  const prob::Program program =
      found->program(ct::io::load_all(std::filesystem::path(argv[1]) / found->name / "data.json"));
  const prob::SamplingOptions briefly{.chains = 1, .draws = 1, .progress = false, .warn = false};
  (void)prob::sample(program, prob::Nuts{}, briefly);
  if (argc == 3) return 0;

  Stopwatch watch;
  const prob::Chains chains = prob::sample(program, prob::Nuts{},
                                           {.warmup = Stopwatch::warmup,
                                            .seed = std::stoll(argv[4]),
                                            .progress = false,
                                            .warn = false,
                                            .keep_going = std::ref(watch)});
  prob::save_stan_csv(argv[3], chains);
  fmt::print("{{\"warmup_s\": {}, \"sampling_s\": {}}}\n", watch.warmup_s, watch.sampling_s);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
