// Factorisations with orthogonal factors, and what the singular values give.
#include "ops/linalg/matrices.hpp"

#include <cotan/linalg.hpp>
#include <cotan/products.hpp>

namespace cotan {
namespace detail::dense {
namespace {

using loops::Reduction;

Array as_row(In vector) { return expand_dims(vector, -2); }
Array as_column(In vector) { return expand_dims(vector, -1); }

// Zeros on the diagonal, where no derivative may see a division by zero.
Array reciprocals_off_diagonal(In x) {
  const Array is_diagonal = depth_below_diagonal(x) == 0;
  return where(is_diagonal, 0, 1 / where(is_diagonal, 1, x));
}

// The diagonal of `a^T tangent`.
Array column_products(In a, In tangent) {
  return squeeze(reduce_columns(Reduction::sum, scale(tangent, a)), -2);
}

// q^T dq is skew, and dr r^-1 is upper triangular. Their sum is known, which settles both.
Dual differentiate_qr(const Application& op, std::span<const Array> tangents,
                      const RegionTransforms& /*transforms*/) {
  const Dim k = op.params.dims[0];
  if (op.params.dims[1] != k)
    fail(
        "the complete qr of {} has no derivative, as its extra columns are arbitrary. Use "
        "QrMode::reduced",
        spec_of(op[0]));
  const Arrays results = bind_all(op.primitive, op.operands, op.params);
  const Array &q = results[0], &r = results[1];
  const Array over_r = divide_by_upper(columns_from(tangents[0], 0, k), corner(r, k, k));
  const Array both = matmul(transposed(q), over_r);
  const Array turn = strictly_lower(both) - transposed(strictly_lower(both));
  return {results,
          {over_r + matmul(q, turn - both),
           upper_part(matmul(transposed(q), tangents[0]) - matmul(turn, r))}};
}

// Equal eigenvalues make a slope infinite, which `scale` drops where the vectors are not used.
Dual differentiate_eigh(const Application& op, std::span<const Array> tangents,
                        const RegionTransforms& /*transforms*/) {
  const Arrays results = bind_all(op.primitive, op.operands, {{1}});
  const Array &values = results[0], &v = results[1];
  const Array image = matmul(tangents[0], v), change = column_products(v, image);
  if (op.params.ints[0] == 0) return {{values}, {change}};
  const Array slopes = reciprocals_off_diagonal(as_row(values) - as_column(values));
  return {results, {change, matmul(v, scale(matmul(transposed(v), image), slopes))}};
}

// In the singular bases, the change's symmetric part turns u and v alike, and its skew part turns
// them against each other.
Dual differentiate_svd(const Application& op, std::span<const Array> tangents,
                       const RegionTransforms& /*transforms*/) {
  const Dim columns = columns_of(op[0]);
  if (!op.params.dims.empty() && op.params.dims[0] != columns)
    fail(
        "the full svd of a matrix that is not square has no derivative, as its extra vectors are "
        "arbitrary. Use {{.full_matrices = false}} or svdvals");
  const Arrays results = bind_all(op.primitive, op.operands, {{}, {columns}});
  const Array &s = results[0], &u = results[1], &v = results[2];
  const Array image = matmul(tangents[0], v), change = column_products(u, image);
  if (op.params.dims.empty()) return {{s}, {change}};

  const Array p = matmul(transposed(u), image);
  const Array alike =
      scale(p + transposed(p), 0.5 * reciprocals_off_diagonal(as_row(s) - as_column(s)));
  const Array against =
      scale(p - transposed(p), 0.5 * reciprocals_off_diagonal(as_row(s) + as_column(s)));
  Array u_change = matmul(u, alike + against);
  if (rows_of(u) != columns) u_change += scale(image - matmul(u, p), 1 / as_row(s));
  return {results, {change, u_change, matmul(v, alike - against)}};
}

// (a, its pseudo-inverse) -> the latter. Through the SVD, the derivative would fail at equal
// singular values. This is Golub and Pereyra's, which holds wherever the rank is constant.
const Primitive pinv_p{
    .name = "pinv",
    .infer = [](const OperandSpecs& in, const Params&) -> Specs { return {*in[1]}; },
    .jvp =
        [](const Tangents& op) {
          // For a tall `a`, so each product is grouped to be no larger than it.
          const Array &a = op[0], &p = op.result, turned = transposed(op.tangents[0]);
          const Array outside_range = turned - matmul(matmul(turned, a), p);
          const Array moved = matmul(matmul(turned, transposed(p)), p);
          return matmul(matmul(p, transposed(p)), outside_range) +
                 (moved - matmul(matmul(p, a), moved)) - matmul(matmul(p, op.tangents[0]), p);
        },
    .joint_batch = batch_matrices,
    .expand = [](const Application& op) { return Arrays{op[1]}; },
};

Array made_tall(const Call& call) { return call.is_wide() ? transposed(call.a) : call.a; }

// Marks the singular values that count. NaN does, so that it spreads.
Array are_significant(In s, In tall, const linalg::RankOptions& options, double epsilons) {
  if (options.rtol && !(*options.rtol >= 0))
    fail("rtol must be zero or more, not {}", *options.rtol);
  const Array rtol = options.rtol ? Array(*options.rtol)
                                  : Array(rows_of(tall)) * (epsilons * epsilon_of(dtype_in(s)));
  return !(s <= rtol * reduce_last(Reduction::max, s, 1, true));
}

Array rank_of(In s, In is_significant) { return sum(is_significant & !isnan(s), -1); }

struct PseudoInverse {
  Array matrix, s, is_significant;

