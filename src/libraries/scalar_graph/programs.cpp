// Replays a scalar graph as ops on 0-d arrays, for the library to differentiate and compile.
#include "libraries/scalar_graph/state.hpp"

#include <cotan/cotan.hpp>

namespace cotan::detail {
namespace {

using List = std::vector<Array>;

// Every node, from the variables' entries in `values`. Each gets its nudge added, if there are any.
List replay(std::span<const ScalarStep> steps, const Array& values, const List& nudges = {}) {
  List nodes;
  nodes.reserve(steps.size());
  const auto read = [&](const ScalarStep::Source& source) {
    return source.node ? nodes[*source.node] : Array(source.number);
  };
  for (const ScalarStep& step : steps) {
    Array node;
    if (const auto* binary = std::get_if<ScalarStep::Binary>(&step.form))
      node = binary->apply(read(binary->a), read(binary->b));
    else if (const auto* unary = std::get_if<ScalarStep::Unary>(&step.form))
      node = unary->apply(read(unary->x));
    else if (const auto* constant = std::get_if<ScalarStep::Constant>(&step.form))
      node = scalar(constant->value, values.dtype());
    else
      node = values(nodes.size());
    nodes.push_back(nudges.empty() ? node : node + nudges[nodes.size()]);
  }
  return nodes;
}

}  // namespace

ScalarPrograms compile_steps(std::span<const ScalarStep> steps, DType dtype, Location location) {
  const auto forward = [&](const Array& values) {
    return steps.empty() ? values : stack(replay(steps, values));
  };
  // A node's gradient is that of a zero added to it. Adding -0 changes nothing, not even a sign.
  const auto backward = [&](const Array& values, const Array& seeds) {
    if (steps.empty()) return seeds;
    const auto nudged = [&](const List& nudges) { return replay(steps, values, nudges); };
    const List zeros(steps.size(), scalar(-0.0, dtype));
    return stack(vjp(nudged, zeros).second(unstack(seeds)));
  };

  const DefaultDevice device(cpu());
  const Spec flat{dtype, {steps.size()}};
  const CompileOptions options{.threads = 1, .allow_overlap = true};
  return {Executable(make_graph(forward, flat), options, location),
          Executable(make_graph(backward, flat, flat), options, location)};
}

}  // namespace cotan::detail
