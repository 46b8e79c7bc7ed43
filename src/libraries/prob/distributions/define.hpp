// What the definitions of distributions, and the models that use them, share.
#pragma once

#include "libraries/prob/common.hpp"

#include <cotan/detail/precision.hpp>
#include <cotan/prob/distributions.hpp>

namespace cotan::prob::impl {

using Definition = Distribution::Definition;
using In = const Array&;

inline constexpr double log_root_two_pi = 0.918938533204672741780;

/// The float type of arithmetic on these, which is at least the default.
DType float_type_of(std::span<const Array> arrays);
/// Floats, in which a C++ number stays weak.
Array as_floats(const Array& x, DType dtype);

/// The distribution that `make` defines for these parameters, as floats.
template <class Make, class... Rest>
Distribution define(const Make& make, const Operand& first, const Rest&... rest) {
  const CallSite site(first.location);
  const DType dtype = float_type_of(List{first.array, rest.array...});
  return Distribution(make(as_floats(first.array, dtype), as_floats(rest.array, dtype)...));
}

/// Whether every number is inside, so that nothing need be checked.
bool is_whole_line(const Constraint& set);
/// Bools that broadcast to the batch.
Array meets_constraint(const Distribution::Parameter& parameter);
/// As `is_valid`, but with no search for NaN, which the log density passes on by itself.
Array meets_bounds(const Distribution& distribution);
/// Something of each event, with an axis of one for each of the event's.
Array over_events(Array x, const Distribution& distribution);
/// The shape of the batch that `sample` draws when it is asked for `shape`.
Shape batch_for(const Distribution& distribution, const Shape& shape);
/// As `sample`, but an invalid parameter gives any value, and `batch` is from `batch_for`.
Array draw_unchecked(const Distribution& distribution, const Key& key, const Shape& batch);
/// The log density, but -inf outside the support. Parameters are not checked.
Array log_density_or_outside(const Distribution& distribution, const Array& x);

/// A position along the last axis. Invalid logits must not raise, as a sampler only rejects them.
Array draw_category(const Key& key, const Array& logits, const Shape& shape);

/// The logarithm of `betainc(a, b, x)`. `rest` is `1 - x`, with the digits that `x` may have lost.
Array log_beta_share(const Array& a, const Array& b, const Array& x, const Array& rest);
/// `log(1 - exp(x))`.
Array log1m_exp(const Array& x);
/// The least `x` with a `log_cdf` of at least `level`, or where `is_upper` holds, a `log_survival`
/// of at most that. Its first derivatives are right.
Array solve_tail(const Distribution& distribution, const Array& level, const Array& is_upper);

}  // namespace cotan::prob::impl