  PseudoInverse(const Call& call, const linalg::RankOptions& options, double epsilons) {
    const Array tall = made_tall(call);
    const Arrays parts = bind_all(svd_p, {&tall, 1}, {{}, {columns_of(tall)}});
    s = parts[0];
    is_significant = are_significant(s, tall, options, epsilons);
    const Array weights = where(is_significant, 1 / where(is_significant, stop_gradient(s), 1), 0);
    const Array value =
        matmul(stop_gradient(parts[2]) * as_row(weights), transposed(stop_gradient(parts[1])));
    matrix = bind_one(pinv_p, {tall, value});
    if (call.is_wide()) matrix = transposed(matrix);
  }
};

}  // namespace

const Primitive qr_p{
    .name = "qr",
    .infer = [](const OperandSpecs& in, const Params& params) -> Specs {
      const auto& [dtype, shape, weak] = *in[0];
      return {{dtype, stacked(batch_of(shape), {rows_of(shape), params.dims[1]})},
              {dtype, stacked(batch_of(shape), {params.dims[1], shape.back()})}};
    },
    .joint_jvp = differentiate_qr,
    .linearize = differentiate_qr,
    .joint_batch = batch_matrices,
};

const Primitive eigh_p{
    .name = "eigh",
    .infer =
        [](const OperandSpecs& in, const Params& params) {
          const auto& [dtype, shape, weak] = *in[0];
          Specs results{{dtype, stacked(batch_of(shape), {shape.back()})}};
          if (params.ints[0] != 0) results.push_back(*in[0]);
          return results;
        },
    .joint_jvp = differentiate_eigh,
    .linearize = differentiate_eigh,
    .joint_batch = batch_matrices,
};

const Primitive svd_p{
    .name = "svd",
    .infer =
        [](const OperandSpecs& in, const Params& params) {
          const auto& [dtype, shape, weak] = *in[0];
          Specs results{{dtype, stacked(batch_of(shape), {shape.back()})}};
          if (params.dims.empty()) return results;
          results.push_back({dtype, stacked(batch_of(shape), {rows_of(shape), params.dims[0]})});
          results.push_back({dtype, stacked(batch_of(shape), {shape.back(), shape.back()})});
          return results;
        },
    .joint_jvp = differentiate_svd,
    .linearize = differentiate_svd,
    .joint_batch = batch_matrices,
};

const Savable orthogonal_primitives{&pinv_p, &qr_p, &eigh_p, &svd_p};

}  // namespace detail::dense

namespace linalg {

using namespace detail;
using namespace detail::dense;

Qr qr(Operand a, const QrOptions& options) {
  const Call call("qr", a, Call::Needs::any_matrix);
  const Dim k = call.shorter_side();
  const Arrays parts = bind_all(qr_p, {&call.a, 1},
                                {{}, {k, options.mode == QrMode::complete ? rows_of(call.a) : k}});
  return {call.result(parts[0]), call.result(parts[1])};
}

Eigh eigh(Operand a) {
  const Call call("eigh", a, Call::Needs::square);
  const Arrays parts = bind_all(eigh_p, Arrays{symmetric_part(call.a)}, {{1}});
  return {call.result(parts[0]), call.result(parts[1])};
}

Array eigvalsh(Operand a) {
  const Call call("eigvalsh", a, Call::Needs::square);
  return call.result(bind_one(eigh_p, {symmetric_part(call.a)}, {{0}}));
}

Svd svd(Operand a, const SvdOptions& options) {
  const Call call("svd", a, Call::Needs::any_matrix);
  const Array tall = made_tall(call);
  Arrays parts =
      bind_all(svd_p, {&tall, 1}, {{}, {options.full_matrices ? rows_of(tall) : columns_of(tall)}});
  if (call.is_wide()) std::swap(parts[1], parts[2]);
  return {call.result(parts[1]), call.result(parts[0]), call.result(transposed(parts[2]))};
}

Array svdvals(Operand a) {
  const Call call("svdvals", a, Call::Needs::any_matrix);
  return call.result(bind_one(svd_p, {made_tall(call)}));
}

Array matrix_rank(Operand a, const RankOptions& options) {
  const Call call("matrix_rank", a, Call::Needs::any_matrix);
  const Array tall = stop_gradient(made_tall(call)), s = bind_one(svd_p, {tall});
  return rank_of(s, are_significant(s, tall, options, 1));
}

Array pinv(Operand a, const RankOptions& options) {
  const Call call("pinv", a, Call::Needs::any_matrix);
  return call.result(PseudoInverse(call, options, 10).matrix);
}

Lstsq lstsq(Operand a, Operand b, const RankOptions& options) {
  const Call call("lstsq", a, b, Call::Needs::any_matrix);
  const PseudoInverse inverse(call, options, 1);
  const auto residual = [&](In x) { return call.b - matmul(call.a, x); };
  // An explicit inverse leaves a residual that grows with the condition number. A second step
  // removes it.
  const Array rough = matmul(inverse.matrix, call.b);
  const Array x = rough + matmul(inverse.matrix, residual(rough));
  return {call.solution(x), call.result(sum(square(residual(x)), -2)),
          reshape(rank_of(inverse.s, inverse.is_significant), batch_of(a.array)),
          call.result(reshape(inverse.s, stacked(batch_of(a.array), {call.shorter_side()})))};
}

}  // namespace linalg
}  // namespace cotan
