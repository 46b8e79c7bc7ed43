// Weighted means, quantiles, histograms, and the reductions that skip NaN.
#include "ops/composed/composed.hpp"

#include <cotan/assemble.hpp>
#include <cotan/cumulative.hpp>
#include <cotan/matrices.hpp>
#include <cotan/numeric.hpp>
#include <cotan/products.hpp>
#include <cotan/search.hpp>
#include <cotan/statistics.hpp>

#include <cmath>

namespace cotan {

using namespace detail;

namespace {

enum class Nans : std::uint8_t { spread, skipped };

Array replace_nans(In x, double value) {
  return is_floating(x.dtype()) ? where(isnan(x), value, x) : x;
}

Array count_numbers(In x, const Axes& axes, KeepDims keep) {
  return sum(cast(~isnan(x), position_dtype(x.size())), axes, keep);
}

using Reducer = Array (*)(Operand, const Axes&, KeepDims);

Array extreme_number(Reducer extreme, double worst, const Operand& x, const Axes& axes,
                     KeepDims keep) {
  const CallSite site(x.location);
  const Array found = extreme(replace_nans(x.array, worst), axes, keep);
  return is_floating(found.dtype()) ? where(all(isnan(x), axes, keep), NAN, found) : found;
}

Array position_of_extreme(Reducer extreme, const Operand& x, std::optional<std::int64_t> axis,
                          KeepDims keep) {
  const CallSite site(x.location);
  const Axes axes = axis ? Axes(*axis) : Axes(none);
  const Array wins = x == extreme(x, axes, keepdims);
  return where(any(wins, axes, keep), argmax(wins, axis, keep), -1);
}

// Quantiles.

// A row for each result, with its elements in order and NaN last.
Array sorted_rows(In x, const Ints& axes) {
  Ints order;
  for (const std::int64_t axis : first_axes(x.ndim()))
    if (!axes.contains(axis)) order.push_back(axis);
  Dim length = 1;
  for (const std::int64_t axis : axes) length *= x.shape(axis);
  order.append(axes);
  const Dim rows = reduced_shape(shape_of(x), axes, false).count();
  return sort(reshape(transpose(x, Axes(order)), {rows, length}));
}

// An f32 0.1 is not a tenth. Rounding as f32 does puts a tenth of ten on 1, and not just after it.
Array snapped(In position, In q) {
  if (spec_of(q).dtype == f64) return position;
  return where(position < 0x1p24, cast(cast(position, f32), f64), position);
}

// The fractions run down, and the rows with their counts across.
Array interpolate_rows(In rows, In counts, In q, QuantileMethod method) {
  const Array row = iota(rows.shape(0), i64), last = cast(counts, f64) - 1;
  const auto at = [&](In position) {
    return rows.at(row, cast(clip(position, 0, last), i64)).get({.mode = OutOfRange::clip});
  };
  const Array exact = cast(q, f64) * last, position = snapped(exact, q);
  switch (method) {
    case QuantileMethod::lower: return at(floor(position));
    case QuantileMethod::higher: return at(ceil(position));
    case QuantileMethod::midpoint: return lerp(at(floor(position)), at(ceil(position)), 0.5);
    case QuantileMethod::nearest: return at(ceil(position - 0.5));
    case QuantileMethod::inverted_cdf: return at(ceil(snapped(cast(q, f64) * (last + 1), q)) - 1);
    case QuantileMethod::linear: break;
  }
  const Array below = floor(exact);
  return lerp(at(below), at(below + 1), cast(exact - below, rows.dtype()));
}

// `q` runs from 0 to `whole`.
Array quantiles(std::string_view op, const Operand& x, const Operand& q, int whole,
                const Axes& axes, const QuantileOptions& options, Nans nans) {
  const Composing scope(x, q);
  const Array source = strengthen(as_floats(x.array));
  const Ints along = sorted_axes(op, axes, source);
  const Spec& given = spec_of(q.array);
  const Array wide = cast(q.array, given.weak || !is_floating(given.dtype) || whole != 1
                                       ? f64
                                       : promote_types(given.dtype, f32));
  const Array is_outside = ~((wide >= 0) & (wide <= whole));
  if (known_anywhere(is_outside)) fail("{} needs each q to be from 0 to {}", op, whole);

  Shape shape = given.shape;
  shape.append(reduced_shape(shape_of(source), along, options.keepdims));
  const Array rows = sorted_rows(widened(source), along);
  if (rows.size() == 0) return full(shape, NAN, source.dtype());
  require_at_least(op, "the number of elements", rows.shape(1), 1);

  const Shape column{q.array.size(), 1};
  const Array counts =
      nans == Nans::skipped ? count_numbers(rows, 1, KeepDims(false)) : Array(rows.shape(1));
  Array values = interpolate_rows(rows, counts, reshape(wide / whole, column), options.method);
  if (nans == Nans::spread) values = where(isnan(rows(all, -1)), NAN, values);
  return narrowed(reshape(where(reshape(is_outside, column), NAN, values), shape), source);
}

// Covariance.

// A row for each variable.
Array variables(In x, const CovOptions& options) {
  if (x.ndim() > 2) fail("cov needs a vector or a matrix, not {}", spec_of(x));
  return atleast_2d(options.rowvar ? x : transpose(x));
}

Array variables(In x, In y, const CovOptions& options) {
  return concatenate({variables(x, options), variables(y, options)});
}

Array covariances(In rows, const CovOptions& options) {
  const Array data = widened(rows);
  const auto weights_in = [&](std::string_view name, In option) -> Array {
    if (!option.has_value()) return ones({data.shape(1)}, data.dtype());
    require_vector("cov", name, option);
    return cast(require_size("cov", name, option, 0, data.shape(1)), data.dtype());
  };
  const Array importance = weights_in("aweights", options.aweights);
  const Array weights = weights_in("fweights", options.fweights) * importance, total = sum(weights);
  const Array centred = data - sum(data * weights, 1, keepdims) / total;
  const Array freedom = total - options.ddof * (sum(weights * importance) / total);
  return matmul(centred * weights, transpose(centred)) / maximum(freedom, 0);
}

Array pairwise(In variables, const CovOptions& options, bool normalises) {
  const Array rows = as_floats(variables);
  Array matrix = covariances(rows, options);
  if (normalises) {
    const Array spread = sqrt(diagonal(matrix));
    matrix = clip(matrix / spread / expand_dims(spread, 1), -1, 1);
  }
  return narrowed(rows.shape(0) == 1 ? reshape(matrix, {}) : matrix, rows);
}

// Histograms.

// Leaves out the bins that are not from 0 up to `length`.
Array add_up(In bins, In weights, Dim length) {
  const Array totals = zeros({length}, weights.dtype());
  return totals.at(where(bins < 0, length, bins)).add(weights, {.mode = OutOfRange::drop});
}

Array equal_bins(In x, In bins, const std::pair<Array, Array>& range) {
  require_integers("histogram", "a number of bins", bins);
  const std::optional<Dim> count = known_size(bins);
  if (!count) fail("histogram needs a number of bins that is not being traced");
  require_at_least("histogram", "the number of bins", *count, 1);

  // With no finite element, the range is from 0 to 1.
  const auto end = [&](In given, loops::Reduction extreme, double worst, double otherwise) {
    if (given.has_value()) return scalar_option("histogram", "range", given, x);
    const Array found = reduce(extreme, where(isfinite(x), x, worst), {0});
    return where(isfinite(found), found, otherwise);
  };
  const Array low = end(range.first, loops::Reduction::min, INFINITY, 0),
              high = end(range.second, loops::Reduction::max, -INFINITY, 1);
  if (known_anywhere(~(low <= high) | isinf(low) | isinf(high)))
    fail("histogram needs a finite range whose start is not after its end");
  const Array margin = cast(low == high, x.dtype()) / 2;
  return linspace(low - margin, high + margin, *count + 1);
}

}  // namespace

Array count_nonzero(Operand x, const Axes& axes, KeepDims keep) {
  const CallSite site(x.location);
  return sum(cast(cast(x.array, bool_), position_dtype(x.array.size())), axes, keep);
}

Array ptp(Operand x, const Axes& axes, KeepDims keep) {
  const CallSite site(x.location);
  return amax(x, axes, keep) - amin(x, axes, keep);
}

Array average(Operand x, const Axes& axes, const AverageOptions& options) {
  const Composing scope(x);
  const KeepDims keep(options.keepdims);
  if (!options.weights.has_value()) return mean(x, axes, keep);
  Array both[] = {x.array, options.weights};
  promote("average", Domain::floats, both);
  auto& [values, weights] = both;
  if (weights.ndim() != values.ndim()) {
    const Ints along = resolve_axes("average", axes, spec_of(values));
    if (weights.ndim() != 1 || along.size() != 1)
      fail("average needs weights of the rank of {}, or a vector and one axis, not {}",
           spec_of(x.array), spec_of(options.weights));
    weights = along_axis(require_size("average", "the weights", weights, 0, values.shape(along[0])),
                         along[0], values.ndim());
  }
  const Array spread = broadcast_to(widened(weights), shape_of(values));
  return narrowed(sum(widened(values) * spread, axes, keep) / sum(spread, axes, keep), values);
}

Array cov(Operand x, const CovOptions& options) {
  const Composing scope(x);
  return pairwise(variables(x.array, options), options, false);
}
Array cov(Operand x, Operand y, const CovOptions& options) {
  const Composing scope(x, y);
  return pairwise(variables(x.array, y.array, options), options, false);
}
Array corrcoef(Operand x, const CovOptions& options) {
  const Composing scope(x);
  return pairwise(variables(x.array, options), options, true);
}
Array corrcoef(Operand x, Operand y, const CovOptions& options) {
  const Composing scope(x, y);
  return pairwise(variables(x.array, y.array, options), options, true);
}

Array quantile(Operand x, Operand q, const Axes& axes, const QuantileOptions& options) {
  return quantiles("quantile", x, q, 1, axes, options, Nans::spread);
}
Array percentile(Operand x, Operand q, const Axes& axes, const QuantileOptions& options) {
  return quantiles("percentile", x, q, 100, axes, options, Nans::spread);
}
Array median(Operand x, const Axes& axes, KeepDims keep) {
  return quantiles("median", x, 0.5, 1, axes, {.keepdims = keep.keep}, Nans::spread);
}
Array nanquantile(Operand x, Operand q, const Axes& axes, const QuantileOptions& options) {
  return quantiles("nanquantile", x, q, 1, axes, options, Nans::skipped);
}
Array nanpercentile(Operand x, Operand q, const Axes& axes, const QuantileOptions& options) {
  return quantiles("nanpercentile", x, q, 100, axes, options, Nans::skipped);
}
Array nanmedian(Operand x, const Axes& axes, KeepDims keep) {
  return quantiles("nanmedian", x, 0.5, 1, axes, {.keepdims = keep.keep}, Nans::skipped);
}

Array nansum(Operand x, const Axes& axes, KeepDims keep) {
  const CallSite site(x.location);
  return sum(replace_nans(x.array, 0), axes, keep);
}
Array nanprod(Operand x, const Axes& axes, KeepDims keep) {
  const CallSite site(x.location);
  return prod(replace_nans(x.array, 1), axes, keep);
}
Array nancumsum(Operand x, std::optional<std::int64_t> axis) {
  const CallSite site(x.location);
  return cumsum(replace_nans(x.array, 0), axis);
}
Array nancumprod(Operand x, std::optional<std::int64_t> axis) {
  const CallSite site(x.location);
  return cumprod(replace_nans(x.array, 1), axis);
}

Array nanmean(Operand x, const Axes& axes, KeepDims keep) {
  const CallSite site(x.location);
  const Array values = widened(as_floats(x.array));
  return narrowed(nansum(values, axes, keep) / count_numbers(values, axes, keep), x.array);
}

Array nanvar(Operand x, const Axes& axes, const VarOptions& options) {
  const CallSite site(x.location);
  const KeepDims keep(options.keepdims);
  const Array values = widened(as_floats(x.array));
  const Array centred = where(isnan(values), 0, values - nanmean(values, axes, keepdims));
  const Array freedom = count_numbers(values, axes, keep) - options.ddof;
  return narrowed(where(freedom > 0, sum(square(centred), axes, keep) / freedom, NAN), x.array);
}
Array nanvar(Operand x, const Axes& axes, KeepDims keep) {
  return nanvar(std::move(x), axes, {.keepdims = keep.keep});
}

Array nanstd(Operand x, const Axes& axes, const VarOptions& options) {
  const CallSite site(x.location);
  return narrowed(sqrt(nanvar(widened(x.array), axes, options)), x.array);
}
Array nanstd(Operand x, const Axes& axes, KeepDims keep) {
  return nanstd(std::move(x), axes, {.keepdims = keep.keep});
}

Array nanmax(Operand x, const Axes& axes, KeepDims keep) {
  return extreme_number(amax, -INFINITY, x, axes, keep);
}
Array nanmin(Operand x, const Axes& axes, KeepDims keep) {
  return extreme_number(amin, INFINITY, x, axes, keep);
}
Array nanargmax(Operand x, std::optional<std::int64_t> axis, KeepDims keep) {
  return position_of_extreme(nanmax, x, axis, keep);
}
Array nanargmin(Operand x, std::optional<std::int64_t> axis, KeepDims keep) {
  return position_of_extreme(nanmin, x, axis, keep);
}

Array bincount(Operand x, const BincountOptions& options) {
  const Composing scope(x);
  require_vector("bincount", "the values", x.array);
  if (x.array.dtype() != bool_) require_integers("bincount", "the values", x.array);
  const Array bins = cast(x.array, i64);
  if (known_anywhere(bins < 0)) fail("bincount cannot count a negative value");
  require_at_least("bincount", "minlength", options.minlength, 0);
  const Array largest = reduce(loops::Reduction::max, bins, {0});
  const Array needed = clip(largest, options.minlength - 1, INT64_MAX - 1) + 1;
  const Dim length = result_length("bincount", "length", options.length, needed);
  if (!options.weights.has_value())
    return add_up(bins, ones({}, position_dtype(bins.size())), length);

  require_vector("bincount", "the weights", options.weights);
  const Array weights = require_size("bincount", "the weights", options.weights, 0, bins.size());
  return add_up(bins, sum(weights, {}), length);  // over no axes, it only widens
}

Histogram histogram(Operand x, Operand bins, const HistogramOptions& options) {
  const Composing scope(x, bins);
  const Array samples = ravel(widened(as_floats(x.array)));
  const Array edges = bins.array.ndim() == 0 ? equal_bins(samples, bins.array, options.range)
                                             : widened(as_floats(bins.array));
  require_vector("histogram", "the edges", edges);
  require_at_least("histogram", "the number of edges", edges.size(), 2);
  const Dim count = edges.size() - 1;
  const Array widths = slice_along(edges, 0, 1, count) - slice_along(edges, 0, 0, count);
  if (known_anywhere(widths < 0)) fail("histogram needs edges that ascend");

  const Array after = searchsorted(edges, samples, {.side = Side::right});
  const Array bin = where(samples == edges(-1), count, after) - 1;
  // Ones are added as integers, since an f32 count would stop at 2^24.
  const Array weights =
      options.weights.has_value()
          ? ravel(broadcast_to(widened(as_floats(options.weights)), x.array.shape()))
          : ones({}, position_dtype(samples.size()));
  const Array counts =
      cast(add_up(bin, weights, count), promote_types(edges.dtype(), weights.dtype()));
  return {options.density ? counts / widths / sum(counts) : counts, edges};
}

}  // namespace cotan
