// Order statistics, weighted means, histograms, and the reductions that skip NaN.
#pragma once

#include <cotan/reduce.hpp>

namespace cotan {

/// How many elements are not zero.
Array count_nonzero(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
/// The maximum less the minimum.
Array ptp(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));

struct AverageOptions {
  detail::NamedOnly named_only = {};
  Array weights = {};  // of the rank of `x`, or a vector along its one reduced axis
  bool keepdims = false;
};
/// The weighted mean.
Array average(Operand x, const Axes& axes = none, const AverageOptions& options = {});

struct CovOptions {
  detail::NamedOnly named_only = {};
  bool rowvar = true;   // each row is a variable, and each column an observation
  int ddof = 1;         // the divisor is the count less this
  Array fweights = {};  // how often each observation occurred
  Array aweights = {};  // how much each matters
};
/// The covariance matrix of the variables in `x`, and then those in `y`. One gives a scalar.
Array cov(Operand x, const CovOptions& options = {});
Array cov(Operand x, Operand y, const CovOptions& options = {});
/// The same, scaled to Pearson's correlations.
Array corrcoef(Operand x, const CovOptions& options = {});
Array corrcoef(Operand x, Operand y, const CovOptions& options = {});

/// What a quantile is when it falls between two elements.
enum class QuantileMethod : std::uint8_t {
  linear,
  lower,
  higher,
  midpoint,
  nearest,       // the lower one in a tie
  inverted_cdf,  // the least element that has at least that share at or below it
};
struct QuantileOptions {
  detail::NamedOnly named_only = {};
  QuantileMethod method = QuantileMethod::linear;
  bool keepdims = false;
};
/// The values at the fractions `q`, whose axes come first in the result. NaN if any element is.
Array quantile(Operand x, Operand q, const Axes& axes = none, const QuantileOptions& options = {});
/// The same with `q` from 0 to 100.
Array percentile(Operand x, Operand q, const Axes& axes = none,
                 const QuantileOptions& options = {});
/// The middle element, or the mean of the middle two.
Array median(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));

/// These leave NaN out, and give it a gradient of zero. With nothing left, a sum is 0, a product 1,
/// a position -1, and the others NaN.
Array nansum(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
Array nanprod(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
Array nanmean(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
Array nanvar(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
Array nanvar(Operand x, const Axes& axes, const VarOptions& options);
Array nanstd(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
Array nanstd(Operand x, const Axes& axes, const VarOptions& options);
Array nanmax(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
Array nanmin(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
Array nanargmax(Operand x, std::optional<std::int64_t> axis = {}, KeepDims keep = KeepDims(false));
Array nanargmin(Operand x, std::optional<std::int64_t> axis = {}, KeepDims keep = KeepDims(false));
Array nanmedian(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
Array nanquantile(Operand x, Operand q, const Axes& axes = none,
                  const QuantileOptions& options = {});
Array nanpercentile(Operand x, Operand q, const Axes& axes = none,
                    const QuantileOptions& options = {});
Array nancumsum(Operand x, std::optional<std::int64_t> axis = {});
Array nancumprod(Operand x, std::optional<std::int64_t> axis = {});

struct BincountOptions {
  detail::NamedOnly named_only = {};
  Array weights = {};  // added up in place of ones
  std::int64_t minlength = 0;
  std::optional<Dim> length = {};  // needed if `x` is traced; larger values are left out
};
/// How often each of 0, 1, 2, ... occurs in a vector of integers.
Array bincount(Operand x, const BincountOptions& options = {});

struct HistogramOptions {
  detail::NamedOnly named_only = {};
  std::pair<Array, Array> range = {};  // of equal bins; by default, that of the finite elements
  Array weights = {};
  bool density = false;  // scale the counts so that their integral is 1
};
struct Histogram {
  Array counts, edges;
};
/// Counts, as floats. `bins` is a number of equal bins, or a vector of ascending edges. A bin holds
/// its left edge, and the last one its right edge too.
[[nodiscard]] Histogram histogram(Operand x, Operand bins = 10,
                                  const HistogramOptions& options = {});

}  // namespace cotan
