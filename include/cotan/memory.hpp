// The caller's own memory, as the inputs and outputs of `Executable::run`, and as arrays.
#pragma once

#include <cotan/array.hpp>

#include <iterator>
#include <memory>

namespace cotan {

/// Elements of type `T` with a shape, and a stride in elements along each axis. Those two lists
/// take braces, `[]`, `size`, `resize`, `push_back`, `begin` and `end`, as a `std::vector` does.
template <class T>
struct Strided {
  T* data = nullptr;
  detail::SmallVector<std::int64_t, 4> shape = {}, strides = {};
};

/// A view whose strides count elements, and may have any sign.
template <class T>
[[nodiscard]] Strided<T> strided(T* data, std::initializer_list<std::int64_t> shape,
                                 std::initializer_list<std::int64_t> strides) {
  return {data, shape, strides};
}

/// The last axis is the contiguous one, as in C and NumPy.
template <class T>
[[nodiscard]] Strided<T> row_major(T* data, std::initializer_list<std::int64_t> shape) {
  Strided<T> view{data, shape, shape};
  std::uint64_t stride = 1;
  for (std::size_t axis = shape.size(); axis-- > 0; stride *= view.shape[axis])
    view.strides[axis] = static_cast<std::int64_t>(stride);
  return view;
}

/// The first axis is the contiguous one, as in Eigen and Fortran.
template <class T>
[[nodiscard]] Strided<T> column_major(T* data, std::initializer_list<std::int64_t> shape) {
  Strided<T> view{data, shape, shape};
  std::uint64_t stride = 1;
  for (std::size_t axis = 0; axis < shape.size(); stride *= view.shape[axis++])
    view.strides[axis] = static_cast<std::int64_t>(stride);
  return view;
}

namespace detail {

template <class R>
using ElementOf = std::remove_pointer_t<decltype(std::data(std::declval<R&>()))>;
template <class T>
using ViewOf = decltype(Adapter<std::remove_cvref_t<T>>::view_of(std::declval<T&>()));
/// Having `data()` is not enough: a column-major matrix and its rows have that too.
template <class R>
concept Contiguous =
    Number<ElementOf<R>> && !requires { typename ViewOf<R>; } && requires(R& range) {
      { std::begin(range) } -> std::contiguous_iterator;
      std::size(range);
    };

// Of the views, only a span and a Strided can be made from nothing.
template <class T>
concept OwningTemporary = std::is_default_constructible_v<T> &&
                          !requires { typename T::element_type; } && !requires { &T::strides; };

/// A flat run of `count` elements, or if `has_shape`, a view.
struct Memory {
  void* data = nullptr;
  DType dtype = f32;
  bool has_shape = false;
  bool is_container = false;  // an empty one has no data either, but it does not ask to be skipped
  std::int64_t count = 0;
  SmallVector<std::int64_t, 4> shape = {}, strides = {};

  Memory() = default;
  template <class T>
  Memory(T* first, std::size_t size)
      : data(const_cast<std::remove_const_t<T>*>(first)),
        dtype(dtype_of<std::remove_const_t<T>>),
        count(static_cast<std::int64_t>(size)) {}
  template <class T>
  explicit Memory(const Strided<T>& view) : Memory(view.data, 0) {
    has_shape = true;
    shape = view.shape;
    strides = view.strides;
  }
};

}  // namespace detail

/// A number, a contiguous range of numbers in row-major order, a `Strided`, or an Array on the CPU.
struct Input : detail::Memory {
  template <detail::Number T>
  Input(const T& value) : Memory(&value, 1) {}
  template <detail::Contiguous R>
  Input(const R& range) : Memory(std::data(range), std::size(range)) {}
  template <class T>
  Input(const Strided<T>& view) : Memory(view) {}
  template <class T, class = detail::ViewOf<const T>>
  Input(const T& matrix) : Memory(detail::Adapter<T>::view_of(matrix)) {}
  template <std::same_as<Array> T>
  Input(const T& array, Location location = Location::current()) : Memory(of(array, location)) {}

 private:
  static Memory of(const Array& array, Location location);
};

/// A variable, a writable range, a `Strided`, or null: `nullptr`, or a span or view with no data.
struct Output : detail::Memory {
  Output(std::nullptr_t /*skipped*/) {}
  template <detail::Number T>
    requires(!std::is_const_v<T>)
  Output(T& variable) : Memory(&variable, 1) {}
  template <detail::Contiguous R>
    requires(!std::is_const_v<detail::ElementOf<R>>)
  Output(R& range) : Memory(std::data(range), std::size(range)) {
    is_container = true;
  }
  template <detail::Number T, std::size_t N>
    requires(!std::is_const_v<T>)
  Output(std::span<T, N> range) : Memory(range.data(), range.size()) {}
  template <class T>
    requires(!std::is_const_v<T>)
  Output(const Strided<T>& view) : Memory(view) {}
  template <class T, class View = detail::ViewOf<T>>
    requires(!std::is_const_v<std::remove_pointer_t<decltype(View::data)>>)
  Output(T&& matrix) : Memory(detail::Adapter<std::remove_cvref_t<T>>::view_of(matrix)) {
    is_container = shape.contains(0);
  }
};

/// An array on the caller's dense, row-major memory, with no copy. Nothing may change or free that
/// while the array, or a program that captured it, lives. `owner` is released after that.
Array borrow(const Input& memory, std::shared_ptr<const void> owner = {},
             Location location = Location::current());

/// Borrowing a temporary that owns its numbers does not compile.
template <detail::OwningTemporary T, class... Rest>
Array borrow(T&& /*temporary*/, const Rest&... /*rest*/) {
  static_assert(!detail::OwningTemporary<T>,
                "cotan: borrow would outlive this temporary; keep it in a variable, or copy it");
  return {};
}

}  // namespace cotan
