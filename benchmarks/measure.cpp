#include "measure.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

double best_time(const std::function<void(long)>& repeat) {
  constexpr double batch_s = 0.005;
  const auto time = [&](long calls) {
    const Clock::time_point start = Clock::now();
    repeat(calls);
    return seconds_since(start);
  };

  const double one_call = std::max(std::min(time(1), time(1)), 1e-8);  // a coarse clock may say 0
  const long batch = std::max(1L, static_cast<long>(batch_s / one_call));
  double best = std::numeric_limits<double>::infinity(), total = 0;
  for (int batches = 0; batches < 3 || total < measuring_s; ++batches) {
    const double seconds = time(batch);
    best = std::min(best, seconds);
    total += seconds;
  }
  return best / static_cast<double>(batch);
}

void summarise(const std::vector<cotan::Array>& outputs, Measurement& measurement) {
  double sum = 0, squares = 0;
  for (const cotan::Array& output : outputs) {
    for (const double value : output.to_vector<double>()) {
      sum += value;
      squares += value * value;
    }
  }
  if (!std::isfinite(squares)) throw cotan::Error("the workload's result is not finite");
  measurement.check = sum;
  measurement.norm = std::sqrt(squares);
}
