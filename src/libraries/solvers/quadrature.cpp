// Adaptive quadrature: the piece with the largest error is halved until their sum is small enough.
// For a derivative the halving goes on, until the integrand's derivative is resolved too.
#include "libraries/solvers/problem.hpp"

#include <cotan/index.hpp>
#include <cotan/rearrange.hpp>
#include <cotan/vmap.hpp>

#include <fmt/core.h>

#include <cmath>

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

// The first `count` are in use, and the others hold zeros.
struct Pieces {
  Array starts, widths, count;
};

// An entry for each piece.
struct Estimates {
  Pieces pieces;
  Array integrals, errors, magnitudes;
  Array status;
};

class Subdivision {
 public:
  Subdivision(Closure f, Range range, const Limits& limits)
      : f_(std::move(f)), range_(std::move(range)), limits_(limits) {}

  [[nodiscard]] Estimates of_whole_range() const {
    const Array empty = zeros({limits_.max_steps + 1}, dtype_);
    return halved(blank({empty.at(0).set(-1), empty.at(0).set(2), scalar(1, i32)}));
  }

  /// The same pieces or finer ones. They stay as they are if a finer one is not finite.
  [[nodiscard]] Pieces refined(const Pieces& coarse) const {
    const Array room = zeros({limits_.max_steps}, dtype_);
    const Pieces given{concatenate({coarse.starts, room}), concatenate({coarse.widths, room}),
                       coarse.count};
    const auto estimate_one = [&](const Array& i, const Estimates& now) {
      return estimated(now, i(none), given.starts(i)(none), given.widths(i));
    };
    const Estimates found = halved(judged(fori_loop(0, given.count, estimate_one, blank(given))));
    const Array has_failed = found.status == not_finite;
    return {where(has_failed, given.starts, found.pieces.starts),
            where(has_failed, given.widths, found.pieces.widths),
            where(has_failed, given.count, found.pieces.count)};
  }

 private:
  [[nodiscard]] Estimates blank(const Pieces& pieces) const {
    const Array empty = zeros_like(pieces.starts);
    const Dim elements = f_.graph.outputs()[0].spec().shape[0];
    return {pieces, zeros({empty.size(), elements}, dtype_), empty, empty, first_of({})};
  }

  [[nodiscard]] Estimates estimated(const Estimates& now, const Array& slots, const Array& starts,
                                    const Array& width) const {
    const Array terms = terms_of(f_, range_, rule_, starts, width);
    const Pieces& pieces = now.pieces;
    return {{pieces.starts.at(slots).set(starts), pieces.widths.at(slots).set(width), pieces.count},
            now.integrals.at(slots).set(sum(rule_.weights * terms, 1)),
            now.errors.at(slots).set(amax(abs(sum(rule_.error_weights * terms, 1)), 1)),
            now.magnitudes.at(slots).set(amax(sum(rule_.weights * abs(terms), 1), 1)),
            now.status};
  }

  [[nodiscard]] Estimates judged(Estimates now, const Array& has_stalled = false) const {
    const Array error = sum(now.errors), rounding = 50 * epsilon_of(dtype_) * sum(now.magnitudes);
    now.status = first_of(
        {{!isfinite(error + rounding), not_finite},
         {limits_.allow(error, largest(sum(now.integrals, 0))) || error <= rounding, converged},
         {has_stalled, stalled}});
    return now;
  }

  [[nodiscard]] Estimates halved(const Estimates& first) const {
    const auto halve_the_worst = [&](const Estimates& now, const Array& /*steps*/) {
      const Array worst = argmax(now.errors), slots = stack({worst.astype(i32), now.pieces.count});
      const Array start = now.pieces.starts(worst), width = now.pieces.widths(worst) / 2;
      Estimates next = estimated(now, slots, stack({start, start + width}), width);
      next.pieces.count = now.pieces.count + 1;
      return judged(next, width <= 4 * epsilon_of(dtype_) * abs(start));
    };
    return iterate(first, limits_.max_steps, halve_the_worst).first;
  }

  Closure f_;
  Range range_;
  Limits limits_;
  DType dtype_ = range_.lower.dtype();
  GaussRule rule_ = GaussRule::in(dtype_);
};

Array integral_over(const Closure& f, const Range& range, const Pieces& pieces, const Array& zero) {
  const GaussRule rule = GaussRule::in(zero.dtype());
  const auto add_piece = [&](const Array& i, const Array& total) {
    const Array terms = terms_of(f, range, rule, pieces.starts(i)(none), pieces.widths(i));
    return total + sum(rule.weights * terms, {0, 1});
  };
  return fori_loop(0, pieces.count, add_piece, zero);
}

// The derivative of `f` along one direction in which no feature of a capture is likely to cancel.
// Pieces that depended on the real tangents would make the rule nonlinear in them.
Closure typical_derivative(const Closure& f, DType dtype) {
  List direction = f.captures;
  double phase = 0;
  for (Array& x : direction) {
    if (!is_floating(x.dtype())) continue;
    // A scalar may be weak, and so must its tangent be.
    const Array share = x.ndim() == 0 ? Array(1 + std::sin(++phase) / 2)
                                      : (1 + sin(++phase + square(arange(x.size(), f32))) / 2)
                                            .reshape(x.shape())
                                            .astype(x.dtype());
    x = share * where(isfinite(x), maximum(abs(x), 1), 1);
  }
  return Closure::of(zeros({1}, dtype), [&](const Array& x) { return f.push({x}, direction)[0]; });
}

// `integral`, with its derivatives in the captures of `f`.
Array with_derivatives(const Array& integral, const Closure& f, const Range& range,
                       const Pieces& pieces, const Limits& limits) {
  const auto rule = [limits](const List& values, const Closure& integrand, const List& tangents,
                             const List& extras) {
    const Range same(extras[0], extras[1]);
    const Closure guide = typical_derivative(integrand.frozen(), values[0].dtype());
    const Pieces fine = Subdivision(guide, same, limits).refined({extras[2], extras[3], extras[4]});
    const Array zero = zeros_like(values[0]);
    return integrand.push_into(
        [&](const Closure& moving) { return List{integral_over(moving, same, fine, zero)}; },
        tangents);
  };
  return with_tangents({integral}, f, rule,
                       {range.lower, range.upper, pieces.starts, pieces.widths, pieces.count})[0];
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

  const Estimates found = Subdivision(problem.function.frozen(), range, limits).of_whole_range();
  const Array integral = sum(found.integrals, 0);
  const Array ends = as_if_computed({zeros_like(integral)}, [&] {
    return List{sliver(problem.function, rule, b, range.middle) -
                sliver(problem.function, rule, a, range.middle)};
  })[0];
  return {problem.result_from(
              with_derivatives(integral, problem.function, range, found.pieces, limits) + ends),
          found.status, found.pieces.count - 1};
}

}  // namespace cotan
