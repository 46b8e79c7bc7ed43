// Adaptive quadrature: the piece with the largest error is halved until their sum is small enough.
// Derivatives are those of the rule on the final pieces.
#include "libraries/solvers/problem.hpp"

#include <cotan/index.hpp>
#include <cotan/rearrange.hpp>
#include <cotan/vmap.hpp>

#include <fmt/core.h>

namespace cotan {
namespace solvers {
namespace {

using enum SolverStatus;

// Kronrod's rule of 21 points on [-1, 1], and Gauss's of 10 within it. Both are symmetric.
struct Node {
  double position, kronrod, gauss;
};
constexpr Node half_rule[] = {
    {0, 0.14944555400291690566, 0},
    {0.14887433898163121088, 0.14773910490133849137, 0.29552422471475287017},
    {0.29439286270146019813, 0.14277593857706008080, 0},
    {0.43339539412924719080, 0.13470921731147332593, 0.26926671930999635509},
    {0.56275713466860468334, 0.12349197626206585108, 0},
    {0.67940956829902440623, 0.10938715880229764190, 0.21908636251598204400},
    {0.78081772658641689706, 0.09312545458369760554, 0},
    {0.86506336668898451073, 0.07503967481091995277, 0.14945134915058059315},
    {0.93015749135570822600, 0.05475589657435199603, 0},
    {0.97390652851717172008, 0.03255816230796472748, 0.06667134430868813759},
    {0.99565716302580808074, 0.01169463886737187428, 0},
};

// The same on [0, 1]. The weights are columns.
struct GaussRule {
  Array positions, weights, error_weights;

  static GaussRule in(DType dtype) {
    std::vector<double> positions, weights, error_weights;
    for (const Node& node : half_rule)
      for (const double side : {-1.0, 1.0}) {
        if (side < 0 && node.position == 0) continue;
        positions.push_back((1 + side * node.position) / 2);
        weights.push_back(node.kronrod / 2);
        error_weights.push_back((node.kronrod - node.gauss) / 2);
      }
    return {array(positions).astype(dtype), array(weights, {-1, 1}).astype(dtype),
            array(error_weights, {-1, 1}).astype(dtype)};
  }
};

// The range of integration, as a coordinate from -1 to 1. Positive values lead from the lower limit
// to a point in the middle, and negative ones from the upper limit. Both limits thus lie at 0,
// where floats are dense. Distances go as its square, which makes 1 / sqrt(x) smooth, or as the
// inverse of that from an infinite limit.
struct Range {
  Array lower, upper, middle;

  Range(const Array& a, const Array& b)
      : lower(a),
        upper(b),
        middle(where(isinf(a), where(isinf(b), 0, b + sign(a)),
                     where(isinf(b), a + sign(b), a / 2 + b / 2))) {}

