// Functions of a square matrix: determinants, powers and the exponential.
#include "ops/branch.hpp"
#include "ops/linalg/matrices.hpp"
#include "ops/loop.hpp"

#include <cotan/linalg.hpp>
#include <cotan/products.hpp>

namespace cotan {
namespace detail::dense {
namespace {

using loops::Reduction;

Array inverse_of(In a) { return solve_square(a, identity(spec_of(a))); }
Array inner_product(In tangent, In slopes, bool keeps_axes = false) {
  return reduce_last(Reduction::sum, scale(tangent, slopes), 2, keeps_axes);
}
Array as_matrix(In numbers) { return expand_dims(numbers, {-2, -1}); }

// Numbers whose product is the determinant: the pivots, negated where rows were exchanged.
Array signed_pivots(In a) {
  const Arrays factors = bind_all(lu_p, Arrays{stop_gradient(a)}, {{}, {rows_of(a)}});
  const Array pivots = diagonal_of(factors[0]);
  return where(factors[1] == iota(rows_of(a), i32), pivots, -pivots);
}
Array product_of_pivots(In a) { return reduce_last(Reduction::product, signed_pivots(a), 1); }

// Those of u diag(s) v^T are u diag(c) v^T up to a sign, where c(i) is the product of the other s.
Array cofactors_by_svd(In a) {
  const Arrays parts = bind_all(svd_p, {&a, 1}, {{}, {rows_of(a)}});
  const Array &s = parts[0], &u = parts[1], vh = transposed(parts[2]);
  const Array others = reduce_columns(Reduction::product,
                                      where(depth_below_diagonal(a) == 0, 1, expand_dims(s, -1)));
  const Array orientation = reduce_last(Reduction::product, sign(signed_pivots(matmul(u, vh))), 1);
  return matmul(u * others, vh) * as_matrix(orientation);
}

// The inverse times the determinant is accurate however ill-conditioned, unless one of them is out
// of range.
Arrays expand_cofactors(const Application& op) {
  const Array& a = op[0];
  const Array det = as_matrix(product_of_pivots(a)), usual = det * transposed(inverse_of(a));
  const Array is_usual =
      (abs(det) >= least_normal(dtype_in(a))) & all(isfinite(usual), {-2, -1}, keepdims);
  return bind_branch(cast(all(is_usual), i64), 2, [&](std::size_t all_are_usual) {
    return Arrays{all_are_usual != 0 ? usual : where(is_usual, usual, cofactors_by_svd(a))};
  });
}

const Primitive cofactors_p{
    .name = "cofactors",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {*in[0]}; },
    .jvp =
        [](const Tangents& op) {
          const Array &change = op.tangents[0], inverse = transposed(inverse_of(op[0]));
          return scale(inner_product(change, inverse, true), op.result) -
                 matmul(op.result, matmul(transposed(change), inverse));
        },
    .joint_batch = batch_matrices,
    .expand = expand_cofactors,
};

const Primitive det_p{
    .name = "det",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs {
      return {{in[0]->dtype, batch_of(in[0]->shape)}};
    },
    .jvp =
        [](const Tangents& op) {
          return inner_product(op.tangents[0], bind_one(cofactors_p, {op[0]}));
        },
    .joint_batch = batch_matrices,
    .expand = [](const Application& op) { return Arrays{product_of_pivots(op[0])}; },
};

// (a, the logarithm of the size of its determinant) -> the latter.
const Primitive logabsdet_p{
    .name = "logabsdet",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {*in[1]}; },
    .jvp =
        [](const Tangents& op) {
          return inner_product(op.tangents[0], transposed(inverse_of(op[0])));
        },
    .joint_batch = batch_matrices,
    .expand = [](const Application& op) { return Arrays{op[1]}; },
};

const Savable functions_primitives{&cofactors_p, &det_p, &logabsdet_p};

// Up to 3 by 3, as a polynomial: that is fastest, and has every derivative everywhere.
Array expand_by_minors(In a) {
  const auto at = [&](int i, int j) { return a(ellipsis, i, j); };
  if (rows_of(a) == 1) return at(0, 0);
  const int last = static_cast<int>(rows_of(a).value()) - 1;
  const auto minor = [&](int j, int k) {
    return at(last - 1, j) * at(last, k) - at(last - 1, k) * at(last, j);
  };
  if (rows_of(a) == 2) return minor(0, 1);
  return at(0, 0) * minor(1, 2) - at(0, 1) * minor(0, 2) + at(0, 2) * minor(0, 1);
}

// A Padé approximant of the exponential is exact to rounding up to a 1-norm of `reach`. These are
// from Higham, "The scaling and squaring method for the matrix exponential revisited", 2005.
struct Pade {
  int degree;
  double reach;

