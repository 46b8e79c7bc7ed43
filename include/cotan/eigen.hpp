// Eigen's matrices as buffers of `run` and arguments of `jit`, and Array as Eigen's scalar.
// docs/exchange.md is the guide.
#pragma once

#include <cotan/cotan.hpp>

#include <Eigen/Core>

template <>
struct Eigen::NumTraits<cotan::Array> : Eigen::GenericNumTraits<cotan::Array> {
  using Real = cotan::Array;
  using NonInteger = cotan::Array;
  using Nested = cotan::Array;
  using Literal = double;
  // High costs keep Eigen from recording a coefficient twice.
  enum { RequireInitialization = 1, ReadCost = 1, AddCost = 100, MulCost = 100 };

  static cotan::Array dummy_precision() { return 100 * epsilon(); }
  static int digits10() { return std::numeric_limits<double>::digits10; }
};

/// A matrix of numbers mixes with one of Arrays, as in `inertia * velocity`.
template <class Op>
struct Eigen::ScalarBinaryOpTraits<cotan::Array, double, Op> {
  using ReturnType = cotan::Array;
};
template <class Op>
struct Eigen::ScalarBinaryOpTraits<double, cotan::Array, Op> {
  using ReturnType = cotan::Array;
};

namespace cotan {
namespace detail {

template <class M>
concept EigenDense = std::is_base_of_v<Eigen::DenseBase<M>, M> || requires(const M& m) {
  typename M::PlainObject;
  requires std::is_base_of_v<Eigen::DenseBase<std::remove_cvref_t<decltype(m.derived())>>, M>;
};

template <class M>
Shape shape_in_eigen(const M& m) {
  return M::IsVectorAtCompileTime ? Shape{m.size()} : Shape{m.rows(), m.cols()};
}

}  // namespace detail

/// A copy of any dense expression, of numbers or of scalar Arrays. A type that is a vector has one
/// axis, and any other two.
template <class Derived>
Array from_eigen(const Eigen::DenseBase<Derived>& matrix, Location location = Location::current()) {
  using Element = typename Derived::Scalar;
  const auto& plain = matrix.derived().eval();
  std::vector<Element> elements;
  elements.reserve(static_cast<std::size_t>(plain.size()));
  for (Eigen::Index i = 0; i < plain.rows(); ++i)
    for (Eigen::Index j = 0; j < plain.cols(); ++j) elements.push_back(plain(i, j));
  const Shape shape = detail::shape_in_eigen(matrix.derived());
  if constexpr (std::is_same_v<Element, Array>)
    return elements.empty() ? zeros(shape) : stack(elements, 0, location).reshape(shape, location);
  else
    return array(elements, shape, location);
}

/// A copy as a matrix of numbers, or under any transform as one of scalar Arrays.
template <class Matrix>
[[nodiscard]] Matrix to_eigen(Operand x) {
  const detail::CallSite site(x.location);
  const Shape& shape = x.array.shape();
  const bool is_vector = Matrix::IsVectorAtCompileTime && shape.size() == 1;
  const auto fits = [](int fixed, int most, Dim size) {
    return (fixed == Eigen::Dynamic || size == fixed) && (most == Eigen::Dynamic || size <= most);
  };
  const Shape sizes = !is_vector                       ? shape
                      : Matrix::ColsAtCompileTime == 1 ? Shape{shape[0], 1}
                                                       : Shape{1, shape[0]};
  if (sizes.size() != 2 ||
      !fits(Matrix::RowsAtCompileTime, Matrix::MaxRowsAtCompileTime, sizes[0]) ||
      !fits(Matrix::ColsAtCompileTime, Matrix::MaxColsAtCompileTime, sizes[1]))
    throw Error("an array of shape " + to_string(shape) + " does not fit this type of Eigen's");

  std::vector<typename Matrix::Scalar> elements;
  if constexpr (std::is_same_v<typename Matrix::Scalar, Array>)
    elements = unstack(ravel(x));
  else
    elements = x.array.to_vector<typename Matrix::Scalar>();
  Matrix matrix;
  matrix.resize(sizes[0].value(), sizes[1].value());
  auto next = elements.begin();
  for (Eigen::Index i = 0; i < matrix.rows(); ++i)
    for (Eigen::Index j = 0; j < matrix.cols(); ++j) matrix(i, j) = *next++;
  return matrix;
}

namespace detail {

template <EigenDense M>
  requires Number<typename M::Scalar>
struct Adapter<M> {
  static Array to_array(const M& matrix, Location location) { return from_eigen(matrix, location); }

  template <class Same>
  static auto view_of(Same& matrix)
    requires((M::Flags & Eigen::DirectAccessBit) != 0)
  {
    if constexpr (M::IsVectorAtCompileTime)
      return strided(matrix.data(), {matrix.size()}, {matrix.innerStride()});
    else
      return strided(matrix.data(), {matrix.rows(), matrix.cols()},
                     {matrix.rowStride(), matrix.colStride()});
  }
};

/// As a tree, its leaves are in row-major order, however it is stored.
template <int rows, int columns, int options, int most_rows, int most_columns>
struct Adapter<Eigen::Matrix<Array, rows, columns, options, most_rows, most_columns>> {
  static constexpr bool is_tree = true;

  template <class M, class Sized, class Visit>
  static void for_each_part(const M& matrix, Sized sized, Visit visit) {
    sized(matrix.rows());
    sized(matrix.cols());
    for (Eigen::Index i = 0; i < matrix.rows(); ++i)
      for (Eigen::Index j = 0; j < matrix.cols(); ++j) visit(matrix(i, j));
  }
};

}  // namespace detail
}  // namespace cotan