  /// The points at these coordinates, and how fast they move.
  [[nodiscard]] std::pair<Array, Array> at(const Array& coordinates) const {
    const Array limit = where(coordinates > 0, lower, upper), squares = square(coordinates);
    const Array is_far = isinf(limit), width = middle - limit;
    return {where(is_far, middle + sign(limit) * (1 / squares - 1), limit + width * squares),
            2 * where(is_far, -sign(limit) / (squares * coordinates), width * coordinates)};
  }
};

// A row for each point.
Array values_at(const Closure& f, const Array& points) {
  return vmap([&](const Array& x) { return f(x); })(points.reshape({-1, 1}));
}

// What the rule's weights apply to, for pieces of one width: by piece, node and element.
Array terms_of(const Closure& f, const Range& range, const GaussRule& rule, const Array& starts,
               const Array& width) {
  const auto [points, speeds] = range.at(starts(all, none) + width * rule.positions);
  const Array values = values_at(f, points);
  const Array shares = (width * speeds)(ellipsis, none);
  return where(shares == 0, 0,
               values.reshape({starts.size(), rule.positions.size(), values.shape(1)}) * shares);
}

// An entry for each piece. Those that are not in use yet hold zeros.
struct Pieces {
  Array starts, widths, integrals, errors, magnitudes;
  Array status;
};

std::pair<Pieces, Array> subdivide(const Closure& f, const Range& range, const GaussRule& rule,
                                   Dim elements, const Limits& limits) {
  const DType dtype = rule.weights.dtype();
  const auto halve_the_worst = [&](const Pieces& now, const Array& steps) {
    const Array worst = argmax(now.errors), slots = stack({worst.astype(i32), steps + 1});
    const Array start = now.starts(worst), width = now.widths(worst) / 2;
    const Array starts = stack({start, start + width});
    const Array terms = terms_of(f, range, rule, starts, width);

    Pieces next{now.starts.at(slots).set(starts),
                now.widths.at(slots).set(width),
                now.integrals.at(slots).set(sum(rule.weights * terms, 1)),
                now.errors.at(slots).set(amax(abs(sum(rule.error_weights * terms, 1)), 1)),
                now.magnitudes.at(slots).set(amax(sum(rule.weights * abs(terms), 1), 1)),
                {}};
    const Array error = sum(next.errors), rounding = 50 * epsilon_of(dtype) * sum(next.magnitudes);
    next.status = first_of(
        {{!isfinite(error + rounding), not_finite},
         {limits.allow(error, largest(sum(next.integrals, 0))) || error <= rounding, converged},
         {width <= 4 * epsilon_of(dtype) * abs(start), stalled}});
    return next;
  };
  const Array empty = zeros({limits.max_steps + 1}, dtype);
  return iterate(Pieces{empty.at(0).set(-1), empty.at(0).set(2),
                        zeros({empty.size(), elements}, dtype), empty, empty, first_of({})},
                 limits.max_steps, halve_the_worst);
}

// The integral from where a limit is to where it moves. It is zero, but its derivatives are those
// of Leibniz's rule, which needs no derivative of `f` at first order.
Array sliver(const Closure& f, const GaussRule& rule, const Array& limit, const Array& stand_in) {
  const Array moving = where(isinf(limit), stand_in, limit), fixed = stop_gradient(moving);
  return (moving - fixed) *
         sum(rule.weights * values_at(f, fixed + (moving - fixed) * rule.positions), 0);
}

}  // namespace
}  // namespace solvers

using namespace solvers;

Solved detail::quad_of_trees(TreeFunction f, const Operand& lower, const Operand& upper,
                             const SolverOptions& options) {
  const CallSite site(lower.location);
  if (lower.array.ndim() != 0 || upper.array.ndim() != 0)
    throw Error(fmt::format(
        "quad needs limits that are scalars, not arrays of shapes {} and {}. Use vmap for many",
        cotan::to_string(lower.array.shape()), cotan::to_string(upper.array.shape())));
  const Problem problem("quad", f, AnyTree::of(minimum(lower, upper)), {lower.location});
  const Limits limits = Limits::of(problem, options, 200, 0);
  const Array a = lower.array.astype(problem.dtype()), b = upper.array.astype(problem.dtype());
  const Range range(stop_gradient(a), stop_gradient(b));
  const GaussRule rule = GaussRule::in(problem.dtype());

  const std::pair<Pieces, Array> found =
      subdivide(problem.function.frozen(), range, rule, problem.result_size(), limits);
  const Pieces& pieces = found.first;
  const auto add_piece = [&](const Array& i, const Array& total) {
    const Array terms =
        terms_of(problem.function, range, rule, pieces.starts(i)(none), pieces.widths(i));
    return total + sum(rule.weights * terms, {0, 1});
  };
  const List integral = as_if_computed({sum(pieces.integrals, 0)}, [&] {
    const Array ends = sliver(problem.function, rule, b, range.middle) -
                       sliver(problem.function, rule, a, range.middle);
    return List{fori_loop(0, found.second + 1, add_piece, ends)};
  });
  return {problem.result_from(integral[0]), pieces.status, found.second};
}

}  // namespace cotan
