// Sizes, shapes and axes.
#pragma once

#include <cotan/detail/small_vector.hpp>
#include <cotan/dtype.hpp>

#include <compare>
#include <concepts>
#include <string>
#include <vector>

namespace cotan {

class Dim;

namespace detail {
struct DimAccess;
template <class A, class B>
concept DimOperands = (std::same_as<A, Dim> && (std::same_as<B, Dim> || Integer<B>)) ||
                      (Integer<A> && std::same_as<B, Dim>);
}  // namespace detail

/// A size: most often a number, in general a polynomial over named sizes, such as `b * t - 1`.
class Dim {
 public:
  Dim() = default;
  template <detail::Integer T>
  Dim(T value) : bits_(static_cast<std::int64_t>(static_cast<std::uint64_t>(value) << 1)) {
    if (!std::cmp_equal(bits_ >> 1, +value)) too_large();
  }
  /// A named size: `Dim n = "n"`.
  template <std::size_t N>
  Dim(const char (&name)[N]) : Dim(named(name)) {}

  /// The size called `name`.
  [[nodiscard]] static Dim named(std::string_view name);

  [[nodiscard]] bool is_constant() const { return (bits_ & 1) == 0; }
  /// The number; an error if the size depends on a name.
  [[nodiscard]] std::int64_t value() const {
    if (!is_constant()) not_constant();
    return bits_ >> 1;
  }
  operator std::int64_t() const { return value(); }

  // Templates, so that they win over the built-in operators and those of Array.
  template <class A, class B>
    requires detail::DimOperands<A, B>
  friend Dim operator+(A a, B b) {
    return add(a, b);
  }
  template <class A, class B>
    requires detail::DimOperands<A, B>
  friend Dim operator-(A a, B b) {
    return add(a, multiply(b, -1));
  }
  template <class A, class B>
    requires detail::DimOperands<A, B>
  friend Dim operator*(A a, B b) {
    return multiply(a, b);
  }
  /// As for integers. With named sizes, the division must be exact.
  template <class A, class B>
    requires detail::DimOperands<A, B>
  friend Dim operator/(A a, B b) {
    return divide(a, b);
  }
  template <class A, class B>
    requires detail::DimOperands<A, B>
  friend Dim operator%(A a, B b) {
    return a - divide(a, b) * b;
  }
  /// True when the two are the same polynomial.
  template <class A, class B>
    requires detail::DimOperands<A, B>
  friend bool operator==(A a, B b) {
    return Dim(a).bits_ == Dim(b).bits_;
  }
  /// An error unless the difference is a number.
  template <class A, class B>
    requires detail::DimOperands<A, B>
  friend bool operator<(A a, B b) {
    return (a - b).value() < 0;
  }
  template <class A, class B>
    requires detail::DimOperands<A, B>
  friend bool operator!=(A a, B b) {
    return !(a == b);
  }
  template <class A, class B>
    requires detail::DimOperands<A, B>
  friend bool operator>(A a, B b) {
    return b < a;
  }
  template <class A, class B>
    requires detail::DimOperands<A, B>
  friend bool operator<=(A a, B b) {
    return !(b < a);
  }
  template <class A, class B>
    requires detail::DimOperands<A, B>
  friend bool operator>=(A a, B b) {
    return !(a < b);
  }
  Dim operator-() const { return multiply(*this, -1); }
  Dim& operator+=(Dim other) { return *this = add(*this, other); }
  Dim& operator-=(Dim other) { return *this = add(*this, -other); }
  Dim& operator*=(Dim other) { return *this = multiply(*this, other); }

 private:
  friend detail::DimAccess;
  static Dim add(Dim a, Dim b);
  static Dim multiply(Dim a, Dim b);
  static Dim divide(Dim a, Dim b);
  [[noreturn]] static void too_large();
  [[noreturn]] void not_constant() const;

  std::int64_t bits_ = 0;  // twice the number, or twice the polynomial's index plus one
};

/// The sizes of an array's axes. It has `size()`, `[]`, `push_back` and iterators, as a vector has.
class Shape : public detail::SmallVector<Dim, 4> {
 public:
  Shape() = default;
  Shape(std::initializer_list<Dim> sizes) : SmallVector(sizes) {}
  template <detail::Integer T>
  Shape(T size) : SmallVector{Dim(size)} {}
  template <std::same_as<Dim> T>
  Shape(T size) : SmallVector{size} {}
  template <class T>
    requires(detail::Integer<T> || std::same_as<T, Dim>)
  Shape(const std::vector<T>& sizes) {
    for (const T size : sizes) push_back(size);
  }

  /// The number of elements: the product of the sizes.
  [[nodiscard]] Dim count() const;
};

/// What is known of an array without its data.
struct Spec {
  DType dtype = f32;
  Shape shape = {};
  bool weak = false;  // made from C++ scalars alone: 0-d, and held at 64 bits

  friend bool operator==(const Spec&, const Spec&) = default;
};

/// NumPy's `None`: a new axis in an index, an open end in a slice, every axis in a reduction.
struct None {
  explicit constexpr None(int /*tag*/) {}
  /// For a function that takes one axis or none.
  constexpr operator std::optional<std::int64_t>() const { return {}; }
};
inline constexpr None none{0};

/// One axis, a list of axes, or `none` for all of them. Negative axes count from the last.
class Axes {
 public:
  Axes(None /*every*/) : every_(true) {}
  Axes(std::initializer_list<std::int64_t> axes) : list_(axes) {}
  template <detail::Integer T>
  Axes(T axis) : list_{static_cast<std::int64_t>(axis)} {}
  template <detail::Integer T>
  Axes(const std::vector<T>& axes) {
    for (const T axis : axes) list_.push_back(static_cast<std::int64_t>(axis));
  }
  explicit Axes(std::span<const std::int64_t> axes) : list_(axes) {}

  [[nodiscard]] bool is_every() const { return every_; }
  [[nodiscard]] std::span<const std::int64_t> list() const { return list_; }

 private:
  detail::SmallVector<std::int64_t, 4> list_;
  bool every_ = false;
};

/// "b*t - 1", "{2,3}" and "f32{2,3}".
[[nodiscard]] std::string to_string(Dim size);
[[nodiscard]] std::string to_string(const Shape& shape);
[[nodiscard]] std::string to_string(const Spec& spec);
std::ostream& operator<<(std::ostream& out, Dim size);
std::ostream& operator<<(std::ostream& out, const Shape& shape);
std::ostream& operator<<(std::ostream& out, const Spec& spec);

}  // namespace cotan
