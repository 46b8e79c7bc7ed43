// Times a call in the way that peers/workloads.py times the peers.
#pragma once

#include <cotan/cotan.hpp>

#include <chrono>
#include <functional>
#include <vector>

struct Measurement {
  double first_call_s = 0;  // includes tracing and compiling
  double best_s = 0;
  double check = 0;  // the sum of all output elements
  double norm = 0;   // and their Euclidean norm
};

using Clock = std::chrono::steady_clock;

inline double seconds_since(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// How long `best_time` goes on.
inline double measuring_s = 1.5;

// The best time per call, where `repeat(n)` makes n calls.
double best_time(const std::function<void(long)>& repeat);

// Sets `check` and `norm`.
void summarise(const std::vector<cotan::Array>& outputs, Measurement& measurement);

// When false, `measure` makes the first call alone, for its results.
inline bool measures_steady_state = true;

// Every call starts from the same arguments, so none is moved in. On a GPU, each is waited for.
template <class F, class... Args>
Measurement measure(F f, const Args&... args) {
  const cotan::Device device = cotan::default_device();
  const auto wait = [&, is_gpu = device != cotan::cpu()] {
    if (is_gpu) cotan::synchronize(device);
  };

  Measurement measurement;
  wait();
  const Clock::time_point start = Clock::now();
  const auto outputs = f(args...);
  wait();
  measurement.first_call_s = seconds_since(start);

  summarise(cotan::tree_leaves(outputs), measurement);
  if (!measures_steady_state) return measurement;
  measurement.best_s = best_time([&](long calls) {
    for (long i = 0; i < calls; ++i) {
      (void)f(args...);
      wait();
    }
  });
  return measurement;
}
