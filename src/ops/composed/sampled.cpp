// Differences, integrals and interpolation of samples.
#include "ops/composed/composed.hpp"
#include "ops/loop.hpp"

#include <cotan/cumulative.hpp>
#include <cotan/numeric.hpp>
#include <cotan/sampled.hpp>
#include <cotan/search.hpp>

namespace cotan {

using namespace detail;

namespace {

// Beyond this, unrolling Horner's rule costs more to compile than a loop does.
constexpr std::int64_t most_unrolled_terms = 64;

// An array without its last entry along an axis, and without its first.
struct Neighbours {
  Neighbours(std::string_view op, In x, std::size_t axis) : earlier(x), later(x) {
    const Dim size = shape_of(x)[axis];
    if (size == 0) return;
    require_at_least(op, "the size of its axis", size, 1);
    earlier = slice_along(x, axis, 0, size - 1);
    later = slice_along(x, axis, size == 1 ? 0 : 1, size - 1);
  }

  [[nodiscard]] Array difference() const { return later - earlier; }

  Array earlier, later;
};

// Samples along an axis, and the steps between them, in floats that are not halves.
struct Samples {
  Samples(std::string_view op, In y, const SpacingOptions& options)
      : axis(resolve_axis(op, options.axis, spec_of(y))) {
    if (options.x.has_value() && options.dx.has_value()) fail("{} takes x or dx, not both", op);
    Array both[] = {y, given_or(options.x, given_or(options.dx, 1))};
    promote(op, Domain::floats, both);
    like = both[0];
    values = widened(both[0]);
    steps = widened(both[1]);
    if (!options.x.has_value()) {
      if (steps.ndim() != 0) fail("{} needs a scalar for dx, not {}", op, spec_of(steps));
      return;
    }
    if (steps.ndim() != y.ndim()) {
      require_vector(op, "an x of another rank than the samples", steps);
      steps = along_axis(steps, axis, y.ndim());
    }
    steps =
        Neighbours(op, require_size(op, "x", steps, axis, shape_of(y)[axis]), axis).difference();
  }

