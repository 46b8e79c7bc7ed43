// Tensor: an Array whose shape is in its type. docs/tensors.md has the rules.
//
// An op on Tensors and numbers gives a Tensor. Any other use sees a plain Array.
#pragma once

#include <cotan/activations.hpp>
#include <cotan/detail/extents.hpp>
#include <cotan/products.hpp>
#include <cotan/rearrange.hpp>
#include <cotan/tree.hpp>

namespace cotan {

template <Extent... Ds>
class Tensor;

namespace detail {

/// For a result whose shape follows from its operands'.
struct Trusted {};

/// The caller's line. Unlike a Location, it cannot be made from `{}`, which is a list of axes.
struct Here {
  explicit Here(Location at) : location(at) {}
  Location location;
};

template <Extents E, int... I>
auto tensor_type(std::integer_sequence<int, I...> /*axes*/) {
  return std::type_identity<Tensor<E.from_end(E.rank - I)...>>();
}
/// g++ 12 crashes unless `E` is a plain name, and not a call.
template <Extents E>
using TensorOf =
    typename decltype(detail::tensor_type<E>(std::make_integer_sequence<int, E.rank>()))::type;

template <Extents E>
TensorOf<E> typed(Array result) {
  return {Trusted(), std::move(result)};
}

template <class T>
concept IsTensor = Leaf<T> && requires { T::extents; };
/// What broadcasts against a Tensor with a result that the compiler can tell.
template <class T>
concept Shaped = IsTensor<T> || Number<T> || std::same_as<T, Dim> ||
                 (is_a<T, Static> && std::is_convertible_v<T, Operand>);
template <class... Ts>
concept WithTensor = (Shaped<Ts> && ...) && (IsTensor<Ts> || ...);

template <class T>
constexpr Extents extents_in() {
  if constexpr (IsTensor<T>)
    return T::extents;
  else
    return {};
}

template <class T>
Declaration declaration_of(const T& x) {
  if constexpr (IsTensor<T>)
    return {&x, T::extents.list()};
  else
    return {};
}

template <class T>
Operand untyped(const T& x, Location location) {
  if constexpr (is_a<T, Static>)
    return {x.value, location};
  else
    return {Array(x), location};
}

template <class... Ts>
auto on_tensors(Array (*op)(std::conditional_t<true, Operand, Ts>...), Location location,
                const Ts&... operands) {
  constexpr Extents result = [] {
    Extents all;
    ((all = detail::broadcast_extents(all, detail::extents_in<Ts>())), ...);
    return all;
  }();
  static_assert(result.is_valid,
                "cotan: these Tensors do not broadcast: counting from the last, their dimensions "
                "must be the same, or 1");
  detail::require_equal_names({detail::declaration_of(operands)...}, location);
  return detail::typed<result>(op(detail::untyped(operands, location)...));
}

template <Extents Of, Extent... Along>
constexpr Extents find_axes() {
  constexpr Extents positions = detail::positions_of(extents_of<Along...>, Of);
  static_assert(positions.is_valid,
                "cotan: an axis of a Tensor is a position in it, or a name that it has once, and "
                "may be given only once");
  return positions;
}

/// For an op that counts axes. In a tree that a transform has stacked, a Tensor has more.
template <Extent... Ds>
Operand exactly(const Tensor<Ds...>& x, Location location) {
  return {detail::with_extents(x, x.extents.list(), location), location};
}

template <bool keeps, Extent... Along, Extent... Ds>
auto reduce_tensor(Array (*op)(Operand, const Axes&, KeepDims), const Tensor<Ds...>& x,
                   Location location) {
  constexpr Extents positions = detail::find_axes<extents_of<Ds...>, Along...>();
  return detail::typed<detail::reduced_extents(extents_of<Ds...>, positions, keeps)>(
      op(detail::exactly(x, location), detail::axes_at(positions.list()), KeepDims(keeps)));
}

}  // namespace detail

/// Each dimension is a number or a name, as in `Tensor<"batch", 3>`. A name is any size, and `jit`
/// compiles once for all of them.
template <Extent... Ds>
class Tensor : public Array {
  static_assert(sizeof...(Ds) <= detail::Extents::most, "cotan: a Tensor has at most 8 dimensions");
  static_assert(((Ds.is_named() || Ds.size >= 0) && ...),
                "cotan: a dimension cannot be negative; for any size, give it a name");

 public:
  static constexpr detail::Extents extents = detail::extents_of<Ds...>;
  static constexpr bool has_names = (Ds.is_named() || ...);

