#include "libraries/prob/common.hpp"

#include <cotan/linalg.hpp>
#include <cotan/prob/constraints.hpp>

namespace cotan::prob {
namespace {

using namespace impl;
using Kind = Constraint::Kind;
using Constrained = Constraint::Constrained;

// Wide enough for data that went through f32.
constexpr double slack = 1e-6;

Array last_axis(const Array& x, detail::SliceBound start, detail::SliceBound stop) {
  return x(ellipsis, slice(start, stop));
}

// Intervals.

// Zero wins in a slope, so the forms that an element does not take add nothing to its gradient.
template <class Both, class Above, class Below>
Array by_bounds(const Array& lower, const Array& upper, Both both, Above above, Below below,
                const Array& neither) {
  const auto finite_or = [](const Array& bound, auto finite, auto infinite) -> Array {
    if (!bound.has_value()) return infinite();
    if (!can_read(bound) || !any(isinf(bound)).template item<bool>()) return finite();
    return where(isinf(bound), infinite(), finite());
  };
  return finite_or(
      lower, [&] { return finite_or(upper, both, above); },
      [&] { return finite_or(upper, below, [&] { return neither; }); });
}

Constrained onto_interval(const Array& u, const Array& lower, const Array& upper) {
  const Array value = by_bounds(
      lower, upper, [&] { return lower + (upper - lower) * sigmoid(u); },
      [&] { return lower + exp(u); }, [&] { return upper - exp(u); }, u);
  const auto of_exp = [&] { return u; };
  const Array slopes = by_bounds(
      lower, upper, [&] { return log(upper - lower) + 2 * log_sigmoid(u) - u; }, of_exp, of_exp,
      0.0);
  return {value, slopes.ndim() == 0 ? slopes : sum(slopes)};
}

Array from_interval(const Array& x, const Array& lower, const Array& upper) {
  return by_bounds(
      lower, upper, [&] { return log(x - lower) - log(upper - x); }, [&] { return log(x - lower); },
      [&] { return log(upper - x); }, x);
}

// Simplexes. A reflection takes the coordinates to a vector that sums to zero, so no entry is
// special, and softmax takes that to the simplex.

Constrained onto_simplex(const Array& u) {
  const auto size = static_cast<double>(u.shape(-1).value() + 1);
  const double root = std::sqrt(size);
  const Array total = sum(u, -1, keepdims);
  const Array logs = log_softmax(concatenate({u - total / (size - root), total / root}, -1));
  return {exp(logs), sum(logs + std::log(size) / (2 * size))};
}

Array from_simplex(const Array& x) {
  const Array centred = log(x) - mean(log(x), -1, keepdims);
  const double root = std::sqrt(static_cast<double>(x.shape(-1).value()));
  return last_axis(centred, 0, -1) + last_axis(centred, -1, none) / (root - 1);
}

// Triangles, whose coordinates go row by row, up to diagonal `k`.

Array fill_triangle(const Array& u, std::int64_t size, std::int64_t k) {
  std::vector<std::int32_t> sources;
  std::int32_t next = 1;
  for (std::int64_t i = 0; i < size; ++i)
    for (std::int64_t j = 0; j < size; ++j) sources.push_back(j <= i + k ? next++ : 0);
  const Array zero = zeros(joined(without_last(u.shape(), 1), {1}), u.dtype());
  return take(concatenate({zero, u}, -1), array(sources, {size, size}), -1,
              {.mode = OutOfRange::clip});
}

Array read_triangle(const Array& x, std::int64_t k) {
  const auto [rows, columns] = tril_indices(x.shape(-1), k);
  return x(ellipsis, rows, columns);
}

Constrained onto_factor(const Array& u, std::int64_t size) {
  const Array filled = fill_triangle(u, size, 0);
  return {where(eye(size, bool_), exp(filled), filled), sum(linalg::diagonal(filled))};
}

Array from_factor(const Array& x) {
  return read_triangle(where(eye(x.shape(-1), bool_), log(x), x), 0);
}

// A row is (sinh u, 1), scaled to length 1.
Constrained onto_correlation(const Array& u, std::int64_t size) {
  const Array rows = fill_triangle(sinh(u), size, -1) + eye(size, u.dtype());
  const Array squares = sum(square(rows), -1);
  const Array powers = arange(size, u.dtype()) / 2 + 1;
  return {rows * rsqrt(squares)(ellipsis, none), sum(log(cosh(u))) - sum(powers * log(squares))};
}

Constrained onto_positive_definite(const Array& u, std::int64_t size) {
  const auto [factor, of_exp] = onto_factor(u, size);
  const Array powers = size - arange(size, u.dtype());
  return {matmul(factor, matrix_transpose(factor)),
          of_exp + sum(std::numbers::ln2 + powers * log(linalg::diagonal(factor)))};
}

Array is_factor(const Array& x) {
  return all(triu(x, 1) == 0 && isfinite(x), {-2, -1}) && all(linalg::diagonal(x) > 0, -1);
}

Array rises(const Array& x) {
  return all(last_axis(x, 1, none) > last_axis(x, 0, -1), -1) && all(isfinite(x), -1);
}

void require_fit(const Constraint& set, const Shape& shape) {
  const auto ndim = static_cast<std::size_t>(set.event_ndim());
  if (shape.size() < ndim || (ndim == 2 && shape[shape.size() - 2] != shape.back()) ||
      (set.kind() == Kind::simplex && shape.back() == 0))
    fail("an array of shape {} cannot hold {}", cotan::to_string(shape), to_string(set));
}

Shape free_shape(const Constraint& set, const Shape& shape) {
  if (set.is_discrete()) fail("{} has no unconstrained coordinates", to_string(set));
  require_fit(set, shape);
  for (const Array& bound : {set.lower(), set.upper()})
    if (bound.has_value() && !broadcasts_to(bound.shape(), shape))
      fail("a bound of shape {} does not broadcast to the shape {}",
           cotan::to_string(bound.shape()), cotan::to_string(shape));
  if (set.kind() == Kind::simplex) return joined(without_last(shape, 1), {shape.back() - 1});
  if (set.event_ndim() < 2) return shape;
  const std::int64_t size = shape.back(),
                     side = set.kind() == Kind::cholesky_correlation ? size - 1 : size;
  return joined(without_last(shape, 2), {side * (side + 1) / 2});
}

std::string describe_bound(const Array& bound) {
  return bound.ndim() == 0 && can_read(bound) ? fmt::format("{}", bound.item<double>())
                                              : "its bound";
}

std::string describe_range(const Constraint& set, std::string_view noun) {
  const bool is_open = set.kind() == Kind::open_interval;
  std::string text(noun);
  if (set.lower().has_value())
    text += (is_open ? " above " : " of at least ") + describe_bound(set.lower());
  if (set.upper().has_value())
    text += fmt::format("{}{}{}",
                        set.lower().has_value() ? " and"
                        : is_open               ? ""
                                                : " of",
                        is_open ? " below " : " at most ", describe_bound(set.upper()));
  return text;
}

}  // namespace

int Constraint::event_ndim() const {
  return kind_ <= Kind::integers ? 0 : kind_ <= Kind::simplex ? 1 : 2;
}

Array Constraint::contains(Operand operand) const {
  const CallSite site(operand.location);
  const Array x = is_floating(operand.array.dtype()) ? operand.array : operand.array.astype(f64);
  require_fit(*this, x.shape());
  const auto is_within = [&](bool is_open) {
    const Array above = !lower_.has_value() ? x > -infinity : is_open ? x > lower_ : x >= lower_;
    return above && (!upper_.has_value() ? x < infinity : is_open ? x < upper_ : x <= upper_);
  };
  const auto is_one = [](const Array& total) { return abs(total - 1) <= slack; };
  switch (kind_) {
    case Kind::open_interval: return is_within(true);
    case Kind::closed_interval: return is_within(false);
    case Kind::integers: return is_within(false) && x == floor(x);
    case Kind::counts: return all(x >= 0 && x == floor(x), -1) && sum(x, -1) == upper_;
    case Kind::ordered: return rises(x);
    case Kind::positive_ordered: return rises(x) && all(x > 0, -1);
    case Kind::simplex: return all(x >= 0, -1) && is_one(sum(x, -1));
    case Kind::cholesky_factor: return is_factor(x);
    case Kind::cholesky_correlation: return is_factor(x) && all(is_one(sum(square(x), -1)), -1);
    case Kind::positive_definite: break;
  }
  const Array sizes = sqrt(linalg::diagonal(x));
  const Array allowed = slack * sizes(ellipsis, none) * sizes(ellipsis, none, all);
  return all(abs(x - matrix_transpose(x)) <= allowed, {-2, -1}) &&
         all(linalg::diagonal(linalg::cholesky(x)) > 0, -1);
}

std::int64_t Constraint::free_size(const Shape& shape, Location location) const {
  const CallSite site(location);
  return free_shape(*this, shape).count();
}

Constrained Constraint::constrain(Operand free, const Shape& shape) const {
  const CallSite site(free.location);
  const Array u = (is_floating(free.array.dtype()) ? free.array : 1.0 * free.array)
                      .reshape(free_shape(*this, shape));
  switch (kind_) {
    case Kind::ordered: {
      const Array logs = last_axis(u, 1, none);
      return {cumsum(concatenate({last_axis(u, 0, 1), exp(logs)}, -1), -1), sum(logs)};
    }
    case Kind::positive_ordered: return {cumsum(exp(u), -1), sum(u)};
    case Kind::simplex: return onto_simplex(u);
    case Kind::cholesky_factor: return onto_factor(u, shape.back());
    case Kind::cholesky_correlation: return onto_correlation(u, shape.back());
    case Kind::positive_definite: return onto_positive_definite(u, shape.back());
    default: return onto_interval(u, lower_, upper_);
  }
}

Array Constraint::unconstrain(Operand operand) const {
  const CallSite site(operand.location);
  const Array x = is_floating(operand.array.dtype()) ? operand.array : 1.0 * operand.array;
  (void)free_shape(*this, x.shape());
  switch (kind_) {
    case Kind::ordered:
    case Kind::positive_ordered: {
      const Array first = last_axis(x, 0, 1), gaps = last_axis(x, 1, none) - last_axis(x, 0, -1);
      return ravel(concatenate({kind_ == Kind::ordered ? first : log(first), log(gaps)}, -1));
    }
    case Kind::simplex: return ravel(from_simplex(x));
    case Kind::cholesky_factor: return ravel(from_factor(x));
    case Kind::cholesky_correlation:
      return ravel(read_triangle(asinh(x / linalg::diagonal(x)(ellipsis, none)), -1));
    case Kind::positive_definite: return ravel(from_factor(linalg::cholesky(x)));
    default: return ravel(from_interval(x, lower_, upper_));
  }
}

std::string to_string(const Constraint& set) {
  switch (set.kind()) {
    case Kind::open_interval:
    case Kind::closed_interval: return describe_range(set, "a finite number");
    case Kind::integers: return describe_range(set, "a whole number");
    case Kind::counts: return "a vector of counts that sum to " + describe_bound(set.upper());
    case Kind::ordered: return "a rising vector";
    case Kind::positive_ordered: return "a rising vector of positive numbers";
    case Kind::simplex: return "a vector of probabilities that sum to 1";
    case Kind::cholesky_factor: return "a lower triangular matrix with a positive diagonal";
    case Kind::cholesky_correlation: return "the Cholesky factor of a correlation matrix";
    case Kind::positive_definite: break;
  }
  return "a symmetric, positive definite matrix";
}

}  // namespace cotan::prob