  std::size_t axis;
  Array values, steps, like;
};

// Sorts the knots within one period, and repeats each end beyond the other.
void make_periodic(Array& knots, Array& values, In period) {
  const Array phases = mod(knots, period), order = argsort(phases);
  knots = take_unchecked(phases, order);
  values = take_unchecked(values, order);
  const Index first = slice(0, 1), last = slice(-1, none);
  knots = concatenate({knots(last) - period, knots, knots(first) + period});
  values = concatenate({values(last), values, values(first)});
}

}  // namespace

Array diff(Operand x, const DiffOptions& options) {
  const Composing scope(x);
  const std::size_t axis = resolve_axis("diff", options.axis, spec_of(x.array));
  require_at_least("diff", "n", options.n, 0);
  Shape slab = shape_of(x.array);
  slab[axis] = 1;
  std::vector<Array> parts;
  for (const Array& part : {options.prepend, x.array, options.append})
    if (part.has_value()) parts.push_back(part);
  promote("diff", Domain::any, parts);
  for (Array& part : parts)
    if (part.ndim() == 0) part = broadcast_to(part, slab);

  Array result = widened(concatenate(parts, options.axis));
  for (std::int64_t done = 0; done < options.n && shape_of(result)[axis] != 0; ++done) {
    const Neighbours pairs("diff", result, axis);
    result = result.dtype() == bool_ ? pairs.later != pairs.earlier : pairs.difference();
  }
  return narrowed(result, parts[0]);
}

Array trapezoid(Operand y, const SpacingOptions& options) {
  const Composing scope(y);
  const Samples samples("trapezoid", y.array, options);
  const Neighbours ends("trapezoid", samples.values, samples.axis);
  return narrowed(sum((ends.earlier + ends.later) * samples.steps, samples.axis) / 2, samples.like);
}

// Inside, each side's slope is weighted by the other side's step, which is exact for a parabola.
Array gradient(Operand y, const SpacingOptions& options) {
  const Composing scope(y);
  const Samples samples("gradient", y.array, options);
  const std::size_t axis = samples.axis;
  const Dim size = shape_of(y.array)[axis];
  require_at_least("gradient", "the size of its axis", size, 2);
  const Array slopes = Neighbours("gradient", samples.values, axis).difference() / samples.steps;
  const Neighbours sides("gradient", slopes, axis);
  Array share = 0.5;
  if (options.x.has_value()) {
    const Neighbours steps("gradient", samples.steps, axis);
    share = steps.earlier / (steps.earlier + steps.later);
  }
  const Array inside = sides.earlier * (1 - share) + sides.later * share;
  return narrowed(
      concatenate({slice_along(slopes, axis, 0, 1), inside, slice_along(slopes, axis, size - 2, 1)},
                  options.axis),
      samples.like);
}

Array interp(Operand x, Operand knots, Operand values, const InterpOptions& options) {
  const Composing scope(x, knots);
  require_vector("interp", "the knots", knots.array);
  require_vector("interp", "the values", values.array);
  require_at_least("interp", "the number of knots", knots.array.size(), 1);
  Array in[] = {x.array, knots.array,
                require_size("interp", "the values", values.array, 0, knots.array.size())};
  promote("interp", Domain::floats, in);
  Array at = widened(in[0]), xs = widened(in[1]), ys = widened(in[2]);
  if (options.period.has_value()) {
    const Array period = abs(scalar_option("interp", "period", options.period, xs));
    if (known_anywhere(period == 0)) fail("interp needs a period that is not 0");
    at = mod(at, period);
    make_periodic(xs, ys, period);
  }

  const Array after = clip(searchsorted(xs, at, {.side = Side::right}), 1, xs.size() - 1);
  const Array start = take_unchecked(xs, after - 1), width = take_unchecked(xs, after) - start;
  const Array share = where((width == 0) & ~isnan(at), 1, (at - start) / width);
  const Array inside = lerp(take_unchecked(ys, after - 1), take_unchecked(ys, after), share);
  const Array left = cast(given_or(options.left, ys(0)), ys.dtype()),
              right = cast(given_or(options.right, ys(-1)), ys.dtype());
  return narrowed(where(at < xs(0), left, where(at > xs(-1), right, inside)), in[0]);
}

Array unwrap(Operand x, const UnwrapOptions& options) {
  const Composing scope(x);
  if (!(options.period > 0)) fail("unwrap needs a positive period, not {}", options.period);
  const Array angles = widened(as_floats(x.array));
  const std::size_t axis = resolve_axis("unwrap", options.axis, spec_of(angles));
  if (shape_of(angles)[axis] == 0) return as_floats(x.array);
  require_at_least("unwrap", "the size of its axis", shape_of(angles)[axis], 1);
  const Array turns =
      diff(angles, {.axis = options.axis, .prepend = slice_along(angles, axis, 0, 1)}) /
      options.period;
  const Array jumps = sign(turns) * ceil(abs(turns) - 0.5);  // half a turn is no jump
  return narrowed(angles - options.period * cumsum(jumps, options.axis), x.array);
}

Array polyval(Operand coefficients, Operand x) {
  const Composing scope(coefficients, x);
  if (coefficients.array.ndim() == 0)
    fail("polyval needs an axis of coefficients, not {}", spec_of(coefficients.array));
  Array both[] = {coefficients.array, x.array};
  promote("polyval", Domain::counting, both);
  const Array terms = widened(both[0]), at = widened(both[1]);
  const Dim count = terms.shape(0);
  Array total = zeros(reduced_shape(shape_of(terms), {0}, false), at.dtype()) + zeros_like(at);
  if (known_at_most(count, most_unrolled_terms)) {
    for (const Array& term : unstack(terms)) total = total * at + term;
    return narrowed(total, both[0]);
  }
  const Loop loop{.form = {.length = count}, .carries = {total}, .sequences = {terms}};
  const auto body = [&](In, std::span<const Array> carries, std::span<const Array> slices) {
    return Arrays{carries[0] * at + slices[0]};
  };
  return narrowed(bind_loop(loop, body).carries[0], both[0]);
}

Array logspace(Operand start, Operand stop, Dim count, Operand base) {
  const Composing scope(start, stop);
  Array in[] = {start.array, stop.array, base.array};
  promote("logspace", Domain::floats, in);
  return cast(pow(cast(in[2], f64), linspace(in[0], in[1], count, f64)), in[0].dtype());
}

Array geomspace(Operand start, Operand stop, Dim count) {
  const Composing scope(start, stop);
  Array ends[] = {start.array, stop.array};
  promote("geomspace", Domain::floats, ends);
  const Array first = cast(ends[0], f64), last = cast(ends[1], f64), side = sign(first);
  if (known_anywhere(side * sign(last) <= 0))
    fail("geomspace needs a start and a stop of one sign, and not 0");
  const Array values = side * exp(linspace(log(side * first), log(side * last), count));
  const Array step = iota(count, i64, 0, values.ndim());
  return cast(where(step == 0, first, where(step == count - 1, last, values)), ends[0].dtype());
}

}  // namespace cotan