  /// An empty handle, to be assigned later.
  Tensor() = default;
  /// An Error unless `array` has this shape.
  explicit Tensor(Array array, Location location = Location::current())
      : Array(detail::with_extents(std::move(array), extents.list(), location)) {}
  /// A number may become a name. For any other change, use `as`.
  template <Extent... Es>
  Tensor(const Tensor<Es...>& other, Location location = Location::current())
      : Tensor(Array(other), location) {
    static_assert(detail::fits(detail::extents_of<Es...>, extents),
                  "cotan: this Tensor has other dimensions than the one that is wanted; to rename "
                  "them, use x.as<...>()");
  }
  template <detail::Number T>
    requires(sizeof...(Ds) == 0)
  Tensor(T value) : Array(value) {}
  Tensor(detail::Trusted /*tag*/, Array array) : Array(std::move(array)) {}

  /// The same array under other dimensions, which are checked when this runs.
  template <Extent... Es>
  Tensor<Es...> as(Location location = Location::current()) const {
    return Tensor<Es...>(Array(*this), location);
  }

  Tensor astype(DType dtype, Location location = Location::current()) const {
    return {detail::Trusted(), Array::astype(dtype, location)};
  }
  Tensor to(Device device, Location location = Location::current()) const {
    return {detail::Trusted(), Array::to(device, location)};
  }
  auto T(Location location = Location::current()) const {
    return detail::typed<detail::permuted_extents(extents, {})>(Array::T(location));
  }

  // clang-format off
  template <class V> Tensor& operator+=(const V& other) & { return *this = Tensor(*this + other); }
  template <class V> Tensor& operator-=(const V& other) & { return *this = Tensor(*this - other); }
  template <class V> Tensor& operator*=(const V& other) & { return *this = Tensor(*this * other); }
  template <class V> Tensor& operator/=(const V& other) & { return *this = Tensor(*this / other); }
  // clang-format on
};

#define COTAN_HERE detail::Here here = detail::Here(Location::current())

// Elementwise ops.

#define COTAN_UNARY(name)                                                \
  template <Extent... Ds>                                                \
  [[nodiscard]] Tensor<Ds...> name(const Tensor<Ds...>& x, COTAN_HERE) { \
    return {detail::Trusted(), cotan::name(Operand(x, here.location))};  \
  }
#define COTAN_BINARY(name)                                             \
  template <class A, class B>                                          \
    requires detail::WithTensor<A, B>                                  \
  [[nodiscard]] auto name(const A& a, const B& b, COTAN_HERE) {        \
    return detail::on_tensors<A, B>(cotan::name, here.location, a, b); \
  }
#define COTAN_OPERATOR(symbol, name)                                \
  COTAN_BINARY(name)                                                \
  template <class A, class B>                                       \
    requires detail::WithTensor<A, B>                               \
  [[nodiscard]] auto operator symbol(const A& a, const B& b) {      \
    return detail::on_tensors<A, B>(cotan::name, Location(), a, b); \
  }
#define COTAN_TERNARY(name)                                                  \
  template <class A, class B, class C>                                       \
    requires detail::WithTensor<A, B, C>                                     \
  [[nodiscard]] auto name(const A& a, const B& b, const C& c, COTAN_HERE) {  \
    return detail::on_tensors<A, B, C>(cotan::name, here.location, a, b, c); \
  }

// clang-format off
COTAN_UNARY(negative) COTAN_UNARY(reciprocal) COTAN_UNARY(square) COTAN_UNARY(abs) COTAN_UNARY(fabs)
COTAN_UNARY(sign) COTAN_UNARY(floor) COTAN_UNARY(ceil) COTAN_UNARY(trunc) COTAN_UNARY(round)
COTAN_UNARY(rint) COTAN_UNARY(sqrt) COTAN_UNARY(rsqrt) COTAN_UNARY(cbrt) COTAN_UNARY(exp)
COTAN_UNARY(exp2) COTAN_UNARY(expm1) COTAN_UNARY(log) COTAN_UNARY(log2) COTAN_UNARY(log10)
COTAN_UNARY(log1p) COTAN_UNARY(sin) COTAN_UNARY(cos) COTAN_UNARY(tan) COTAN_UNARY(asin)
COTAN_UNARY(acos) COTAN_UNARY(atan) COTAN_UNARY(sinh) COTAN_UNARY(cosh) COTAN_UNARY(tanh)
COTAN_UNARY(asinh) COTAN_UNARY(acosh) COTAN_UNARY(atanh) COTAN_UNARY(erf) COTAN_UNARY(erfc)
COTAN_UNARY(erfinv) COTAN_UNARY(isnan) COTAN_UNARY(isinf) COTAN_UNARY(isfinite) COTAN_UNARY(signbit)
COTAN_UNARY(logical_not) COTAN_UNARY(bitwise_not) COTAN_UNARY(stop_gradient) COTAN_UNARY(relu)
COTAN_UNARY(sigmoid) COTAN_UNARY(softplus) COTAN_UNARY(log_sigmoid) COTAN_UNARY(silu)
COTAN_UNARY(relu6) COTAN_UNARY(selu) COTAN_UNARY(mish) COTAN_UNARY(soft_sign) COTAN_UNARY(hard_tanh)
COTAN_UNARY(hard_sigmoid) COTAN_UNARY(hard_silu)

COTAN_OPERATOR(+, add) COTAN_OPERATOR(-, subtract) COTAN_OPERATOR(*, multiply)
COTAN_OPERATOR(/, divide) COTAN_OPERATOR(%, mod) COTAN_OPERATOR(==, equal)
COTAN_OPERATOR(!=, not_equal) COTAN_OPERATOR(<, less) COTAN_OPERATOR(<=, less_equal)
COTAN_OPERATOR(>, greater) COTAN_OPERATOR(>=, greater_equal) COTAN_OPERATOR(&, bitwise_and)
COTAN_OPERATOR(|, bitwise_or) COTAN_OPERATOR(^, bitwise_xor)

COTAN_BINARY(floor_divide) COTAN_BINARY(fmod) COTAN_BINARY(pow) COTAN_BINARY(copysign)
COTAN_BINARY(maximum) COTAN_BINARY(minimum) COTAN_BINARY(fmax) COTAN_BINARY(fmin)
COTAN_BINARY(hypot) COTAN_BINARY(logaddexp) COTAN_BINARY(atan2) COTAN_BINARY(logical_and)
COTAN_BINARY(logical_or) COTAN_BINARY(logical_xor) COTAN_BINARY(left_shift) COTAN_BINARY(right_shift)

COTAN_TERNARY(where) COTAN_TERNARY(clip)
    // clang-format on

