// Array: an immutable, reference-counted handle to data or to a recorded value.
#pragma once

#include <cotan/shape.hpp>

#include <limits>

namespace cotan {

class At;
class Device;
class Index;
struct Operand;

namespace detail {
struct ArrayAccess;
struct ArrayNode;
void retain(ArrayNode* node) noexcept;
void release(ArrayNode* node) noexcept;
template <class>
inline constexpr bool never = false;
/// An optional header specialises this for another library's types. It may have `view_of`, for a
/// buffer of `run`; `to_array`, for an argument of a transform; and `for_each_part`, for a tree.
template <class T>
struct Adapter {};
}  // namespace detail

/// Copying one is cheap, and shares the data.
class [[nodiscard]] Array {
 public:
  /// An empty handle, to be assigned later. Any other use of it is an error.
  Array() = default;
  /// A weak scalar: it keeps 64 bits until it meets a typed array, and then takes that dtype.
  template <detail::Number T>
  Array(T value) : Array(weak(value)) {}
  /// A size as a weak integer, which may stand for a name.
  template <std::same_as<Dim> T>
  Array(T size) : Array(weak_size(size)) {}

  Array(const Array& other) noexcept : node_(other.node_) {
    if (node_ != nullptr) detail::retain(node_);
  }
  Array(Array&& other) noexcept : node_(std::exchange(other.node_, nullptr)) {}
  Array& operator=(const Array& other) & noexcept { return *this = Array(other); }
  Array& operator=(Array&& other) & noexcept {
    detail::ArrayNode* old = std::exchange(node_, std::exchange(other.node_, nullptr));
    if (old != nullptr) detail::release(old);
    return *this;
  }
  ~Array() {
    if (node_ != nullptr) detail::release(node_);
  }

  /// False for a default-constructed or moved-from handle.
  [[nodiscard]] bool has_value() const { return node_ != nullptr; }

  /// For a weak scalar, the default dtype of its kind.
  [[nodiscard]] DType dtype(Location location = Location::current()) const;
  [[nodiscard]] const Shape& shape(Location location = Location::current()) const;
  /// The size of one axis. A negative one counts from the last.
  [[nodiscard]] Dim shape(std::int64_t axis, Location location = Location::current()) const;
  [[nodiscard]] int ndim(Location location = Location::current()) const;
  /// The number of elements.
  [[nodiscard]] Dim size(Location location = Location::current()) const;
  /// Where it lives. For a value that is being recorded, the default device.
  [[nodiscard]] Device device(Location location = Location::current()) const;

  /// The only element, converted as by `astype`.
  template <detail::Number T>
  [[nodiscard]] T item(Location location = Location::current()) const {
    T value{};
    copy_to(&value, dtype_of<T>, 1, location);
    return value;
  }
  /// The elements in row-major order, converted as by `astype`.
  template <detail::Number T>
  [[nodiscard]] std::vector<T> to_vector(Location location = Location::current()) const {
    using Stored = std::conditional_t<std::is_same_v<T, bool>, std::uint8_t, T>;
    std::vector<Stored> values(readable_size(location));
    copy_to(values.data(), dtype_of<T>, values.size(), location);
    if constexpr (std::is_same_v<T, bool>)
      return {values.begin(), values.end()};
    else
      return values;
  }
  /// Whether the only element is non-zero.
  explicit operator bool() const { return item<bool>(Location()); }

  /// Floats become integers by truncating and saturating, with NaN as 0. Integers wrap.
  Array astype(DType dtype, Location location = Location::current()) const;
  /// One size may be -1, and is then worked out from the others.
  Array reshape(const Shape& shape, Location location = Location::current()) const;
  /// The axes reversed.
  Array T(Location location = Location::current()) const;
  /// The same values on `device`. A gradient flows back to where they came from.
  Array to(Device device, Location location = Location::current()) const;

