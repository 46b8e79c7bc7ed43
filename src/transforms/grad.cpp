#include "ops/ops.hpp"
#include "transforms/differentiate.hpp"

#include <cotan/detail/transforms.hpp>

namespace cotan::detail {
namespace {

void check_differentiable(std::span<const Array> primals, LeafNames names) {
  for (std::size_t i = 0; i < primals.size(); ++i) {
    if (!primals[i].has_value()) fail("grad was given an empty Array as {}", names(i));
    if (!is_floating(spec_of(primals[i]).dtype))
      fail(
          "grad needs floats, and {} is {}. Convert it with astype, or leave it out of the "
          "differentiated arguments",
          names(i), spec_of(primals[i]));
  }
}

void check_objective(std::span<const Array> outputs) {
  if (outputs.empty() || !outputs[0].has_value())
    fail("grad needs a function that returns a float scalar, not an empty Array");
  const Spec& spec = spec_of(outputs[0]);
  if (!spec.shape.empty() || !is_floating(spec.dtype))
    fail("grad needs a function that returns a float scalar, not {}{}", spec,
         spec.shape.empty() ? "" : ". Reduce it with sum or mean");
}

}  // namespace

ValueAndGrad value_and_grad(std::span<const Array> primals,
                            FunctionRef<Arrays(std::span<const Array>)> f, LeafNames names,
                            Location location) {
  const CallSite site(location);
  check_differentiable(primals, names);

  // Outside jit, each op also runs as it is recorded, so `f` may look at its values.
  const bool runs = !is_staging();
  Trace trace(runs ? Trace::Mode::running : Trace::Mode::staging);
  Arrays inputs;
  for (const Array& primal : primals) inputs.push_back(trace.add_input(primal));
  const Arrays outputs = [&] {
    const TracedByScope scope("grad", location);
    return f(inputs);
  }();
  check_objective(outputs);
  const ClosedGraph function = trace.finish(outputs);

  Trace linear(Trace::Mode::linear);
  Arrays arguments(primals), tangents;
  arguments.append(function.captures);
  for (const Array& primal : primals) tangents.push_back(linear.add_input(spec_of(primal)));
  Dual result = bind_jvp(function.graph, arguments, tangents,
                         runs ? trace.take_known_values() : std::vector<Array>());
  const bool is_constant = !result.tangents[0].has_value();
  const ClosedGraph derivative = linear.finish({result.tangents.data(), is_constant ? 0U : 1U});

  Arrays residuals(primals.size());
  residuals.append(derivative.captures);
  const Arrays seed(derivative.graph.outputs.size(), constant_like(1, result.primals[0]));
  return {std::move(result.primals), bind_transpose(derivative.graph, residuals, seed)};
}

}  // namespace cotan::detail
