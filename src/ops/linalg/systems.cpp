// Triangular factorisations, and the systems that they solve.
#include "ops/linalg/matrices.hpp"
#include "ops/selection.hpp"

#include <cotan/linalg.hpp>
#include <cotan/products.hpp>

namespace cotan {
namespace detail::dense {
namespace {

using namespace loops;

constexpr Triangle lower{.is_lower = true}, unit_lower{.is_lower = true, .is_unit = true};

// Generated code holds a pivot's row as a float.
constexpr std::int64_t most_pivoted_rows = 1 << 24;
constexpr std::int64_t least_size_to_cut = 256;

// Pivots are clamped, as a call that was skipped after a failed check leaves any bits there.
void lower_row_order(Lowering& at) {
  Builder& out = at.out();
  const Shape& shape = at.result().shape;
  const Dim steps = at.operand(0).shape.back();
  const Value result = at.result_buffer();
  Shape lanes = shape;
  lanes.back() = 1;
  at.for_each(LoopKind::parallel, lanes, [&](Position position) {
    const Affine first = flat_index(position, shape);
    const auto entry = [&](Value i) { return Address{result, first + affine(i)}; };
    out.loop(LoopKind::serial, shape.back(),
             [&](Value i) { out.store(entry(i), convert(i, i32)); });
    out.loop(LoopKind::serial, steps, [&](Value step) {
      const Value row = at.params().ints[0] != 0 ? out.size(steps - 1) - step : step;
      position.back() = affine(row);
      const Value other =
          max(min(convert(at.read(0, position), i64), out.size(shape.back() - 1)), 0);
      const Value own = out.load(entry(row));
      out.store(entry(row), out.load(entry(other)));
      out.store(entry(other), own);
    });
  });
}

// (pivots) -> the row that each row comes from. Its int says to undo the exchanges.
const Primitive row_order_p{
    .name = "row_order",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      Shape shape = in[0]->shape;
      shape.back() = params.dims[0];
      return {{i32, shape}};
    },
    .joint_batch = batch_matrices,
    .lowering = {.kernel = lower_row_order},
};

// From a x = b follows a dx = db - da x.
Array solution_tangent(const Tangents& op, In matrix_tangent, bool is_transposed) {
  Arrays operands(op.operands);
  operands[1] = op.tangents[1];
  if (matrix_tangent.has_value()) {
    const Array change =
        matmul(is_transposed ? transposed(matrix_tangent) : matrix_tangent, op.result);
    operands[1] = operands[1].has_value() ? operands[1] - change : -change;
  }
  return operands[1].has_value() ? bind_one(op.primitive, operands, op.params) : Array();
}

void transpose_solution(Transposition& op, std::size_t flag) {
  Arrays operands(op.operands);
  operands[1] = op.cotangent();
  Params params = op.params;
  params.ints[flag] = 1 - params.ints[flag];
  op.add(1, bind_one(op.primitive, operands, params));
}

// With x = l^-1 da l^-T, l changes by l times the lower half of x. That takes no account of zeros,
// so a large matrix is cut in four, which saves three fifths of the work each time.
Array cholesky_tangent(In l, In change, int cuts_left = 2) {
  const Dim size = rows_of(l);
  if (cuts_left == 0 || !size.is_constant() || size < least_size_to_cut) {
    const Array x = substitute(l, transposed(substitute(l, change, lower)), lower);
    const Array depth = depth_below_diagonal(l);
    return matmul(l, where(depth > 0, x, where(depth == 0, scale(x, 0.5), 0)));
  }
  const std::int64_t half = size.value() / 2, rest = size.value() - half;
  const auto side = [&](In a) { return columns_from(rows_from(a, half, rest), 0, half); };
  const auto end = [&](In a) { return columns_from(rows_from(a, half, rest), half, rest); };
  const Array top = corner(l, half, half);
  const Array top_change = cholesky_tangent(top, corner(change, half, half), cuts_left - 1);
  const Array side_change =  // transposed
      substitute(top, transposed(side(change)) - matmul(top_change, transposed(side(l))), lower);
  const Array taken = matmul(side(l), side_change);
  const Array end_change =
      cholesky_tangent(end(l), end(change) - taken - transposed(taken), cuts_left - 1);
  return concatenate(
      {padded(top_change, half, size), concatenate({transposed(side_change), end_change}, -1)}, -2);
}

// With x = l^-1 p da u^-1, l changes by l times what is below the diagonal of x, and u by the rest
// times u. Each is written as a difference, which also serves the part that is not square.
Dual differentiate_lu(const Application& op, std::span<const Array> tangents,
                      const RegionTransforms& /*transforms*/) {
  const Arrays results = bind_all(op.primitive, op.operands, op.params);
  const Array& lu = results[0];
  const Dim rows = rows_of(lu), columns = columns_of(lu), k = op.params.dims[0];
  const Array square = corner(lu, k, k), change = exchange_rows(tangents[0], results[1]);
  const Array l = strictly_lower(corner(lu, rows, k)) + eye(rows, k, dtype_in(lu));
  const Array u = upper_part(corner(lu, k, columns));

  const Array over_u = divide_by_upper(corner(change, rows, k), square);
  const Array x = substitute(square, corner(over_u, k, k), unit_lower);
  const Array l_change = over_u - matmul(l, upper_part(x));
  const Array u_change =
      substitute(square, corner(change, k, columns), unit_lower) - matmul(strictly_lower(x), u);
  return {results,
          {where(depth_below_diagonal(lu) > 0, padded(l_change, rows, columns),
                 padded(u_change, rows, columns)),
           Array()}};
}

Arrays factor_lu(const Call& call) {
  if (rows_of(call.a).is_constant() && rows_of(call.a) > most_pivoted_rows)
    fail("an LU factorisation takes at most {} rows, not {}", most_pivoted_rows, spec_of(call.a));
  return bind_all(lu_p, {&call.a, 1}, {{}, {call.shorter_side()}});
}

}  // namespace

const Primitive cholesky_p{
    .name = "cholesky",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {*in[0]}; },
    .jvp =
        [](const Tangents& op) {
          // A failure that the caller discards must add nothing to a gradient.
          const Array has_failed = expand_dims(any(isnan(diagonal_of(op.result)), -1), {-2, -1});
          const Array l = where(has_failed, identity(spec_of(op.result)), op.result);
          return scale(cholesky_tangent(l, op.tangents[0]),
                       where(has_failed, NAN, constant_like(1, l)));
        },
    .joint_batch = batch_matrices,
};

