#include "gpu_limits/report.hpp"

#include "measure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <iostream>
#include <random>

namespace gpu_limits {
namespace {

namespace ct = cotan;

// The first and the last, where tails go wrong, and some between.
std::vector<std::int64_t> sample_positions(std::int64_t size) {
  std::vector<std::int64_t> positions{0, size - 1};
  std::mt19937_64 random;
  while (std::ssize(positions) < std::min<std::int64_t>(size, 64))
    positions.push_back(static_cast<std::int64_t>(random() % size));
  return positions;
}

// Empty if a sample of the result is right.
std::string fault_in(const ct::Array& result, const Expected& expected) {
  constexpr double tolerance = 1e-4;  // of the largest in the sample
  const std::vector positions = sample_positions(result.size());
  const std::vector found = ct::take(result, ct::array(positions)).to_vector<double>();
  std::vector<double> wanted;
  double largest = 0;
  for (const std::int64_t k : positions)
    largest = std::max(largest, std::abs(wanted.emplace_back(expected(k))));
  for (std::size_t i = 0; i < positions.size(); ++i)
    if (!(std::abs(found[i] - wanted[i]) <= tolerance * largest))
      return fmt::format("element {} is {:.7g}, not {:.7g}", positions[i], found[i], wanted[i]);
  return {};
}

std::string fault_in(const Kernel& kernel) {
  const std::vector<ct::Array> results = kernel.run();
  for (std::size_t i = 0; i < results.size(); ++i)
    if (const std::string fault = fault_in(results[i], kernel.expected.at(i)); !fault.empty())
      return fmt::format("in result {}, {}", i, fault);
  return {};
}

std::string figures(std::string_view name, double work, double seconds) {
  return fmt::format("{:<32}{:>12.1f}{:>12.1f}", name, 1e6 * seconds, 1e-9 * work / seconds);
}

}  // namespace

double queued_time(const std::function<void()>& call) {
  constexpr double batch_s = 0.05;
  const auto time_per_call = [&](int calls) {
    ct::synchronize(ct::default_device());
    const Clock::time_point start = Clock::now();
    for (int i = 0; i < calls; ++i) call();
    ct::synchronize(ct::default_device());
    return seconds_since(start) / calls;
  };
  call();
  const auto calls = static_cast<int>(std::clamp(batch_s / time_per_call(1), 2.0, 1000.0));
  return std::min({time_per_call(calls), time_per_call(calls), time_per_call(calls)});
}

void Report::start(std::string_view title, std::string_view unit, double target_share) {
  target_share_ = target_share;
  std::cout << fmt::format("\n{:<32}{:>12}{:>12}{:>8}  target {:.0f}%\n", title, "µs", unit,
                           "share", 100 * target_share);
}

void Report::add_yardstick(std::string_view name, double work, double seconds) const {
  std::cout << figures(name, work, seconds) << std::endl;
}

void Report::add(const Kernel& kernel, double best_rate) {
  ++rows_;
  if (const std::string fault = fault_in(kernel); !fault.empty()) {
    ++wrong_;
    std::cout << fmt::format("{:<32}WRONG: {}", kernel.name, fault) << std::endl;
    return;
  }
  const double seconds = queued_time([&] { kernel.run(); });
  const double share = kernel.work / seconds / best_rate;
  met_ += share >= target_share_ ? 1 : 0;
  // Rounded down, so that a miss never shows the target's own figure.
  std::cout << fmt::format("{}{:>7.0f}%  {}", figures(kernel.name, kernel.work, seconds),
                           std::floor(100 * share), share >= target_share_ ? "met" : "MISSED")
            << std::endl;
}

void Report::finish() const {
  std::cout << fmt::format("\n{} of {} targets met; {} results wrong\n", met_, rows_, wrong_);
}

}  // namespace gpu_limits
