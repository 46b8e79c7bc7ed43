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

  const auto objective = [&](std::span<const Array> inputs) {
    Arrays outputs = [&] {
      const TracedByScope scope("grad", location);
      return f(inputs);
    }();
    check_objective(outputs);
    return outputs;
  };
  const Linearization linear(objective, primals);
  return {linear.results, linear.pull_back(Arrays{constant_like(1, linear.results[0])})};
}

}  // namespace cotan::detail
