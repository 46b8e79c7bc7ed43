// Every op on values is an indexed read, arithmetic and an indexed sum, which fuse into one pass
// over the entries. So all transforms and devices apply.
#include "libraries/sparse_matrix/structure.hpp"

#include <cotan/detail/readable.hpp>
#include <cotan/index.hpp>
#include <cotan/sparse_matrix.hpp>

#include <fmt/core.h>

#include <algorithm>

namespace cotan {
namespace detail {

struct SparseMatrixAccess {
  static SparseMatrix make(std::shared_ptr<const MatrixStructure> structure, Array values) {
    SparseMatrix matrix;
    matrix.values_ = std::move(values);
    matrix.pattern_digest_ = structure->digest;
    matrix.structure_ = std::move(structure);
    return matrix;
  }

  static const MatrixStructure& structure(const SparseMatrix& matrix) {
    if (!matrix.structure_)
      throw Error("this SparseMatrix is empty: it was default-constructed or moved from");
    return *matrix.structure_;
  }
};

}  // namespace detail

namespace {

using detail::CallSite;
using detail::MatrixStructure;
using detail::Placement;
using detail::Positions;
using Access = detail::SparseMatrixAccess;

std::string type_of(const Array& x) { return to_string(Spec{x.dtype(), x.shape()}); }

// A scalar stands for the same value at each.
Array one_for_each(const Array& values, std::int64_t count, std::string_view what) {
  if (values.ndim() == 0) return full({count}, values);
  if (values.shape() != Shape{count})
    throw Error(fmt::format("a sparse matrix needs one value for each of its {} {}, not {}", count,
                            what, type_of(values)));
  return values;
}

// Transforms may have put any array in a tree.
const MatrixStructure& checked(const SparseMatrix& x) {
  const MatrixStructure& structure = Access::structure(x);
  if (x.values().shape() != Shape{structure.pattern.size()})
    throw Error(fmt::format(
        "this sparse matrix has {} entries, but its values are {}. Use a batch of matrices inside "
        "vmap",
        structure.pattern.size(), type_of(x.values())));
  return structure;
}

template <class T>
std::vector<T> read_now(const Array& x, std::string_view needs) {
  if (!detail::can_read(x))
    throw Error(fmt::format(
        "{} to be known while tracing, as a pattern is fixed. Make the SparseMatrix outside, and "
        "give it traced values with with_values",
        needs));
  return x.to_vector<T>();
}

Positions positions_in(const Array& indices, std::string_view what) {
  if (indices.ndim() != 1 || !is_integer(indices.dtype()))
    throw Error(fmt::format("from_triplets needs a vector of integers as the {}, not {}", what,
                            type_of(indices)));
  return read_now<std::int64_t>(indices, fmt::format("from_triplets needs its {}", what));
}

// Sums the slices of `terms` into `count` bins.
Array binned(const Array& terms, const Array& bins, std::int64_t count) {
  Shape shape = terms.shape();
  shape[0] = count;
  const Array empty = zeros(shape, terms.dtype());
  return bins.size() == 0 ? empty : empty.at(bins).add(terms);
}

SparseMatrix placed(const Placement& placement, const Array& values) {
  return Access::make(placement.structure, binned(values, array(placement.entries),
                                                  placement.structure->pattern.size()));
}

// Adds `values(k) * x(from(k))` to `y(to(k))`, along one axis of `x` and `y`.
Array contract(const Array& values, const Array& from, const Array& to, std::int64_t count,
               const Array& x, std::int64_t axis) {
  const DType dtype = promote_types(values.dtype(), x.dtype());
  const DType wide = is_floating(dtype) ? promote_types(dtype, f32) : dtype;
  Shape column(std::vector<Dim>(x.ndim(), 1));
  column[0] = values.size();
  const Array terms = values.astype(wide).reshape(column) * moveaxis(x, axis, 0)(from).astype(wide);
  return moveaxis(binned(terms, to, count), 0, axis).astype(dtype);
}

SparseMatrix combined(std::string_view op, const SparseMatrix& a, const SparseMatrix& b,
                      Array (*combine)(Operand, Operand)) {
  const CallSite site{Location()};
  const MatrixStructure &first = checked(a), &second = checked(b);
  if (a.shape() != b.shape())
    throw Error(fmt::format("{} needs sparse matrices of one shape, not {} and {}", op,
                            to_string(a.shape()), to_string(b.shape())));
  if (first.digest == second.digest) return a.with_values(combine(a.values(), b.values()));

  const DefaultDevice device(a.values());
  const auto both = [&](Positions SparsityPattern::* field) {
    Positions joined = first.pattern.*field;
    joined.insert(joined.end(), (second.pattern.*field).begin(), (second.pattern.*field).end());
    return joined;
  };
  return placed(MatrixStructure::place(both(&SparsityPattern::row_indices),
                                       both(&SparsityPattern::column_indices), a.shape()),
                concatenate({a.values(), combine(scalar(0, a.values().dtype()), b.values())}));
}

SparseMatrix scaled(const SparseMatrix& x, const Operand& number, Array (*op)(Operand, Operand)) {
  const CallSite site(number.location);
  checked(x);
  if (number.array.ndim() != 0)
    throw Error(
        fmt::format("a sparse matrix can be scaled by a scalar, not by {}. Use matmul, or "
                    "with_values to act on each entry",
                    type_of(number.array)));
  return x.with_values(op(x.values(), number));
}

}  // namespace

SparseMatrix::SparseMatrix(const SparsityPattern& pattern, Operand values) {
  const CallSite site(values.location);
  const Placement placement = MatrixStructure::place(pattern.row_indices, pattern.column_indices,
                                                     {pattern.rows, pattern.columns});
  if (placement.structure->pattern != pattern)
    throw Error(
        "a SparsityPattern needs entries in order of row and then of column, with no repeats, and "
        "row_starts that agree. Use SparseMatrix::from_triplets for any order");
  *this = Access::make(placement.structure, one_for_each(values.array, pattern.size(), "entries"));
}

SparseMatrix SparseMatrix::from_triplets(Operand rows, Operand columns, Operand values,
                                         const Shape& shape) {
  const CallSite site(rows.location);
  const DefaultDevice device(values.array);
  const Placement placement = MatrixStructure::place(positions_in(rows.array, "rows"),
                                                     positions_in(columns.array, "columns"), shape);
  return placed(placement, one_for_each(values.array, std::ssize(placement.entries), "triplets"));
}

SparseMatrix SparseMatrix::from_dense(Operand dense) {
  const CallSite site(dense.location);
  const Array& x = dense.array;
  const DefaultDevice device(x);
  if (x.ndim() != 2) throw Error(fmt::format("from_dense needs a matrix, not {}", type_of(x)));
  const std::vector<bool> is_entry = read_now<bool>(x != 0, "from_dense needs its matrix");
  const std::int64_t width = x.shape(1);
  Positions rows, columns;
  for (std::int64_t k = 0; k < std::ssize(is_entry); ++k)
    if (is_entry[k]) {
      rows.push_back(k / width);
      columns.push_back(k % width);
    }
  const auto structure = MatrixStructure::place(rows, columns, x.shape()).structure;
  return Access::make(structure, x(structure->indices().rows, structure->indices().columns));
}

const SparsityPattern& SparseMatrix::pattern(Location location) const {
  const CallSite site(location);
  return Access::structure(*this).pattern;
}

Shape SparseMatrix::shape(Location location) const {
  return {pattern(location).rows, pattern(location).columns};
}

SparseMatrix SparseMatrix::with_values(Operand values) const {
  const CallSite site(values.location);
  const DefaultDevice device(values_);
  const std::int64_t count = pattern().size();
  return Access::make(structure_, one_for_each(values.array, count, "entries"));
}

Array SparseMatrix::to_dense(Location location) const {
  const CallSite site(location);
  const DefaultDevice device(values_);
  const auto& [rows, columns] = checked(*this).indices();
  return zeros(shape(), values_.dtype()).at(rows, columns).add(values_);
}

Array SparseMatrix::diagonal(Location location) const {
  const CallSite site(location);
  const DefaultDevice device(values_);
  const auto& [rows, columns] = checked(*this).indices();
  const Array by_row =
      binned(where(rows == columns, values_, zeros({}, values_.dtype())), rows, pattern().rows);
  return by_row(slice(0, pattern().columns));
}

SparseMatrix SparseMatrix::T(Location location) const {
  const CallSite site(location);
  const DefaultDevice device(values_);
  return placed(checked(*this).transposed(), values_);
}

Array matmul(const SparseMatrix& a, Operand b) {
  const CallSite site(b.location);
  const DefaultDevice device(a.values());
  const auto& [rows, columns] = checked(a).indices();
  const std::int64_t axis = b.array.ndim() == 1 ? -1 : -2;
  if (b.array.ndim() == 0 || b.array.shape(axis) != a.pattern().columns)
    throw Error(fmt::format(
        "matmul needs the last size of the sparse matrix {} to equal the {} size of {}",
        to_string(a.shape()), b.array.ndim() > 2 ? "second to last" : "first", type_of(b.array)));
  return contract(a.values(), columns, rows, a.pattern().rows, b.array, axis);
}

Array matmul(Operand a, const SparseMatrix& b) {
  const CallSite site(a.location);
  const DefaultDevice device(b.values());
  const auto& [rows, columns] = checked(b).indices();
  if (a.array.ndim() == 0 || a.array.shape(-1) != b.pattern().rows)
    throw Error(fmt::format(
        "matmul needs the last size of {} to equal the first size of the sparse matrix {}",
        type_of(a.array), to_string(b.shape())));
  return contract(b.values(), rows, columns, b.pattern().columns, a.array, -1);
}

SparseMatrix transpose(const SparseMatrix& x, Location location) { return x.T(location); }

Array sum(const SparseMatrix& x, const Axes& axes, Location location) {
  const CallSite site(location);
  const DefaultDevice device(x.values());
  const auto& [rows, columns] = checked(x).indices();
  bool is_summed[] = {axes.is_every(), axes.is_every()};
  for (const std::int64_t axis : axes.list())
    if (axis < -2 || axis > 1 || std::exchange(is_summed[(axis + 2) % 2], true))
      throw Error(
          fmt::format("sum over a sparse matrix takes each of the axes 0 and 1 at most "
                      "once, so it cannot take axis {}",
                      axis));
  if (is_summed[0] && is_summed[1]) return sum(x.values());
  if (!is_summed[0] && !is_summed[1]) return x.to_dense();
  const Array terms = sum(x.values(), {});  // over no axes, it only widens
  return is_summed[0] ? binned(terms, columns, x.pattern().columns)
                      : binned(terms, rows, x.pattern().rows);
}

SparseMatrix operator+(const SparseMatrix& a, const SparseMatrix& b) {
  return combined("add", a, b, add);
}
SparseMatrix operator-(const SparseMatrix& a, const SparseMatrix& b) {
  return combined("subtract", a, b, subtract);
}
SparseMatrix operator-(const SparseMatrix& x) {
  checked(x);
  return x.with_values(-x.values());
}
SparseMatrix operator*(const SparseMatrix& x, Operand factor) {
  return scaled(x, factor, multiply);
}
SparseMatrix operator*(Operand factor, const SparseMatrix& x) {
  return scaled(x, factor, multiply);
}
SparseMatrix operator/(const SparseMatrix& x, Operand divisor) {
  return scaled(x, divisor, divide);
}

}  // namespace cotan
