// Making arrays. Where no dtype is given, the default float or integer type applies.
#pragma once

#include <cotan/array.hpp>

namespace cotan {
namespace detail {

/// A number, or a braced list of Literals. It lives only as long as the call that it is passed to.
struct Literal {
  Scalar number;
  const Literal* items = nullptr;
  std::size_t count = 0;
  bool is_list = false;

  template <Number T>
  Literal(T value) : number(value) {}
  Literal(std::initializer_list<Literal> list)
      : items(std::data(list)), count(list.size()), is_list(true) {}
};

/// Contiguous numbers: a `std::vector`, `std::array`, `std::span` or C array.
template <class C>
concept NumberRange = requires(const C& c) {
  requires Number<std::remove_cvref_t<decltype(*std::data(c))>>;
  { std::begin(c) } -> std::contiguous_iterator;  // which a column-major matrix lacks
  std::size(c);
} && !std::is_convertible_v<const C&, std::string_view>;

Array copy_of(const void* data, DType dtype, std::size_t count, const Shape& shape,
              Location location);

}  // namespace detail

/// An array from nested braces: `array({{1.0, 2.0}, {3.0, 4.0}})`.
Array array(const detail::Literal& values, std::optional<DType> dtype = {},
            Location location = Location::current());

/// A copy of typed, row-major data. It keeps its dtype, and is a vector unless `shape` is given.
template <detail::NumberRange C>
Array array(const C& values, const Shape& shape = {-1}, Location location = Location::current()) {
  using Element = std::remove_cvref_t<decltype(*std::data(values))>;
  return detail::copy_of(std::data(values), dtype_of<Element>, std::size(values), shape, location);
}
template <std::same_as<std::vector<bool>> C>
Array array(const C& values, const Shape& shape = {-1}, Location location = Location::current()) {
  const std::vector<std::uint8_t> bytes(values.begin(), values.end());
  return detail::copy_of(bytes.data(), bool_, bytes.size(), shape, location);
}

/// A typed 0-d array. Unlike a bare C++ number, it does not adapt to what it meets.
Array scalar(Operand value, std::optional<DType> dtype = {});

/// Filled with 0 or with 1, in the default float type unless `dtype` is given.
Array zeros(const Shape& shape, std::optional<DType> dtype = {},
            Location location = Location::current());
Array ones(const Shape& shape, std::optional<DType> dtype = {},
           Location location = Location::current());
/// `value` broadcast to `shape`.
Array full(const Shape& shape, Operand value, std::optional<DType> dtype = {});

/// With the shape and dtype of `x`.
Array zeros_like(Operand x);
Array ones_like(Operand x);
Array full_like(Operand x, Operand value);

/// The whole numbers from 0 up to `stop`, which is left out. They are floats if it is one.
template <class T>
  requires(detail::Integer<T> || std::floating_point<T> || std::same_as<T, Dim>)
Array arange(T stop, std::optional<DType> dtype = {}, Location location = Location::current());
/// `start + i * step`, up to `stop`, which is left out. It holds floats if any argument is one.
Array arange(Operand start, Operand stop, Operand step = 1, std::optional<DType> dtype = {});
/// `count` evenly spaced values from `start` to `stop`, both included.
Array linspace(Operand start, Operand stop, Dim count = 50, std::optional<DType> dtype = {});

/// Ones on the diagonal and zeros elsewhere.
Array eye(Dim size, std::optional<DType> dtype = {}, Location location = Location::current());
Array eye(Dim rows, Dim columns, std::optional<DType> dtype = {},
          Location location = Location::current());

namespace detail {
Array count_up(Dim stop, std::optional<DType> dtype, Location location);
}

template <class T>
  requires(detail::Integer<T> || std::floating_point<T> || std::same_as<T, Dim>)
Array arange(T stop, std::optional<DType> dtype, Location location) {
  if constexpr (std::floating_point<T>)
    return arange({0, location}, stop, 1, dtype);
  else
    return detail::count_up(stop, dtype, location);
}

}  // namespace cotan
