// What every part of this library uses.
#pragma once

#include <cotan/cotan.hpp>
#include <cotan/detail/readable.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

namespace cotan::prob::impl {

using detail::CallSite;
using detail::can_read;
using detail::FunctionRef;

using List = std::vector<Array>;
using Vector = std::vector<double>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();
inline constexpr double not_a_number = std::numeric_limits<double>::quiet_NaN();

template <class... Args>
[[noreturn]] void fail(fmt::format_string<Args...> format, Args&&... args) {
  throw Error(fmt::format(format, std::forward<Args>(args)...));
}

template <class T>
void require_range(std::string_view option, T value, std::type_identity_t<T> least,
                   std::type_identity_t<T> most) {
  if (!(value >= least && value <= most))
    fail(".{} must be from {} to {}, not {}", option, least, most, value);
}

inline void require_untraced(std::string_view user) {
  if (detail::current_trace() != 0)
    fail("{} cannot be called inside jit, grad or another transform", user);
}

inline std::size_t count_of(const Shape& shape) {
  return static_cast<std::size_t>(shape.count().value());
}

inline Shape joined(Shape first, const Shape& second) {
  for (const Dim size : second) first.push_back(size);
  return first;
}

/// Without its last `count` axes, or as many as it has.
inline Shape without_last(Shape shape, int count) {
  shape.resize(shape.size() - std::min(shape.size(), static_cast<std::size_t>(count)));
  return shape;
}

inline bool broadcasts_to(const Shape& from, const Shape& to) {
  if (from.size() > to.size()) return false;
  for (std::size_t i = 1; i <= from.size(); ++i)
    if (from[from.size() - i] != 1 && from[from.size() - i] != to[to.size() - i]) return false;
  return true;
}

/// A copy in any dtype, with no kernel to compile.
inline Array array_of(const Vector& values, const Shape& shape, DType dtype) {
  if (dtype == f64) return array(values).reshape(shape);
  if (dtype == bool_) return array(std::vector<bool>(values.begin(), values.end())).reshape(shape);
  return array(std::vector<std::int64_t>(values.begin(), values.end())).reshape(shape);
}

inline double log_mean_exp(const Vector& logs) {
  const double most = std::ranges::max(logs);
  if (most == -infinity) return most;
  double total = 0;
  for (const double x : logs) total += std::exp(x - most);
  return most + std::log(total / static_cast<double>(logs.size()));
}

/// Without the control characters that a terminal or a document would act on.
inline std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

/// As in "beta[0,2]", for a position in row-major order.
inline std::string element_name(std::string_view name, const Shape& shape, std::size_t position) {
  std::string indices;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    const auto size = static_cast<std::size_t>(shape[axis].value());
    indices.insert(0, fmt::format("{}{}", axis == 0 ? '[' : ',', position % size));
    position /= size;
  }
  return fmt::format("{}{}{}", name, indices, shape.empty() ? "" : "]");
}

/// Stan's CSV has no quoting, and gives meanings to dots and to a double underscore at the end.
inline std::string stan_name(std::string_view name) {
  std::string text;
  for (const unsigned char c : name)
    text += std::isalnum(c) != 0 || c >= 0x80 ? static_cast<char>(c) : '_';
  while (text.ends_with('_')) text.pop_back();
  return text.empty() ? "x" : text;
}

/// The defaults inside a model, and around the work on its draws.
struct ModelDefaults {
  DefaultDtypes dtypes{f64, i64};
  DefaultDevice device{cpu()};
};

}  // namespace cotan::prob::impl
