// ScalarGraph: compiling, and running on the two arrays.
#include "libraries/scalar_graph/state.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cotan {

using detail::CallSite;
using detail::ScalarAccess;
using detail::ScalarArrays;
using detail::ScalarState;
using detail::ScalarStep;

void ScalarState::require_compiled() const {
  if (!programs) throw Error("this ScalarGraph is not compiled. Call compile() first");
  if (!is_compiled())
    throw Error(
        fmt::format("this ScalarGraph has grown from {} to {} nodes since it was compiled. "
                    "Call compile() again",
                    compiled_count, steps.size()));
}

namespace {

template <class T>
ScalarArrays<T>& compiled_arrays(const ScalarGraph<T>& graph, Location location) {
  const CallSite site(location);
  ScalarState& state = ScalarAccess::state(graph);
  state.require_compiled();
  return std::get<ScalarArrays<T>>(state.arrays);
}

}  // namespace

template <class T>
ScalarGraph<T>::ScalarGraph() : state_(std::make_shared<ScalarState>()) {
  state_->arrays = ScalarArrays<T>();
}

template <class T>
ScalarNode ScalarGraph<T>::variable(double value, std::string name, Location location) {
  const CallSite site(location);
  return ScalarAccess::add(*this, {"variable", ScalarStep::Variable{value}, std::move(name)});
}

template <class T>
ScalarNode ScalarGraph<T>::constant(double value, Location location) {
  const CallSite site(location);
  return ScalarAccess::add(*this, {"constant", ScalarStep::Constant{value}});
}

template <class T>
std::size_t ScalarGraph<T>::size(Location location) const {
  const CallSite site(location);
  return ScalarAccess::state(*this).steps.size();
}

template <class T>
void ScalarGraph<T>::compile(Location location) {
  const CallSite site(location);
  ScalarState& state = ScalarAccess::state(*this);
  if (!state.is_compiled()) {
    state.programs = detail::compile_steps(state.steps, dtype_of<T>, location);
    auto& arrays = std::get<ScalarArrays<T>>(state.arrays);
    arrays.values.resize(state.steps.size());
    arrays.gradients.resize(state.steps.size());
    for (std::size_t i = state.compiled_count; i < state.steps.size(); ++i)
      if (const auto* variable = std::get_if<ScalarStep::Variable>(&state.steps[i].form))
        arrays.values[i] = static_cast<T>(variable->initial);
    state.compiled_count = state.steps.size();
  }
  forward(location);
}

template <class T>
void ScalarGraph<T>::forward(Location location) {
  const std::span<T> numbers = values(location);
  state_->programs->forward.run({numbers}, {numbers}, location);
}

template <class T>
void ScalarGraph<T>::backward(const ScalarNode& output, Location location) {
  const CallSite site(location);
  const std::span<T> seeds = gradients(location);
  if (&ScalarAccess::state(output) != state_.get())
    throw Error("backward was given a node of another ScalarGraph");
  std::ranges::fill(seeds, T(0));
  seeds[output.index()] = 1;
  backward(seeds, location);
}

template <class T>
void ScalarGraph<T>::backward(Location location) {
  const CallSite site(location);
  const std::span<T> seeds = gradients(location);
  if (seeds.empty()) throw Error("backward needs an output, but this ScalarGraph has no nodes");
  std::ranges::fill(seeds, T(0));
  seeds.back() = 1;
  backward(seeds, location);
}

template <class T>
void ScalarGraph<T>::backward(std::span<const T> seeds, Location location) {
  const CallSite site(location);
  ScalarArrays<T>& arrays = compiled_arrays(*this, location);
  if (seeds.size() != arrays.values.size())
    throw Error(fmt::format("backward needs a seed for each of the {} nodes, but was given {}",
                            arrays.values.size(), seeds.size()));
  state_->programs->backward.run({arrays.values, seeds}, {arrays.gradients}, location);
}

template <class T>
std::span<T> ScalarGraph<T>::values(Location location) {
  return compiled_arrays(*this, location).values;
}

template <class T>
std::span<const T> ScalarGraph<T>::values(Location location) const {
  return compiled_arrays(*this, location).values;
}

template <class T>
std::span<T> ScalarGraph<T>::gradients(Location location) {
  return compiled_arrays(*this, location).gradients;
}

template <class T>
std::span<const T> ScalarGraph<T>::gradients(Location location) const {
  return compiled_arrays(*this, location).gradients;
}

template class ScalarGraph<double>;
template class ScalarGraph<float>;

}  // namespace cotan
