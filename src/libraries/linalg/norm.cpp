#include <cotan/device.hpp>
#include <cotan/linalg.hpp>
#include <cotan/rearrange.hpp>

#include <fmt/format.h>

#include <cmath>

namespace cotan::linalg {
namespace {

// Applies `f` to `x` as f32 or f64, and rounds once at the end.
template <class F>
Array in_floats(const Operand& x, const F& f) {
  const detail::CallSite site(x.location);
  const DefaultDevice device(x.array);
  const Array real = is_floating(x.array.dtype()) ? x.array : x.array / 1;
  return itemsize(real.dtype()) == 2 ? f(real.astype(f32)).astype(real.dtype()) : f(real);
}

std::string describe(const Array& x) { return to_string(Spec{x.dtype(), x.shape()}); }

// Of sizes, so with none it is zero.
Array largest(const Array& sizes, const Axes& axes, KeepDims keep) {
  return sizes.size() == 0 ? sum(sizes, axes, keep) : amax(sizes, axes, keep);
}

Array of_vectors(const Array& x, double ord, const Axes& axes, KeepDims keep) {
  if (std::isnan(ord)) throw Error("the ord of a norm cannot be NaN");
  if (ord == 2) return sqrt(sum(square(x), axes, keep));
  if (ord == 1) return sum(abs(x), axes, keep);
  if (ord == 0) return sum((x != 0).astype(x.dtype()), axes, keep);
  if (std::isinf(ord)) return ord > 0 ? largest(abs(x), axes, keep) : amin(abs(x), axes, keep);
  return pow(sum(pow(abs(x), ord), axes, keep), 1 / ord);
}

Array of_matrices(const Array& a, const NormOrder& ord) {
  const KeepDims drop(false);
  if (ord.name == "fro") return of_vectors(a, 2, {-2, -1}, drop);
  if (ord.name == "nuc") return sum(svdvals(a), -1);
  const double kind = std::abs(ord.number);
  if (kind != 1 && kind != 2 && !std::isinf(kind))
    throw Error(fmt::format(
        R"(the ord of a matrix norm is "fro", "nuc", or 1, 2 or infinity of either sign, not {})",
        ord.name.empty() ? fmt::format("{}", ord.number) : '"' + ord.name + '"'));
  const Array sizes = kind == 2 ? svdvals(a) : sum(abs(a), kind == 1 ? -2 : -1);
  return ord.number > 0 ? largest(sizes, -1, drop) : amin(sizes, -1);
}

// With the two axes moved to the end, in this order.
Array as_matrices(const Array& x, const Axes& pair) {
  const auto from_front = [&](std::int64_t axis) { return axis < 0 ? axis + x.ndim() : axis; };
  const std::int64_t rows = from_front(pair.list()[0]), columns = from_front(pair.list()[1]);
  if (rows == columns || std::min(rows, columns) < 0 || std::max(rows, columns) >= x.ndim())
    throw Error(fmt::format("a matrix norm needs two different axes of {}, not {} and {}",
                            describe(x), pair.list()[0], pair.list()[1]));
  return moveaxis(moveaxis(x, rows, -1), columns > rows ? columns - 1 : columns, -1);
}

Array of_either(const Array& x, const NormOrder& ord, const Axes& axes, KeepDims keep) {
  const std::size_t count = axes.is_every() ? x.ndim() : axes.list().size();
  if (count == 1 && ord.name.empty()) return of_vectors(x, ord.number, axes, keep);
  if (count == 1)
    throw Error(fmt::format(R"(the ord of a vector norm is a number, not "{}")", ord.name));
  if (count != 2)
    throw Error(fmt::format(
        "a norm with an ord is over one axis or two, not {} of {}. For more, use vector_norm",
        count, describe(x)));
  const Axes pair = axes.is_every() ? Axes{0, 1} : axes;
  const Array result = of_matrices(as_matrices(x, pair), ord);
  return keep.keep ? expand_dims(result, pair) : result;
}

}  // namespace

Array norm(Operand x) { return norm(std::move(x), {}); }

Array norm(Operand x, const NormOptions& options) {
  return in_floats(x, [&](const Array& real) {
    const KeepDims keep(options.keepdims);
    return options.ord ? of_either(real, *options.ord, options.axis, keep)
                       : of_vectors(real, 2, options.axis, keep);
  });
}

Array vector_norm(Operand x, const VectorNormOptions& options) {
  return in_floats(x, [&](const Array& real) {
    return of_vectors(real, options.ord, options.axis, KeepDims(options.keepdims));
  });
}

Array matrix_norm(Operand a, const MatrixNormOptions& options) {
  return in_floats(a, [&](const Array& real) {
    if (real.ndim() < 2)
      throw Error("matrix_norm needs a matrix or a batch of them, not " + describe(real));
    const Array result = of_matrices(real, options.ord);
    return options.keepdims ? expand_dims(result, {-2, -1}) : result;
  });
}

}  // namespace cotan::linalg