  /// NumPy's indexing. An index is an integer, an integer array, a braced list, `slice(...)`,
  /// `all`, `none` or `ellipsis`. One that is out of range is an error.
  Array operator()(const Index& a) const;
  Array operator()(const Index& a, const Index& b) const;
  template <class... Rest>
  Array operator()(const Index& a, const Index& b, const Index& c, const Rest&... rest) const;

  /// Selects elements for an update that gives a new array: `x.at(0, all).set(1)`.
  At at(const Index& a) const;
  At at(const Index& a, const Index& b) const;
  template <class... Rest>
  At at(const Index& a, const Index& b, const Index& c, const Rest&... rest) const;

  /// These point the handle at a new array. Other handles keep the old one.
  Array& operator+=(Operand other) &;
  Array& operator-=(Operand other) &;
  Array& operator*=(Operand other) &;
  Array& operator/=(Operand other) &;

  // NOLINTBEGIN(misc-unconventional-assign-operator)
  /// `x(i) = v` and its like do not compile. Write `x = x.at(i).set(v)`.
  template <class V>
  void operator=(V&& /*value*/) && {
    refuse_update<V>();
  }
  template <class V>
  void operator+=(V&& /*value*/) && {
    refuse_update<V>();
  }
  template <class V>
  void operator-=(V&& /*value*/) && {
    refuse_update<V>();
  }
  template <class V>
  void operator*=(V&& /*value*/) && {
    refuse_update<V>();
  }
  template <class V>
  void operator/=(V&& /*value*/) && {
    refuse_update<V>();
  }
  // NOLINTEND(misc-unconventional-assign-operator)

 private:
  friend detail::ArrayAccess;

  template <class V>
  static void refuse_update() {
    static_assert(detail::never<V>,
                  "cotan: arrays are immutable, so x(i) = v would change nothing; "
                  "write x = x.at(i).set(v) or x = x.at(i).add(v)");
  }
  static Array weak(detail::Scalar value);
  static Array weak_size(Dim size);
  [[nodiscard]] std::size_t readable_size(Location location) const;
  void copy_to(void* out, DType dtype, std::size_t count, Location location) const;

  detail::ArrayNode* node_ = nullptr;
};

/// An argument of an op: an array, a C++ number or a size, with the line that passed it.
struct Operand {
  Array array;
  Location location;

  Operand(Array value, Location at = Location::current()) : array(std::move(value)), location(at) {}
  template <class T>
    requires(detail::Number<T> || std::same_as<T, Dim>)
  Operand(T value, Location at = Location::current()) : array(value), location(at) {}
};

/// Prints as NumPy does, eliding the middle above 1,000 elements, then its device and type:
/// "[cpu f32{2,3}]".
std::ostream& operator<<(std::ostream& out, const Array& array);
[[nodiscard]] std::string to_string(const Array& array);

namespace detail {
using Arrays = SmallVector<Array, 8>;
/// Lets an array that was just made of a C++ container go to the device of the other arguments.
Array from_argument(Array fresh);
/// A limit of the default float type, as a weak scalar.
Array float_limit(float narrow, double wide);
}  // namespace detail

}  // namespace cotan

/// The limits of the default float type, so that code written for any number type works.
template <>
class std::numeric_limits<cotan::Array> {
  using Narrow = numeric_limits<float>;
  using Wide = numeric_limits<double>;

 public:
  static constexpr bool is_specialized = true, is_signed = true, is_integer = false;
  static constexpr bool is_exact = false, has_infinity = true, has_quiet_NaN = true;
  static constexpr int radix = 2;

  static cotan::Array min() { return cotan::detail::float_limit(Narrow::min(), Wide::min()); }
  static cotan::Array max() { return cotan::detail::float_limit(Narrow::max(), Wide::max()); }
  static cotan::Array lowest() {
    return cotan::detail::float_limit(Narrow::lowest(), Wide::lowest());
  }
  static cotan::Array epsilon() {
    return cotan::detail::float_limit(Narrow::epsilon(), Wide::epsilon());
  }
  static cotan::Array infinity() { return Wide::infinity(); }
  static cotan::Array quiet_NaN() { return Wide::quiet_NaN(); }
};
