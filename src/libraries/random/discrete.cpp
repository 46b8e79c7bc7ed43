// Draws of whole numbers and of positions.
#include "libraries/random/draws.hpp"

#include <cotan/create.hpp>
#include <cotan/cumulative.hpp>
#include <cotan/detail/draws.hpp>
#include <cotan/device.hpp>
#include <cotan/index.hpp>
#include <cotan/rearrange.hpp>
#include <cotan/samplers.hpp>

#include <algorithm>
#include <bit>
#include <cmath>

namespace cotan::random {
namespace {

using detail::CallSite;
using detail::Requirement;

DType integer_dtype(const std::string& op, std::optional<DType> dtype) {
  if (dtype && !is_integer(*dtype))
    throw Error(op + " gives integers, not " + std::string(to_string(*dtype)));
  return dtype.value_or(default_int());
}

int width_of(DType dtype) { return 8 * static_cast<int>(itemsize(dtype)); }
// The bits that a value at or above 0 may use.
int digits_of(DType integer) { return width_of(integer) - (is_signed_integer(integer) ? 1 : 0); }

std::int64_t axis_of(const std::string& op, std::int64_t axis, const Array& x) {
  if (axis < -x.ndim() || axis >= x.ndim())
    throw Error(op + " cannot use axis " + std::to_string(axis) + " of " + describe(x));
  return axis < 0 ? axis + x.ndim() : axis;
}

// The upper word of the product of two unsigned words.
Array multiply_high(const Array& a, const Array& b) {
  const int half = width_of(a.dtype()) / 2;
  const std::int64_t mask = (std::int64_t{1} << half) - 1;
  const Array a_high = right_shift(a, half), b_high = right_shift(b, half);
  const Array first = a_high * (b & mask) + right_shift((a & mask) * (b & mask), half);
  const Array second = (a & mask) * b_high + (first & mask);
  return a_high * b_high + right_shift(first, half) + right_shift(second, half);
}

// Uniform below `span`, where 0 stands for every word. JAX's remainder makes some values likelier
// by a share of up to span / 2^width, so the widest spans scale a fraction of two words instead.
Array words_below(const Key& key, const Shape& shape, const Array& span) {
  const DType word = span.dtype();
  const int width = width_of(word);
  const auto [for_high, for_low] = split<2>(key);
  const Array high = bits(for_high, shape, word), low = bits(for_low, shape, word);
  const Array root = (std::int64_t{1} << width / 2) % span;
  const Array remainder = (high % span * (root * root % span) + low % span) % span;

  const Array middle = high * span, has_carry = middle + multiply_high(low, span) < middle;
  const Array scaled = multiply_high(high, span) + has_carry.astype(word);
  return where(span == 0, low, where(span > (std::int64_t{1} << (width - 8)), scaled, remainder));
}

// For each level, the first position at which the rising `totals` reach it.
Array first_reaching(const Array& totals, const Array& levels) {
  const Dim count = totals.size();
  const int steps = count.is_constant() ? 64 - std::countl_zero<std::uint64_t>(count.value())
                                        : std::min(digits_of(default_int()), 40);
  const IndexOptions clipped{.mode = OutOfRange::clip};
  Array below = zeros(levels.shape(), default_int());
  for (int step = steps; step-- > 0;) {
    const Array further = below + (std::int64_t{1} << step);
    below = where(totals.at(further - 1).get(clipped) < levels, further, below);
  }
  return below;
}

Array weighted_positions(const Key& key, const Shape& shape, const Array& p, bool replace) {
  const DType dtype = working_dtype(p.dtype());
  const Array weights = stop_gradient(p.astype(dtype));
  const Array are_valid = all(weights >= 0) && isfinite(sum(weights)) &&
                          sum(weights > 0) >= (replace ? Dim(1) : shape.count());
  if (!replace) {
    const Array order = argsort(-(gumbel(key, p.shape(), dtype) + log(weights)));
    return detail::required(Requirement::weights, are_valid,
                            order(slice(0, shape.count())).reshape(shape));
  }
  const Array totals = cumsum(weights), levels = totals(-1) * (1 - uniform(key, shape, dtype));
  return detail::required(Requirement::weights, are_valid, first_reaching(totals, levels));
}

Array chosen_positions(const Key& key, Dim count, const Shape& shape,
                       const ChoiceOptions& options) {
  const Dim draws = shape.count();
  if (options.p.has_value() && (options.p.ndim() != 1 || known_to_differ(options.p.size(), count)))
    throw Error("choice needs one weight for each of " + to_string(count) + " entries, not " +
                describe(options.p));
  if (draws == 0) return zeros(shape, default_int());
  if (count == 0) throw Error("choice cannot draw from no entries");
  if (!options.replace && (count - draws).is_constant() && draws > count)
    throw Error("choice cannot draw " + to_string(draws) + " of " + to_string(count) +
                " entries without replacement");
  if (options.p.has_value())
    return weighted_positions(key, shape, broadcast_to(options.p, {count}), options.replace);
  if (options.replace) return randint(key, shape, 0, count);
  return permutation(key, arange(count))(slice(0, draws)).reshape(shape);
}

}  // namespace

Array bernoulli(const Key& key, Operand p, const Shape& shape) {
  const CallSite site(p.location);
  const DType dtype = working_dtype(p.array.dtype());
  return uniform(beside(key, {p.array}), shape_of_draws("bernoulli", shape, p.array.shape()),
                 dtype) < p.array.astype(dtype);
}

Array randint(const Key& key, const Shape& shape, Operand minval, Operand maxval,
              std::optional<DType> dtype) {
  const CallSite site(minval.location);
  const DType result = integer_dtype("randint", dtype);
  Array low = minval.array, high = maxval.array;
  if (!is_integer(low.dtype()) || !is_integer(high.dtype()))
    throw Error("randint needs integer bounds, not " + describe(low) + " and " + describe(high));
  const Shape whole = shape_of_draws("randint", shape, broadcast_shapes(low.shape(), high.shape()));

  // The range shrinks to what the dtype holds.
  const bool is_wide = itemsize(result) == 8;
  if (result == u64) {
    low = maximum(low, 0).astype(u64);
    high = maximum(high, 0).astype(u64);
  } else {
    low = low.astype(i64);
    high = high.astype(i64);
  }
  if (!is_wide) {
    const std::int64_t end = std::int64_t{1} << digits_of(result);
    const std::int64_t start = is_signed_integer(result) ? -end : 0;
    low = clip(low, start, end - 1);
    high = clip(high, start, end);
  }
  const Array span = where(high > low, high - low, 1).astype(is_wide ? u64 : u32);
  return low.astype(result) + words_below(beside(key, {low, high}), whole, span).astype(result);
}

Array poisson(const Key& key, Operand rate, const Shape& shape, std::optional<DType> dtype) {
  const CallSite site(rate.location);
  const DType result = integer_dtype("poisson", dtype);
  const Shape whole = shape_of_draws("poisson", shape, rate.array.shape());
  const Array counts =
      detail::draw_poisson(bits(beside(key, {rate.array}), whole, u64), rate.array);
  return detail::required(Requirement::rate, counts < std::ldexp(1.0, digits_of(result)),
                          counts.astype(result));
}

Array binomial(const Key& key, Operand n, Operand p, const Shape& shape,
               std::optional<DType> dtype) {
  const CallSite site(n.location);
  const DType result = float_dtype("binomial", dtype);
  const Shape whole =
      shape_of_draws("binomial", shape, broadcast_shapes(n.array.shape(), p.array.shape()));
  const Array seeds = bits(beside(key, {n.array, p.array}), whole, u64);
  return detail::noting_default(detail::draw_binomial(seeds, n.array, p.array).astype(result),
                                dtype);
}

// The largest of the logits, each plus a Gumbel draw.
Array categorical(const Key& key, Operand logits, const CategoricalOptions& options) {
  const CallSite site(logits.location);
  const std::int64_t axis = axis_of("categorical", options.axis, logits.array);
  const std::int64_t from_end = axis - logits.array.ndim();
  const Dim count = logits.array.shape(axis);
  if (count == 0) throw Error("categorical has no categories in " + describe(logits.array));

  const DType dtype = working_dtype(logits.array.dtype());
  const Array scores = stop_gradient(logits.array.astype(dtype)), best = amax(scores, axis);
  Shape shape = shape_of_draws("categorical", options.shape, best.shape());
  shape.insert(shape.size() + 1 + from_end, count);
  return detail::required(Requirement::logits, best > -std::numeric_limits<double>::infinity(),
                          argmax(gumbel(beside(key, {scores}), shape, dtype) + scores, from_end));
}

Array choice(const Key& key, Operand x, const Shape& shape, const ChoiceOptions& options) {
  const CallSite site(x.location);
  const Key placed = beside(key, {x.array, options.p.has_value() ? options.p : x.array});
  const DefaultDevice device(placed.words);
  if (x.array.ndim() > 0) {
    const std::int64_t axis = axis_of("choice", options.axis, x.array);
    return take(x.array, chosen_positions(placed, x.array.shape(axis), shape, options), axis);
  }
  if (!is_integer(x.array.dtype()))
    throw Error("choice needs an integer count or an array of entries, not " + describe(x.array));
  const auto count = x.array.item<std::int64_t>();
  if (count < 0 || (default_int() == i32 && count > INT32_MAX))
    throw Error("choice needs a count from 0 to the largest " +
                std::string(to_string(default_int())) + ", not " + std::to_string(count));
  return chosen_positions(placed, count, shape, options);
}

}  // namespace cotan::random