const Primitive solve_triangular_p{
    .name = "solve_triangular",
    .infer = infer_solution,
    .jvp =
        [](const Tangents& op) {
          const Triangle triangle = Triangle::of(op.params);
          Array change = op.tangents[0];
          if (change.has_value()) {
            const Array depth = depth_below_diagonal(change);
            const int least = triangle.is_unit ? 1 : 0;
            change = where(triangle.is_lower ? depth >= least : depth <= -least, change, 0);
          }
          return solution_tangent(op, change, triangle.is_transposed);
        },
    .transpose = [](Transposition& op, const RegionTransforms&) { transpose_solution(op, 1); },
    .joint_batch = batch_matrices,
};

const Primitive lu_p{
    .name = "lu",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      return {*in[0], {i32, stacked(batch_of(in[0]->shape), params.dims)}};
    },
    .joint_jvp = differentiate_lu,
    .linearize = differentiate_lu,
    .joint_batch = batch_matrices,
};

const Primitive solve_p{
    .name = "solve",
    .infer = infer_solution,
    .jvp =
        [](const Tangents& op) {
          return solution_tangent(op, op.tangents[0], op.params.ints[0] != 0);
        },
    .transpose = [](Transposition& op, const RegionTransforms&) { transpose_solution(op, 0); },
    .joint_batch = batch_matrices,
};

const Savable systems_primitives{&row_order_p, &cholesky_p, &solve_triangular_p, &lu_p, &solve_p};

Array substitute(In a, In b, Triangle triangle) {
  return bind_one(solve_triangular_p, {a, b}, {triangle.ints()});
}