    template <Extent... Ds>
    [[nodiscard]] Tensor<Ds...> operator-(const Tensor<Ds...>& x) {
  return cotan::negative(x, detail::Here({}));
}
template <Extent... Ds>
[[nodiscard]] Tensor<Ds...> operator~(const Tensor<Ds...>& x) {
  return cotan::bitwise_not(x, detail::Here({}));
}
template <Extent... Ds>
[[nodiscard]] Tensor<Ds...> operator!(const Tensor<Ds...>& x) {
  return cotan::logical_not(x, detail::Here({}));
}
template <Extent... As, Extent... Bs>
[[nodiscard]] auto operator&&(const Tensor<As...>& a, const Tensor<Bs...>& b) {
  return cotan::logical_and(a, b, detail::Here({}));
}
template <Extent... As, Extent... Bs>
[[nodiscard]] auto operator||(const Tensor<As...>& a, const Tensor<Bs...>& b) {
  return cotan::logical_or(a, b, detail::Here({}));
}

template <Extent... Ds>
[[nodiscard]] Tensor<Ds...> gelu(const Tensor<Ds...>& x, const GeluOptions& options = {},
                                 COTAN_HERE) {
  return {detail::Trusted(), cotan::gelu(Operand(x, here.location), options)};
}
template <Extent... Ds>
[[nodiscard]] Tensor<Ds...> leaky_relu(const Tensor<Ds...>& x, double negative_slope = 0.01,
                                       COTAN_HERE) {
  return {detail::Trusted(), cotan::leaky_relu(Operand(x, here.location), negative_slope)};
}
template <Extent... Ds>
[[nodiscard]] Tensor<Ds...> elu(const Tensor<Ds...>& x, double alpha = 1, COTAN_HERE) {
  return {detail::Trusted(), cotan::elu(Operand(x, here.location), alpha)};
}

// Ops along axes. Those are template arguments, by position or by name: `sum<"t">(x)`, `sum<0>(x)`.

#define COTAN_REDUCTION(name, op)                                                      \
  template <Extent... Along, Extent... Ds>                                             \
  [[nodiscard]] auto name(const Tensor<Ds...>& x, COTAN_HERE) {                        \
    return detail::reduce_tensor<false, Along...>(cotan::op, x, here.location);        \
  }                                                                                    \
  template <Extent... Along, Extent... Ds>                                             \
  [[nodiscard]] auto name(const Tensor<Ds...>& x, KeepDims keep, COTAN_HERE) {         \
    const detail::CallSite site(here.location);                                        \
    if (!keep.keep) throw Error("a reduction of a Tensor takes keepdims, or nothing"); \
    return detail::reduce_tensor<true, Along...>(cotan::op, x, here.location);         \
  }
#define COTAN_NORMALIZATION(name)                                                     \
  template <Extent Along = -1, Extent... Ds>                                          \
  [[nodiscard]] Tensor<Ds...> name(const Tensor<Ds...>& x, COTAN_HERE) {              \
    constexpr std::int64_t axis =                                                     \
        detail::find_axes<detail::extents_of<Ds...>, Along>().at[0].size;             \
    return {detail::Trusted(), cotan::name(detail::exactly(x, here.location), axis)}; \
  }
#define COTAN_SEARCH(name)                                                                  \
  template <Extent Along, Extent... Ds>                                                     \
  [[nodiscard]] auto name(const Tensor<Ds...>& x, COTAN_HERE) {                             \
    constexpr detail::Extents axis = detail::find_axes<detail::extents_of<Ds...>, Along>(); \
    return detail::typed<detail::reduced_extents(detail::extents_of<Ds...>, axis, false)>(  \
        cotan::name(detail::exactly(x, here.location), axis.at[0].size));                   \
  }

// clang-format off
COTAN_REDUCTION(sum, sum) COTAN_REDUCTION(prod, prod) COTAN_REDUCTION(mean, mean)
COTAN_REDUCTION(var, var) COTAN_REDUCTION(std_, std_) COTAN_REDUCTION(amax, amax)
COTAN_REDUCTION(amin, amin) COTAN_REDUCTION(max, amax) COTAN_REDUCTION(min, amin)
COTAN_REDUCTION(any, any) COTAN_REDUCTION(logsumexp, logsumexp)
COTAN_NORMALIZATION(softmax) COTAN_NORMALIZATION(log_softmax)
COTAN_SEARCH(argmax) COTAN_SEARCH(argmin)
    // clang-format on

