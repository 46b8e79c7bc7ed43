#include "transforms/boundary.hpp"
#include "transforms/differentiate.hpp"

#include <cotan/detail/transforms.hpp>

namespace cotan::detail {

ValueAndGrad value_and_grad(std::span<const Array> primals,
                            FunctionRef<Arrays(std::span<const Array>)> f, LeafNames names,
                            Location location) {
  const CallSite site(location);
  require_differentiable(primals, names);

  const auto objective = [&](std::span<const Array> inputs) {
    Arrays outputs = [&] {
      const TracedByScope scope("grad", location);
      return f(inputs);
    }();
    require_objective(outputs);
    return outputs;
  };
  const Linearization linear(objective, primals);
  return {linear.results, linear.pull_back(Arrays{constant_like(1, linear.results[0])})};
}

}  // namespace cotan::detail