Array divide_by_upper(In b, In u) {
  return transposed(substitute(u, transposed(b), {.is_transposed = true}));
}

Array exchange_rows(In x, In pivots, bool undoes) {
  const Array order = bind_one(row_order_p, {pivots}, {{undoes}, {rows_of(x)}});
  return take_along_axis(x, expand_dims(order, -1), -2, {.mode = OutOfRange::clip});
}

Array solve_with_lu(In lu, In pivots, In b, bool is_transposed) {
  if (!is_transposed)
    return substitute(lu, substitute(lu, exchange_rows(b, pivots), unit_lower), {});
  const Array y = substitute(lu, b, {.is_transposed = true});
  return exchange_rows(substitute(lu, y, {true, true, true}), pivots, true);
}

Array solve_square(In a, In b) {
  Arrays operands{a, b};
  if (!known_at_most(rows_of(a), most_unrolled_size))
    operands.append(bind_all(lu_p, Arrays{stop_gradient(a)}, {{}, {rows_of(a)}}));
  return bind_one(solve_p, operands, {{0}});
}

}  // namespace detail::dense

namespace linalg {

using namespace detail;
using namespace detail::dense;

Array cholesky(Operand a, const CholeskyOptions& options) {
  const Call call("cholesky", a, Call::Needs::square);
  const Array l = bind_one(cholesky_p, {symmetric_part(call.a)});
  return call.result(options.upper ? transposed(l) : l);
}

LuFactors lu_factor(Operand a) {
  const Call call("lu_factor", a, Call::Needs::any_matrix);
  const Arrays factors = factor_lu(call);
  return {call.result(factors[0]), factors[1]};
}

Lu lu(Operand a) {
  const Call call("lu", a, Call::Needs::any_matrix);
  const Arrays factors = factor_lu(call);
  const Dim rows = rows_of(call.a), k = call.shorter_side();
  const DType dtype = dtype_in(call.a);
  const Array unit = identity({dtype, stacked(batch_of(call.a), {rows, rows})});
  return {call.result(exchange_rows(unit, factors[1], true)),
          call.result(strictly_lower(corner(factors[0], rows, k)) + eye(rows, k, dtype)),
          call.result(upper_part(rows_from(factors[0], 0, k)))};
}

Array solve(Operand a, Operand b) {
  const Call call("solve", a, b, Call::Needs::square);
  return call.solution(solve_square(call.a, call.b));
}

Array solve_triangular(Operand a, Operand b, const SolveTriangularOptions& options) {
  const Call call("solve_triangular", a, b, Call::Needs::square);
  return call.solution(
      substitute(call.a, call.b, {options.lower, options.trans, options.unit_diagonal}));
}

Array cho_solve(Operand factor, Operand b, const CholeskyOptions& options) {
  const Call call("cho_solve", factor, b, Call::Needs::square);
  const Array y = substitute(call.a, call.b, {!options.upper, options.upper});
  return call.solution(substitute(call.a, y, {!options.upper, !options.upper}));
}

Array lu_solve(const LuFactors& factors, Operand b, const LuSolveOptions& options) {
  const Call call("lu_solve", {factors.lu, b.location}, b, Call::Needs::square);
  const Spec& pivots = spec_of(factors.pivots);
  const Dim size = rows_of(call.a);
  if (pivots.shape != stacked(batch_of(factors.lu), {size}) || !is_signed_integer(pivots.dtype))
    fail("lu_solve needs an integer pivot for each row of {}, as lu_factor gives, not {}",
         spec_of(factors.lu), pivots);
  const Array checked = reshape(checked_index(factors.pivots, size, OutOfRange::error),
                                stacked(batch_of(call.a), {size}));
  return call.solution(solve_with_lu(call.a, checked, call.b, options.trans));
}

Array inv(Operand a) {
  const Call call("inv", a, Call::Needs::square);
  return call.result(solve_square(call.a, identity(spec_of(call.a))));
}

}  // namespace linalg
}  // namespace cotan