    template <Extent... As, Extent... Bs>
    [[nodiscard]] auto matmul(const Tensor<As...>& a, const Tensor<Bs...>& b, COTAN_HERE) {
  constexpr detail::Extents result =
      detail::product_extents(detail::extents_of<As...>, detail::extents_of<Bs...>);
  static_assert(result.is_valid,
                "cotan: matmul needs the last dimension of its first Tensor to be the second to "
                "last, or only, one of its second, and their leading ones to broadcast");
  detail::require_equal_names({detail::declaration_of(a), detail::declaration_of(b)},
                              here.location);
  return detail::typed<result>(
      cotan::matmul(detail::exactly(a, here.location), detail::exactly(b, here.location)));
}

/// The axes in this order, or by default reversed.
template <Extent... Order, Extent... Ds>
[[nodiscard]] auto transpose(const Tensor<Ds...>& x, COTAN_HERE) {
  static_assert(sizeof...(Order) == 0 || sizeof...(Order) == sizeof...(Ds),
                "cotan: transpose takes every axis of a Tensor, or none");
  constexpr detail::Extents order = detail::find_axes<detail::extents_of<Ds...>, Order...>();
  return detail::typed<detail::permuted_extents(detail::extents_of<Ds...>, order)>(
      cotan::transpose(detail::exactly(x, here.location), detail::axes_at(order.list())));
}

template <Extent... Ds>
[[nodiscard]] auto matrix_transpose(const Tensor<Ds...>& x, COTAN_HERE) {
  static_assert(sizeof...(Ds) >= 2, "cotan: matrix_transpose needs a Tensor of two axes or more");
  constexpr detail::Extents given = detail::extents_of<Ds...>;
  constexpr detail::Extents result =
      given.without_last(2).add(given.from_end(1)).add(given.from_end(2));
  return detail::typed<result>(cotan::matrix_transpose(Operand(x, here.location)));
}

/// One name may be new, and takes up what the others leave: `reshape<"rows", 4>(x)`.
template <Extent... To, Extent... Ds>
[[nodiscard]] Tensor<To...> reshape(const Tensor<Ds...>& x, COTAN_HERE) {
  static_assert(detail::can_reshape(detail::extents_of<Ds...>, detail::extents_of<To...>),
                "cotan: reshape must keep a Tensor's names and its number of elements, or else "
                "bring in one new name");
  return {detail::Trusted(),
          detail::reshape_extents(detail::declaration_of(x), detail::extents_of<To...>.list(),
                                  here.location)};
}

#undef COTAN_HERE
#undef COTAN_UNARY
#undef COTAN_BINARY
#undef COTAN_OPERATOR
#undef COTAN_TERNARY
#undef COTAN_REDUCTION
#undef COTAN_NORMALIZATION
#undef COTAN_SEARCH

}  // namespace cotan
