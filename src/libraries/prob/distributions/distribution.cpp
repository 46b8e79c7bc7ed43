// What holds for every distribution: shapes, the edges of the support, and invalid parameters.
#include "libraries/prob/distributions/define.hpp"

namespace cotan::prob {
namespace impl {
namespace {

int event_ndim_of(const Distribution::Parameter& parameter) {
  return parameter.event_ndim.value_or(parameter.constraint.event_ndim());
}

DType float_type_with(const Definition& definition, const Array& x) {
  List arrays{x};
  for (const auto& parameter : definition.parameters) arrays.push_back(parameter.value);
  return float_type_of(arrays);
}

Array checked_point(const Distribution& distribution, const Array& x) {
  const Shape& event = distribution.event_shape();
  if (x.shape() != joined(without_last(x.shape(), static_cast<int>(event.size())), event))
    fail("the last axes of a value of {} must be {}, and this one has the shape {}",
         distribution.definition().name, cotan::to_string(event), cotan::to_string(x.shape()));
  return as_floats(x, float_type_with(distribution.definition(), x));
}

Array log_tail(const Distribution& distribution, const Array& point, bool is_upper) {
  const Definition& definition = distribution.definition();
  if (!definition.log_cdf) fail("{} has no CDF", definition.name);
  const Constraint& support = definition.support;
  Array x = checked_point(distribution, point);
  if (support.is_discrete()) x = floor(x);

  const Array inside = !is_upper                 ? definition.log_cdf(x)
                       : definition.log_survival ? definition.log_survival(x)
                                                 : log1m_exp(definition.log_cdf(x));
  const Array lower = support.lower().has_value() ? support.lower() : Array(-infinity);
  const Array upper = support.upper().has_value() ? support.upper() : Array(infinity);
  const Array is_below = support.is_discrete() ? x < lower : x <= lower;
  const Array tail = where(is_below, is_upper ? 0 : -infinity,
                           where(x >= upper, is_upper ? -infinity : 0, inside));
  return where(meets_bounds(distribution) && !isnan(x), tail, not_a_number);
}

// Doubles are in the order of these integers, and back.
Array reorder_bits(const Array& bits) {
  return where(bits < 0, bits ^ std::numeric_limits<std::int64_t>::max(), bits);
}

}  // namespace

DType float_type_of(std::span<const Array> arrays) {
  const bool is_wide = std::ranges::any_of(arrays, [](In x) { return x.dtype() == f64; });
  return is_wide ? f64 : default_float();
}

Array as_floats(const Array& x, DType dtype) {
  if (!detail::is_weak_scalar(x)) return x.dtype() == dtype ? x : x.astype(dtype);
  return is_floating(x.dtype()) ? x : 1.0 * x;
}

bool is_whole_line(const Constraint& set) {
  return set.kind() <= Constraint::Kind::closed_interval && !set.lower().has_value() &&
         !set.upper().has_value();
}

Array meets_constraint(const Distribution::Parameter& parameter) {
  Array holds = is_whole_line(parameter.constraint)
                    ? !isnan(parameter.value)
                    : parameter.constraint.contains(parameter.value);
  for (int i = parameter.constraint.event_ndim(); i < event_ndim_of(parameter); ++i)
    if (holds.ndim() > 0) holds = all(holds, -1);
  return holds;
}

Array meets_bounds(const Distribution& distribution) {
  Array valid = true;
  for (const Distribution::Parameter& parameter : distribution.definition().parameters)
    if (!is_whole_line(parameter.constraint)) valid = valid && meets_constraint(parameter);
  return valid;
}

Array over_events(Array x, const Distribution& distribution) {
  for (std::size_t i = 0; i < distribution.event_shape().size(); ++i) x = x(ellipsis, none);
  return x;
}

Shape batch_for(const Distribution& distribution, const Shape& shape) {
  if (shape.empty()) return distribution.batch_shape();
  if (!broadcasts_to(distribution.batch_shape(), shape))
    fail("the parameters of {} make a batch of shape {}, which does not broadcast to {}",
         distribution.definition().name, cotan::to_string(distribution.batch_shape()),
         cotan::to_string(shape));
  return shape;
}

Array draw_unchecked(const Distribution& distribution, const Key& key, const Shape& batch) {
  const Definition& definition = distribution.definition();
  if (!definition.draw) fail("{} has no .draw, so it cannot be sampled", definition.name);
  const DefaultDtypes dtypes(float_type_with(definition, 0.0));
  const Array drawn = definition.draw(key, batch);
  if (const Shape wanted = joined(batch, definition.event_shape); drawn.shape() != wanted)
    fail("the .draw of {} must give the shape {}, not {}", definition.name,
         cotan::to_string(wanted), cotan::to_string(drawn.shape()));
  return drawn.astype(definition.support.is_discrete() ? default_int() : default_float());
}

Array log_density_or_outside(const Distribution& distribution, const Array& x) {
  const Array density = distribution.definition().log_density(x);
  if (is_whole_line(distribution.support())) return density;
  return where(distribution.support().contains(x), density, -infinity);
}

Array draw_category(const Key& key, const Array& logits, const Shape& shape) {
  constexpr double never = -1e30;
  return random::categorical(key, where(logits > never, logits, never), {.shape = shape});
}

// Rounding costs the direct form about eps / rest, and the complement eps over its result.
Array log_beta_share(const Array& a, const Array& b, const Array& x, const Array& rest) {
  const Array other = betainc(b, a, rest);
  return where(rest < 0.5 && (1 - other > rest || x == 1), log1p(-other), log(betainc(a, b, x)));
}

Array log1m_exp(const Array& x) {
  return where(x > -std::numbers::ln2, log(-expm1(x)), log1p(-exp(x)));
}

// Bisects the doubles themselves, so 64 steps are exact on any support.
Array solve_tail(const Distribution& distribution, const Array& level, const Array& is_upper) {
  const auto excess = [&](In x) {
    return where(is_upper, level - distribution.log_survival(x), distribution.log_cdf(x) - level);
  };
  const Shape shape = broadcast_shapes(distribution.batch_shape(), level.shape());
  const auto to_bits = [&](double x) {
    return reorder_bits(bitcast_convert_type(full(shape, x, f64), i64));
  };
  const auto to_double = [](In bits) { return bitcast_convert_type(reorder_bits(bits), f64); };
  using Bracket = std::pair<Array, Array>;
  const auto halve = [&](In, const Bracket& now) {
    const Array middle = (now.first & now.second) + right_shift(now.first ^ now.second, 1);
    const Array is_reached = excess(to_double(middle)) >= 0;
    return Bracket{where(is_reached, now.first, middle), where(is_reached, middle, now.second)};
  };
  const Array x =
      to_double(fori_loop(0, 64, halve, Bracket{to_bits(-infinity), to_bits(infinity)}).second);
  if (distribution.support().is_discrete()) return where(x == 0, 0, x);  // and not -0

  const Array residual = excess(x), slope = stop_gradient(exp(distribution.log_prob(x) - level));
  const Array change = (residual - stop_gradient(residual)) / slope;
  return x - where(isfinite(change), change, 0);
}

}  // namespace impl

using namespace impl;

Distribution::Distribution(Definition definition, Location location) {
  const CallSite site(location);
  if (!definition.log_density) fail("{} needs a .log_density", definition.name);
  if (std::ssize(definition.event_shape) < definition.support.event_ndim())
    fail("{} needs an .event_shape that can hold {}", definition.name,
         to_string(definition.support));
  for (const Parameter& parameter : definition.parameters) {
    const Shape batch = without_last(parameter.value.shape(), event_ndim_of(parameter));
    for (std::size_t i = 1; i <= std::min(batch.size(), batch_shape_.size()); ++i)
      if (const Dim a = batch[batch.size() - i], b = batch_shape_[batch_shape_.size() - i];
          a != b && a != 1 && b != 1)
        fail("the {} of {} makes a batch of shape {}, which does not broadcast with {}",
             parameter.name, definition.name, cotan::to_string(batch),
             cotan::to_string(batch_shape_));
    batch_shape_ = broadcast_shapes(batch_shape_, batch);
  }
  definition_ = std::make_shared<const Definition>(std::move(definition));
}

Array Distribution::is_valid(Location location) const {
  const CallSite site(location);
  Array valid = true;
  for (const Parameter& parameter : definition_->parameters)
    valid = valid && meets_constraint(parameter);
  return valid;
}

Array Distribution::log_prob(Operand point) const {
  const CallSite site(point.location);
  const Array x = checked_point(*this, point.array);
  Array is_known = meets_bounds(*this);
  if (!is_whole_line(support())) {
    Array is_number = !isnan(x);
    for (std::size_t i = 0; i < event_shape().size(); ++i) is_number = all(is_number, -1);
    is_known = is_known && is_number;
  }
  return where(is_known, log_density_or_outside(*this, x), not_a_number);
}

Array Distribution::sample(const Key& key, const Shape& shape, Location location) const {
  const CallSite site(location);
  const Array drawn = draw_unchecked(*this, key, batch_for(*this, shape));
  const Array valid = is_valid();
  if (support().is_discrete()) {
    debug::check(valid, "a discrete distribution with an invalid parameter cannot be sampled");
    return drawn;
  }
  return where(over_events(valid, *this), drawn, not_a_number);
}

Array Distribution::cdf(Operand x) const { return exp(log_cdf(std::move(x))); }

Array Distribution::log_cdf(Operand x) const {
  const CallSite site(x.location);
  return log_tail(*this, x.array, false);
}

Array Distribution::log_survival(Operand x) const {
  const CallSite site(x.location);
  return log_tail(*this, x.array, true);
}

Array Distribution::quantile(Operand chance) const {
  const CallSite site(chance.location);
  const detail::WideOnPurpose quiet;
  const Array p = as_floats(chance.array, f64);
  // A chance that is on a step of the CDF must not miss that step by rounding.
  const bool is_wide = chance.array.dtype() == f64 || detail::is_weak_scalar(chance.array);
  const Array margin = (is_wide ? 0x1p-51 : 0x1p-22) * p + 1e-12 * minimum(p, 1 - p);
  const Array aim = support().is_discrete() ? p - margin : p;
  Array x = solve_tail(*this, where(aim > 0.5, log1p(-aim), log(aim)), aim > 0.5);
  x = where(p == 0, support().lower().has_value() ? support().lower() : Array(-infinity), x);
  x = where(p == 1, support().upper().has_value() ? support().upper() : Array(infinity), x);
  return where(is_valid() && p >= 0 && p <= 1, x, not_a_number)
      .astype(float_type_with(*definition_, chance.array));
}

}  // namespace cotan::prob
