// odeint is one loop. Each turn takes a step if the next time lies beyond the latest one, and then
// interpolates. Derivatives are those of the accepted steps, with their sizes held fixed: reverse
// mode keeps the start of each, and runs it again.
#include "libraries/solvers/ode_methods.hpp"

#include <cotan/custom.hpp>
#include <cotan/debug.hpp>
#include <cotan/index.hpp>
#include <cotan/rearrange.hpp>

#include <fmt/core.h>

namespace cotan {
namespace solvers {
namespace {

using enum SolverStatus;

// The latest step. Times are distances from the first, so they only grow.
struct Stride {
  List arrays;  // the state and its slope at the end, and then the polynomial
  Array end, size, next_size;
  Array steps, status;

  [[nodiscard]] const Array& y() const { return arrays[0]; }
  [[nodiscard]] const Array& slope() const { return arrays[1]; }

  Array at(const Array& distance) const {
    const Array back = (end - distance) / size;
    Array total = arrays.back();
    for (std::size_t i = arrays.size() - 2; i >= 2; --i) total = arrays[i] + back * total;
    return y() + back * total;
  }
};

List arrays_of(OdeStep step) {
  step.polynomial.insert(step.polynomial.begin(), {step.y, step.slope});
  return step.polynomial;
}

Array root_mean_square(const Array& x) { return sqrt(mean(square(x))); }

auto field_of(const Closure& f) {
  return [&f](const Array& y, const Array& t) { return f.apply({y, t})[0]; };
}

// A foreign call may have no derivative, and then nor has the solution.
bool has_slopes(const Closure& f, const Array& like) try {
  const auto at_zero = [&](const Array& y) { return field_of(f)(y, zeros({}, y.dtype())); };
  (void)Closure::of(like, [&](const Array& y) { return derivative_along(at_zero, y, y); });
  return true;
} catch (const Error&) {
  return false;
}

class Integrator {
 public:
  Integrator(const Problem& problem, const Array& times, const OdeOptions& options)
      : scheme_(scheme_of(options.method)),
        limits_(Limits::of(
            problem, {.rtol = options.rtol, .atol = options.atol, .max_steps = options.max_steps},
            100'000)),
        max_size_(options.max_step_size.value_or(infinity)),
        function_(problem.function),
        fixed_(function_.frozen()),
        has_slopes_(has_slopes(fixed_, problem.start)),
        origin_(times(0).astype(problem.dtype())),
        direction_(where(times(-1) < times(0), -1, 1).astype(problem.dtype())),
        distances_(direction_ * (times - times(0)).astype(problem.dtype())),
        span_(stop_gradient(distances_(-1))) {
    require_option("odeint", "max_step_size", max_size_, max_size_ > 0, "more than 0");
    if (limits_.rtol == 0 && limits_.atol == 0)
      throw Error("odeint needs .rtol or .atol to be more than 0");
    debug::check(!any(distances_(slice(1, none)) < distances_(slice(0, -1))),
                 "odeint needs times that only rise or only fall, not {}", stop_gradient(times));
  }

  Found run(const Array& initial) const {
    struct Progress {
      Stride stride;
      Array reached, rows;
    };
    const Dim count = distances_.size();
    const Progress last = while_loop(
        [&](const Progress& now) { return now.reached < count && now.stride.status == converged; },
        [&](const Progress& now) {
          const Array distance = distances_(now.reached), goal = stop_gradient(distance);
          const Stride stride = cond(
              now.stride.end < goal,
              [&] { return advance(now.stride, scheme_.is_stable ? goal : span_); },
              [&] { return now.stride; });
          // A row that is not reached yet is written again at a later turn.
          return Progress{stride, now.reached + (stride.end >= goal),
                          now.rows.at(now.reached).set(stride.at(distance))};
        },
        Progress{first_stride(initial), scalar(1, i64),
                 broadcast_to(initial, {count, initial.size()})});

    const Array unknown =
        (last.stride.y() + last.stride.slope()) * not_a_number;  // so is its slope
    return {where(arange(count, i64)(all, none) < last.reached, last.rows, unknown),
            last.stride.status, last.stride.steps};
  }

 private:
  // What one unit of error is for each element.
  Array tolerance_at(const Array& magnitude) const {
    const double least = magnitude.dtype() == f64 ? 1e-300 : 1e-36;
    return std::max(limits_.atol, least) + limits_.rtol * magnitude;
  }

  // The tangent at the start, for times that repeat the first.
  [[nodiscard]] Stride first_stride(const Array& y) const {
    const Array slope = field_of(function_)(y, origin_);
    List arrays{y, slope, -direction_ * slope};
    arrays.resize(2 + scheme_.degree, zeros_like(y));
    const Array is_finite = all_finite(y) && all_finite(slope) && all_finite(distances_);
    return {arrays,           zeros_like(span_),
            ones_like(span_), first_size(stop_gradient(y), stop_gradient(slope)),
            scalar(0, i32),   first_of({{is_finite, converged}, {true, not_finite}})};
  }

  // Hairer, Nørsett and Wanner's guess, from a small Euler step.
  Array first_size(const Array& y, const Array& slope) const {
    constexpr double cautious = 1e-6;
    const Array unit = tolerance_at(abs(y));
    const Array size = root_mean_square(y / unit), speed = root_mean_square(slope / unit);
    const Array trial =
        minimum(where(minimum(size, speed) < 1e-5, cautious, 0.01 * size / speed), span_);
    const Array h = direction_ * trial;
    const Array later = field_of(fixed_)(y + h * slope, stop_gradient(origin_) + h);
    const Array change = maximum(speed, root_mean_square((later - slope) / unit) / trial);
    const Array guess = minimum(100 * trial, pow(0.01 / change, 1.0 / scheme_.error_order));
    return where(guess > 0, guess, cautious);
  }

  // An element at rest shows no error, so explicit steps would grow until they were unstable, and a
  // derivative would blow up. This is the squared error in following a nudge to such elements.
  Array error_at_rest(const Array& is_at_rest, const Array& t, const Array& y,
                      const Array& h) const {
    const auto nothing = [&] { return zeros_like(h); };
    if (scheme_.is_stable || !has_slopes_) return nothing();
    const auto nudged = [&] {
      const auto take_step = [&](const Array& from) {
        const auto f = field_of(fixed_);
        const OdeStep step = scheme_.step(f, t, from, f(from, t), h);
        return stack({step.y, step.error});
      };
      const Array change = abs(derivative_along(take_step, y, is_at_rest.astype(y.dtype())));
      const Array errors = change(1) / (std::max(limits_.rtol, 1e-5) * maximum(change(0), 1));
      return amax(where(is_at_rest && isfinite(errors), square(errors), 0));
    };
    return cond(any(is_at_rest), nudged, nothing);
  }

  // Tries ever shorter steps, up to `stop`, until one is accurate enough.
  [[nodiscard]] Stride find_step(Stride from, const Array& stop) const {
    constexpr double safety = 0.9, most_shrinking = 0.2, most_growth = 10;
    from.arrays = without_derivatives(from.arrays);
    from.status = first_of({});
    const Array t = stop_gradient(origin_) + direction_ * from.end;
    const auto attempt = [&](const Stride& previous, const Array& rejections) {
      const Array wanted = minimum(previous.next_size, max_size_);
      const Array end = minimum(from.end + wanted, stop), size = end - from.end;
      const OdeStep step =
          scheme_.step(field_of(fixed_), t, from.y(), from.slope(), direction_ * size);
      const Array unit = tolerance_at(maximum(abs(from.y()), abs(step.y)));
      const Array error =
          maximum(mean(square(step.error / unit)),
                  error_at_rest(abs(step.y - from.y()) <= unit, t, from.y(), direction_ * size));
      const Array is_finite = all_finite(step.y + step.slope) && !isnan(error);
      const Array is_good = is_finite && error <= 1 && size > 0;

      const Array factor = clip(safety * pow(error, -0.5 / scheme_.error_order), most_shrinking,
                                where(rejections > 0, 1, most_growth));
      // A step that was cut short to land on `stop` says nothing against a longer one.
      const Array next_size =
          where(is_good, maximum(factor * size, where(end == stop, wanted, 0)),
                where(is_finite, factor, most_shrinking) * minimum(size, wanted));
      const Array is_lost = from.end + next_size <= from.end;
      return Stride{
          arrays_of(step),
          where(is_good, end, from.end),
          size,
          next_size,
          previous.steps + 1,
          first_of({{is_good, converged}, {is_lost && is_finite, stalled}, {is_lost, not_finite}})};
    };
    return iterate(from, limits_.max_steps - from.steps, attempt).first;
  }

  [[nodiscard]] Stride advance(const Stride& from, const Array& stop) const {
    Stride next = find_step(from, stop);
    const Array t = origin_ + direction_ * from.end;
    const Array h = where(next.status == converged, direction_ * next.size, 0);
    next.arrays = as_if_computed(
        next.arrays, checkpoint([&] {
          return arrays_of(scheme_.step(field_of(function_), t, from.y(), from.slope(), h));
        }));
    return next;
  }

  const OdeScheme& scheme_;
  Limits limits_;
  double max_size_;
  const Closure& function_;
  Closure fixed_;
  bool has_slopes_;
  Array origin_, direction_, distances_, span_;
};

}  // namespace
}  // namespace solvers

using namespace solvers;

Solved detail::odeint_of_trees(TreeFunction f, const AnyTree& initial, const Operand& times,
                               const OdeOptions& options) {
  const CallSite site(times.location);
  const DefaultDevice device(times.array);
  if (times.array.ndim() != 1 || times.array.size() == 0)
    throw Error(fmt::format(
        "odeint needs a vector of times that starts with the initial one, not an array of shape {}",
        cotan::to_string(times.array.shape())));
  const DType given = times.array.dtype();
  const Problem problem("odeint", f, initial,
                        {.location = times.location,
                         .takes_time = true,
                         .keeps_shapes = true,
                         .fallback = is_floating(given) ? given : default_float()});
  const Array instants =
      times.array.astype(is_floating(given) ? promote_types(given, problem.dtype()) : f64);
  const Found found = Integrator(problem, instants, options).run(problem.start);
  return {problem.state_from(found.x), found.status, found.steps};
}

}  // namespace cotan
