#include "compile/linalg/library.hpp"

#include "core/gpu.hpp"

namespace cotan::detail::dense {
namespace {

using Kind = MatrixRoutine::Kind;

bool is_by_columns(Kind kind) { return kind != Kind::cholesky && kind != Kind::solve_triangular; }

// The ints are a Triangle, the kind and `wants_vectors`. The dims are `values` and `left_columns`.
Kind kind_of(const Params& params) { return static_cast<Kind>(params.ints[3]); }
bool wants_vectors(const Params& params) { return params.ints[4] != 0; }

Specs infer_results(const OperandSpecs& in, const Params& params) {
  const auto& [dtype, shape, weak] = *in[0];
  const Shape batch = batch_of(shape);
  const Kind kind = kind_of(params);
  const Dim right = kind == Kind::svd && wants_vectors(params) ? params.dims[0] : Dim(0);
  return {*in[0],
          {kind == Kind::lu ? i32 : dtype, stacked(batch, {params.dims[0]})},
          {dtype, stacked(batch, {params.dims[1], shape.back()})},
          {dtype, stacked(batch, {right, right})},
          {i32, stacked(batch, {1, 1})}};
}

HostFunction routine_for(const Params& params, std::span<const Spec> operands,
                         std::span<const Spec> results, Location /*location*/) {
  const Shape& shape = operands[0].shape;
  const Triangle form = Triangle::of(params);
  MatrixRoutine sizes{.kind = kind_of(params),
                      .dtype = operands[0].dtype,
                      .batch = batch_of(shape).count(),
                      .rows = rows_of(shape),
                      .columns = shape.back(),
                      .left_columns = rows_of(results[2].shape),
                      .wants_vectors = wants_vectors(params),
                      .is_lower = form.is_lower,
                      .is_transposed = form.is_transposed,
                      .is_unit = form.is_unit};
  if (is_by_columns(sizes.kind)) std::swap(sizes.rows, sizes.columns);
  return [sizes, count = operands.size()](loops::CallFrame& frame, std::span<void* const> data) {
    if (sizes.batch == 0 || sizes.rows == 0 || sizes.columns == 0) return;
    MatrixRoutine routine = sizes;
    routine.source = data[0];
    routine.triangle = data[count - 1];
    routine.matrix = data[count];
    routine.values = data[count + 1];
    routine.left = data[count + 2];
    routine.right = data[count + 3];
    routine.status = static_cast<std::int32_t*>(data[count + 4]);
    frame.gpu != nullptr ? frame.gpu->run_routine(routine) : run_on_lapack(routine, frame);
  };
}

}  // namespace

const Primitive matrix_routine_p{
    .name = "matrix_routine",
    .infer = infer_results,
    .lowering = {.host_call = routine_for, .takes_device_memory = true},
};

RoutineResults call_routine(Kind kind, In source, const RoutineOptions& options) {
  const auto turned = [&](In x) { return is_by_columns(kind) ? transposed(x) : x; };
  Arrays operands{turned(source)};
  if (options.triangle.has_value()) operands.push_back(options.triangle);
  Params params{options.form.ints(), {options.values, options.left_columns}};
  params.ints.append(Ints{static_cast<std::int64_t>(kind), options.wants_vectors});
  const Arrays results = bind_all(matrix_routine_p, operands, params);
  return {turned(results[0]), results[1], turned(results[2]), turned(results[3]), results[4] == 0};
}

}  // namespace cotan::detail::dense