  [[nodiscard]] Array operator()(In a) const {
    std::vector<double> weights{1};
    for (int k = 1; k <= degree; ++k)
      weights.push_back(weights.back() * (degree - k + 1) / (k * (2 * degree - k + 1)));
    Arrays powers{identity(spec_of(a)), matmul(a, a)};  // of the square
    while (powers.size() < 4) powers.push_back(matmul(powers.back(), powers[1]));

    const auto every_other_term = [&](int first) {
      Array low, high;
      for (int k = 0; first + 2 * k <= degree; ++k) {
        Array& part = k < 4 ? low : high;
        part = add_tangents(part, weights[first + 2 * k] * powers[k < 4 ? k : k - 3]);
      }
      return high.has_value() ? low + matmul(powers[3], high) : low;
    };
    const Array even = every_other_term(0), odd = matmul(a, every_other_term(1));
    return solve_square(even - odd, even + odd);
  }
};

}  // namespace
}  // namespace detail::dense

namespace linalg {

using namespace detail;
using namespace detail::dense;

Array det(Operand a) {
  const Call call("det", a, Call::Needs::square);
  const bool is_tiny = known_at_most(rows_of(call.a), 3) && rows_of(call.a) != 0;
  return call.result(is_tiny ? expand_by_minors(call.a) : bind_one(det_p, {call.a}));
}

Slogdet slogdet(Operand a) {
  const Call call("slogdet", a, Call::Needs::square);
  const Array pivots = signed_pivots(call.a);
  const Array size = reduce_last(Reduction::sum, log(abs(pivots)), 1);
  return {call.result(reduce_last(Reduction::product, sign(pivots), 1) + 0),  // never -0
          call.result(bind_one(logabsdet_p, {call.a, size}))};
}

Array matrix_power(Operand a, std::int64_t n) {
  const CallSite site(a.location);
  const DefaultDevice device(a.array);
  Array like = checked_matrix("matrix_power", a.array, Call::Needs::square);
  if (n == 0) return identity(spec_of(like));
  if (n < 0) promote("matrix_power", Domain::floats, {&like, 1});
  Array power = n < 0 ? inverse_of(widened(like)) : widened(like), product;
  const auto bits = static_cast<std::uint64_t>(n);
  for (std::uint64_t rest = n < 0 ? -bits : bits; rest != 0; rest /= 2) {
    if (rest % 2 == 1) product = product.has_value() ? matmul(product, power) : power;
    if (rest > 1) power = matmul(power, power);
  }
  return narrowed(product, like);
}

// Each matrix is halved until the approximant reaches it, and the result squared as often. Each
// squaring doubles the rounding error, so that is in f64.
Array expm(Operand a) {
  const Call call("expm", a, Call::Needs::square);
  const Pade pade = dtype_in(call.a) == f64 ? Pade{13, 5.37} : Pade{7, 3.92};
  const Array norm = reduce_last(
      Reduction::max, reduce_columns(Reduction::sum, abs(stop_gradient(call.a))), 2, true);
  const Array halvings = where(isfinite(norm), ceil(log2(maximum(norm / pade.reach, 1))), 0);
  const Array most = reduce_last(Reduction::max, cast(halvings, i64), halvings.ndim());

  const Loop loop{.count = cast(most, index_spec.dtype, true),
                  .carries = {pade(cast(call.a * exp2(-halvings), f64))}};
  using ArraySpan = std::span<const Array>;
  const LoopResults squared = bind_loop(loop, [&](In step, ArraySpan so_far, ArraySpan) {
    return Arrays{where(step < halvings, matmul(so_far[0], so_far[0]), so_far[0])};
  });
  return call.result(cast(squared.carries[0], dtype_in(call.a)));
}

}  // namespace linalg
}  // namespace cotan
