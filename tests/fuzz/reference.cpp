#include "fuzz/reference.hpp"

#include "graph/trace.hpp"

#include <cfloat>
#include <cmath>
#include <random>

namespace cotan::test::fuzz {
namespace {

constexpr int most_disturbed_runs = 24;
constexpr Real spreads_allowed = 5;

// About what one op may lose. For f32 and f64 that is a long sum.
double rounding_of(DType dtype) {
  return dtype == f64 ? 1e-13 : dtype == f32 ? 1e-6 : dtype == f16 ? 1e-3 : 8e-3;
}

std::vector<Real> elements_of(const Array& x) {
  const Array here = x.to(cpu());
  return to_host(is_floating(x.dtype()) ? here.astype(f64) : here).values;
}

// Rounding may also make neighbours equal, which noise never does. So some runs drop digits.
Array coarsened(const Array& x, double by) {
  const Array fixed = stop_gradient(x), split = fixed * (1 + by);
  const Array change = (split - (split - fixed)) - fixed;
  return where(isfinite(change) && change != 0, x + change, x);
}

// The sign of a NaN is not defined, and XLA takes subnormals for zero.
Array disturbed(const Array& x, int run, std::mt19937_64& random) {
  if (!is_floating(x.dtype())) return x;
  const bool is_half = itemsize(x.dtype()) == 2;
  // Under the default of f32, an f64 may have been made of one inside its operation.
  const DType coarsest = x.dtype() == f64 ? default_float() : x.dtype();
  const double size = rounding_of(coarsest) * (is_half ? 1 : std::exp2(run / 4));
  std::vector<double> factors(x.size());
  for (double& factor : factors)
    factor = 1 + size * (static_cast<double>(random() >> 11) * 0x1p-52 - 1);
  const Array wide = x.astype(f64), noise = array(factors, x.shape());
  Array moved =
      run % 4 == 3 ? coarsened(wide, std::exp2(std::ceil(std::log2(size)) + 55)) : wide * noise;
  if (run >= 4) {
    moved = where(isnan(moved) && noise > 1, -moved, moved);
    moved = where(abs(moved) < (x.dtype() == f64 ? DBL_MIN : FLT_MIN) && noise > 1,
                  0 * stop_gradient(moved), moved);
  }
  return moved.astype(x.dtype());
}

}  // namespace

Reference::Reference(Computation computation) : computation_(std::move(computation)) {
  const detail::OptionsScope interpreted({detail::EngineChoice::interpreter});
  const auto note = [&](Id, const Array& x) { dtypes_ |= 1U << static_cast<int>(x.dtype()); };
  results_ = computation_({.is_plain = true, .watch = note});
  for (const Array& result : results_) {
    std::vector<Range>& ranges = ranges_.emplace_back();
    for (const Real value : elements_of(result)) ranges.push_back({value, value, value});
  }
}

Extent Reference::extent() const {
  const detail::OptionsScope interpreted({detail::EngineChoice::interpreter});
  Extent extent;
  const auto note = [&](Id, const Array& x) {
    const Array known = detail::try_stored(x);
    if (!known.has_value() || !is_floating(x.dtype())) return;
    for (const double element : known.to_vector<double>()) {
      extent.is_finite &= std::isfinite(element);
      if (!std::isfinite(element)) continue;
      extent.largest = std::max(extent.largest, std::abs(element));
      extent.may_overflow |= std::abs(element) > (x.dtype() == f64 ? 1e150 : 1e18);
    }
  };
  computation_({.is_plain = true, .watch = note});
  return extent;
}

void Reference::Range::include(Real value) {
  if (std::isfinite(value) && std::isfinite(expected)) {
    low = std::min(low, value);
    high = std::max(high, value);
  } else {
    is_unstable |= value != expected && !(std::isnan(value) && std::isnan(expected));
  }
}

void Reference::add_disturbed_run() {
  const detail::OptionsScope interpreted({detail::EngineChoice::interpreter});
  const int run = disturbed_runs_++;
  std::mt19937_64 random(run);
  const Arrays results = computation_(
      {.is_plain = true, .disturb = [&](const Array& x) { return disturbed(x, run, random); }});
  for (std::size_t k = 0; k < results.size(); ++k) {
    const std::vector<Real> values = elements_of(results[k]);
    for (std::size_t i = 0; i < values.size(); ++i) ranges_[k][i].include(values[i]);
  }
}

Real Reference::spread(std::size_t result, std::size_t element) {
  while (disturbed_runs_ < 2) add_disturbed_run();
  const Range& range = ranges_[result][element];
  return range.is_unstable ? inf : range.high - range.low;
}

Verdict Reference::compare(std::size_t result, const Array& actual) const {
  const DType dtype = actual.dtype();
  const Real rounding = is_floating(dtype) ? rounding_of(dtype) : 0;
  const std::vector<Real> values = elements_of(actual);
  const std::vector<Range>& ranges = ranges_[result];
  Real typical = 0;
  for (const Range& range : ranges)
    if (std::isfinite(range.expected))
      typical += std::min<Real>(std::abs(range.expected), 1) / values.size();
  const auto jumps = [&](const Range& range) {
    return range.is_unstable ||
           range.high - range.low >
               (is_floating(dtype) ? 0.1 * (std::abs(range.expected) + typical) : 0);
  };
  // Where many elements jump, the few runs have missed the others' jumps.
  const bool is_chaotic = disturbed_runs_ == most_disturbed_runs &&
                          4 * std::ranges::count_if(ranges, jumps) > std::ssize(ranges);

  Verdict verdict;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Range& range = ranges[i];
    const Real value = values[i], error = std::abs(value - range.expected),
               width = range.high - range.low;
    const Real scale = std::abs(range.expected) + typical;
    if (value == range.expected || (std::isnan(value) && std::isnan(range.expected)) ||
        (std::isfinite(error) && error <= 2 * rounding * scale))
      continue;
    const bool is_excused = is_chaotic || jumps(range);
    if (!is_excused && !(error <= spreads_allowed * width))
      return {
          Agreement::differs,
          fmt::format(
              "element {} of result {}, of {}{}, is {} and not {}, which rounding moves by {:.2g}",
              i, result, to_string(dtype), to_string(actual.shape()), static_cast<double>(value),
              static_cast<double>(range.expected), static_cast<double>(width)),
          !std::isfinite(error)};
    const bool is_small = error <= 1e3 * rounding * (1 + scale) && std::isfinite(error);
    verdict.agreement = std::max(
        verdict.agreement, is_excused && !is_small ? Agreement::unstable : Agreement::rounding);
  }
  return verdict;
}

Verdict Reference::judge(const Arrays& actual) {
  Verdict worst;
  for (std::size_t k = 0; k < results_.size(); ++k) {
    if (actual.at(k).dtype() != results_[k].dtype() || actual[k].shape() != results_[k].shape())
      return {Agreement::differs,
              fmt::format("result {} is {}{} and not {}{}", k, to_string(actual[k].dtype()),
                          to_string(actual[k].shape()), to_string(results_[k].dtype()),
                          to_string(results_[k].shape()))};
    Verdict verdict = compare(k, actual[k]);
    while (verdict.agreement == Agreement::differs && disturbed_runs_ < most_disturbed_runs) {
      add_disturbed_run();
      verdict = compare(k, actual[k]);
    }
    if (verdict.agreement > worst.agreement) worst = verdict;
  }
  return worst;
}

}  // namespace cotan::test::fuzz
