// Reductions, over every axis unless axes are given.
#pragma once

#include <cotan/elementwise.hpp>

namespace cotan {

/// Pass `keepdims` to keep each reduced axis, with size 1.
struct KeepDims {
  bool keep;
  explicit constexpr KeepDims(bool value) : keep(value) {}
};
inline constexpr KeepDims keepdims{true};

/// Bools and small integers are summed and multiplied in the default integer's width.
Array sum(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
Array prod(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
/// Integers give floats.
Array mean(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));

struct VarOptions {
  detail::NamedOnly named_only = {};
  int ddof = 0;  // the divisor is the count less this
  bool keepdims = false;
};
/// The variance, in two passes, so a large mean costs no accuracy.
Array var(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
Array var(Operand x, const Axes& axes, const VarOptions& options);
/// The standard deviation. It is NumPy's `std`, which in C++ names a namespace.
Array std_(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
Array std_(Operand x, const Axes& axes, const VarOptions& options);

/// NaN if any element is; an error over an empty axis. Ties share the gradient.
Array amax(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));
Array amin(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));

/// The first position of the extreme, or of NaN. With no axis, it counts in row-major order.
Array argmax(Operand x, std::optional<std::int64_t> axis = {}, KeepDims keep = KeepDims(false));
Array argmin(Operand x, std::optional<std::int64_t> axis = {}, KeepDims keep = KeepDims(false));

/// Whether any element is not zero.
Array any(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false));

/// `all(x)` is the reduction, and `x(all)` takes a whole axis.
struct All {
  explicit constexpr All(int /*tag*/) {}
  Array operator()(Operand x, const Axes& axes = none, KeepDims keep = KeepDims(false)) const;
};
inline constexpr All all{0};

namespace detail {
template <class T>
concept AxesArgument = Integer<T> || std::same_as<T, None> || std::same_as<T, Axes> ||
                       std::same_as<T, std::vector<typename T::value_type>>;
}  // namespace detail

/// `max(x)`, `max(x, 1)` and `max(x, {0, 1})` are `amax`. `max(x, 0.0)` and `max(x, y)` are
/// `maximum`.
inline Array max(Operand x) { return amax(std::move(x)); }
template <detail::AxesArgument A>
Array max(const Array& x, const A& axes, KeepDims keep = KeepDims(false),
          Location location = Location::current()) {
  return amax({x, location}, axes, keep);
}
inline Array max(const Array& x, std::initializer_list<int> axes, KeepDims keep = KeepDims(false),
                 Location location = Location::current()) {
  return amax({x, location}, std::vector<int>(axes), keep);
}
// Not through Operand, so that it wins over std::max, which would branch on the values.
inline Array max(const Array& a, const Array& b, Location location = Location::current()) {
  return maximum({a, location}, b);
}

/// As `max`, with `amin` and `minimum`.
inline Array min(Operand x) { return amin(std::move(x)); }
template <detail::AxesArgument A>
Array min(const Array& x, const A& axes, KeepDims keep = KeepDims(false),
          Location location = Location::current()) {
  return amin({x, location}, axes, keep);
}
inline Array min(const Array& x, std::initializer_list<int> axes, KeepDims keep = KeepDims(false),
                 Location location = Location::current()) {
  return amin({x, location}, std::vector<int>(axes), keep);
}
inline Array min(const Array& a, const Array& b, Location location = Location::current()) {
  return minimum({a, location}, b);
}

struct Tolerance {
  detail::NamedOnly named_only = {};
  double rtol = 1e-5;
  double atol = 1e-8;
  bool equal_nan = false;
};
/// Elementwise `|a - b| <= atol + rtol * |b|`. Infinities are close only to themselves.
Array isclose(Operand a, Operand b, const Tolerance& tolerance = {});
[[nodiscard]] bool allclose(Operand a, Operand b, const Tolerance& tolerance = {});
/// Whether the shapes and all the elements are equal.
[[nodiscard]] bool array_equal(Operand a, Operand b);

}  // namespace cotan
