// How well chains have mixed, after Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021).
#pragma once

#include "libraries/prob/common.hpp"

#include <cotan/prob/chains.hpp>

namespace cotan::prob::impl {

/// The draws of one number, chain after chain.
struct Series {
  std::string name;
  std::size_t chains;
  Vector values;

  [[nodiscard]] std::size_t length() const { return values.size() / chains; }
};

/// Calls `visit` for each element of each variable, until it gives false.
void for_each_series(const Chains& chains,
                     FunctionRef<bool(const std::string& variable, Series series)> visit);

/// Enough significant digits, and at least `least`, to show a change of `step` in `x`.
inline int digits_to_show(double x, double step, int least) {
  constexpr double most = 10;
  const double needed = std::floor(std::log10(std::abs(x))) - std::floor(std::log10(step)) + 1;
  return needed > least ? static_cast<int>(std::min(needed, most)) : least;
}

/// By linear interpolation.
double quantile_of(const Vector& sorted, double p);
/// The effective sample size for the mean, from the halves of the chains.
double ess_of_mean(const Series& series);

class Summariser {
 public:
  explicit Summariser(const Chains& chains);
  [[nodiscard]] SummaryRow row(const Series& series) const;

 private:
  [[nodiscard]] Series normalised(const Series& halves) const;

  Vector scores_;  // the normal score of each rank and half rank
};

}  // namespace cotan::prob::impl
