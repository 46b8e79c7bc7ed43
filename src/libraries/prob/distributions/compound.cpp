// Distributions that are made of others.
#include "libraries/prob/distributions/define.hpp"

namespace cotan::prob {
namespace {

using namespace impl;

// The chance of a value above `from`, up to `to`. Either may be absent.
Array log_chance_between(const Distribution& whole, In from, In to) {
  if (!from.has_value()) return to.has_value() ? whole.log_cdf(to) : Array(0.0);
  if (!to.has_value()) return whole.log_survival(from);
  const auto log_difference = [](In larger, In smaller) {
    return where(smaller == -infinity, larger, larger + log1m_exp(minimum(smaller - larger, 0)));
  };
  const Array below = whole.log_cdf(from);
  return where(below < -std::numbers::ln2, log_difference(whole.log_cdf(to), below),
               log_difference(whole.log_survival(from), whole.log_survival(to)));
}

Definition truncated(const Distribution& whole, const Bounds& bounds) {
  const Definition& inner = whole.definition();
  if (!inner.log_cdf) fail("{} has no CDF, so it cannot be truncated", inner.name);
  const bool is_discrete = inner.support.is_discrete();
  Definition definition{.name = "truncated " + inner.name, .parameters = inner.parameters};

  const auto bound_of = [](In x) {
    return is_floating(x.dtype()) ? x : as_floats(x, default_float());
  };
  Array lower = inner.support.lower(), upper = inner.support.upper(), from, to;
  if (bounds.lower.has_value()) {
    const Array given = bound_of(is_discrete ? ceil(bounds.lower) : bounds.lower);
    lower = lower.has_value() ? maximum(lower, given) : given;
    from = is_discrete ? given - 1 : given;
    definition.parameters.push_back({"lower", bounds.lower});
  }
  if (bounds.upper.has_value()) {
    to = bound_of(is_discrete ? floor(bounds.upper) : bounds.upper);
    upper = upper.has_value() ? minimum(upper, to) : to;
    definition.parameters.push_back({"upper", bounds.upper});
  }
  const Array log_total = log_chance_between(whole, from, to);
  definition.parameters.push_back(
      {"log chance within the bounds", log_total, greater_than(-infinity)});

  definition.support = is_discrete ? integers(lower, upper) : interval(lower, upper);
  const bool has_open_edge = inner.support.kind() == Constraint::Kind::open_interval;
  definition.log_density = [=](In x) {
    return (has_open_edge ? log_density_or_outside(whole, x) : whole.definition().log_density(x)) -
           log_total;
  };
  definition.log_cdf = [=](In x) { return log_chance_between(whole, from, x) - log_total; };
  definition.log_survival = [=](In x) { return log_chance_between(whole, x, to) - log_total; };
  definition.draw = [=](const Key& key, const Shape& shape) {
    const detail::WideOnPurpose quiet;
    const Array u = random::uniform(key, shape, {.dtype = f64, .minval = 0x1p-53});
    const Array below =
        logaddexp(from.has_value() ? whole.log_cdf(from) : Array(-infinity), log(u) + log_total);
    const Array above = logaddexp(to.has_value() ? whole.log_survival(to) : Array(-infinity),
                                  log1p(-u) + log_total);
    Array x = solve_tail(whole, minimum(below, above), above < below);
    if (lower.has_value()) x = where(x < lower, lower, x);
    return upper.has_value() ? where(x > upper, upper, x) : x;
  };
  return definition;
}

// Something of each component at `x`, along a new last axis.
using PerComponent = std::function<Array(In x)>;

struct Components {
  Definition shared;  // the parameters, the support and the event
  PerComponent log_density, log_cdf, log_survival;
  /// A draw of each, along an axis between `shape` and the event.
  decltype(Definition::draw) draw;
};

Array weigh(In weights, In logs) {
  constexpr std::int64_t most_unrolled = 8;  // more would not fit in registers
  const Array terms = log(weights) + logs;
  if (terms.shape(-1) > most_unrolled) return logsumexp(terms, -1);
  Array total = terms(ellipsis, 0);
  for (std::int64_t k = 1; k < terms.shape(-1); ++k) total = logaddexp(total, terms(ellipsis, k));
  return total;
}

Definition mixture(In weights, Dim count, const Components& components) {
  if (weights.ndim() == 0 || weights.shape(-1) != count || count == 0)
    fail(
        "Mixture has {} components, so the last axis of its weights must be as long. They have the "
        "shape {}",
        count.value(), cotan::to_string(weights.shape()));
  Definition definition = components.shared;
  definition.name = "Mixture";
  definition.parameters.push_back({"weights", weights, simplex});
  const auto weighed = [&](const PerComponent& of_each) -> Definition::Function {
    if (!of_each) return {};
    return [=](In x) { return weigh(weights, of_each(x)); };
  };
  definition.log_density = weighed(components.log_density);
  definition.log_cdf = weighed(components.log_cdf);
  definition.log_survival = weighed(components.log_survival);
  definition.draw = [=, event = definition.event_shape, of_each = components.draw](
                        const Key& key, const Shape& shape) {
    const auto [first, second] = random::split(key);
    Array chosen = draw_category(first, log(weights), shape);
    for (std::size_t i = 0; i <= event.size(); ++i) chosen = chosen(ellipsis, none);
    const auto axis = static_cast<std::int64_t>(shape.size());
    return squeeze(
        take_along_axis(of_each(second, shape), chosen, axis, {.mode = OutOfRange::clip}), axis);
  };
  return definition;
}

Definition mixture_of_batch(In weights, const Distribution& batch) {
  if (batch.batch_shape().empty())
    fail("the components of Mixture lie along the last axis of a batch, and this {} has none",
         batch.definition().name);
  const Dim count = batch.batch_shape().back();
  const Constraint& support = batch.support();
  const auto widest = [](In bound, Array (*extreme)(Operand, const Axes&, KeepDims)) {
    return bound.has_value() && bound.ndim() > 0 ? extreme(bound, -1, KeepDims(false)) : bound;
  };
  Components components;
  components.shared = {.parameters = batch.definition().parameters,
                       .support = Constraint(support.kind(), widest(support.lower(), amin),
                                             widest(support.upper(), amax)),
                       .event_shape = batch.event_shape()};
  for (Distribution::Parameter& parameter : components.shared.parameters)
    parameter.event_ndim = parameter.event_ndim.value_or(parameter.constraint.event_ndim()) + 1;

  const auto spread = [axis = -1 - std::ssize(batch.event_shape())](In x) {
    return expand_dims(x, axis);
  };
  components.log_density = [=](In x) { return log_density_or_outside(batch, spread(x)); };
  if (batch.definition().log_cdf) {
    components.log_cdf = [=](In x) { return batch.log_cdf(spread(x)); };
    components.log_survival = [=](In x) { return batch.log_survival(spread(x)); };
  }
  components.draw = [=](const Key& key, const Shape& shape) {
    return draw_unchecked(batch, key, joined(shape, {count}));
  };
  return mixture(weights, count, components);
}

Constraint either(const Constraint& a, const Constraint& b) {
  const auto widest = [](In x, In y, Array (*extreme)(Operand, Operand)) {
    return x.has_value() && y.has_value() ? extreme(x, y) : Array();
  };
  const bool are_intervals = std::max(a.kind(), b.kind()) <= Constraint::Kind::closed_interval;
  if (a.kind() != b.kind() && !are_intervals)
    fail("Mixture cannot have one component for {} and another for {}", to_string(a), to_string(b));
  return Constraint(std::max(a.kind(), b.kind()), widest(a.lower(), b.lower(), minimum),
                    widest(a.upper(), b.upper(), maximum));
}

Definition mixture_of_list(In weights, const std::vector<Distribution>& list) {
  if (list.empty()) fail("Mixture needs at least one component");
  Components components;
  Definition& shared = components.shared;
  shared = {.support = list[0].support(), .event_shape = list[0].event_shape()};
  for (const Distribution& each : list) {
    if (each.event_shape() != shared.event_shape)
      fail("Mixture cannot have events of the shapes {} and {}",
           cotan::to_string(shared.event_shape), cotan::to_string(each.event_shape()));
    shared.support = either(shared.support, each.support());
    for (const auto& parameter : each.definition().parameters)
      shared.parameters.push_back(parameter);
  }
  const auto stacked = [&](Array (*of_one)(const Distribution&, In)) {
    return [=](In x) {
      List parts;
      for (const Distribution& each : list) parts.push_back(of_one(each, x));
      return stack(broadcast_arrays(parts), -1);
    };
  };
  components.log_density = stacked(log_density_or_outside);
  if (std::ranges::all_of(
          list, [](const Distribution& each) { return bool(each.definition().log_cdf); })) {
    components.log_cdf = stacked([](const Distribution& each, In x) { return each.log_cdf(x); });
    components.log_survival =
        stacked([](const Distribution& each, In x) { return each.log_survival(x); });
  }
  components.draw = [=](const Key& key, const Shape& shape) {
    List draws;
    for (const Distribution& each : list)
      draws.push_back(draw_unchecked(each, random::fold_in(key, draws.size()), shape));
    return stack(draws, std::ssize(shape));
  };
  return mixture(weights, list.size(), components);
}

Distribution truncated_at(const Distribution& whole, const Bounds& bounds, Location location) {
  const CallSite site(location);
  return Distribution(truncated(whole, bounds));
}

}  // namespace

Truncated::Truncated(const Distribution& whole, const Bounds& bounds, Location location)
    : Distribution(truncated_at(whole, bounds, location)) {}

Mixture::Mixture(Operand weights, const Distribution& components)
    : Distribution(define([&](In p) { return mixture_of_batch(p, components); }, weights)) {}
Mixture::Mixture(Operand weights, const std::vector<Distribution>& components)
    : Distribution(define([&](In p) { return mixture_of_list(p, components); }, weights)) {}

}  // namespace cotan::prob
