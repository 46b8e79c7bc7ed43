// ScalarNode: one node's entries in its graph.
#include "libraries/scalar_graph/state.hpp"

#include <fmt/format.h>

namespace cotan {

using detail::CallSite;
using detail::ScalarAccess;
using detail::ScalarState;

ScalarState& ScalarAccess::state(const ScalarNode& node) {
  if (!node.state_)
    throw Error(
        "this ScalarNode is empty: it was default-constructed or moved from. Start from a "
        "ScalarGraph's variable() or constant()");
  return *node.state_;
}

namespace {

ScalarState& compiled_state(const ScalarNode& node) {
  ScalarState& state = ScalarAccess::state(node);
  state.require_compiled();
  return state;
}

}  // namespace

std::size_t ScalarNode::index(Location location) const {
  const CallSite site(location);
  ScalarAccess::state(*this);
  return index_;
}

double ScalarNode::value(Location location) const {
  const CallSite site(location);
  return std::visit([&](const auto& arrays) -> double { return arrays.values[index_]; },
                    compiled_state(*this).arrays);
}

double ScalarNode::gradient(Location location) const {
  const CallSite site(location);
  return std::visit([&](const auto& arrays) -> double { return arrays.gradients[index_]; },
                    compiled_state(*this).arrays);
}

void ScalarNode::set_value(double value, Location location) const {
  const CallSite site(location);
  ScalarState& state = compiled_state(*this);
  const detail::ScalarStep& step = state.steps[index_];
  if (!std::holds_alternative<detail::ScalarStep::Variable>(step.form))
    throw Error(fmt::format("set_value needs a variable, but node {} ({}) is computed by forward()",
                            index_, step.op));
  std::visit(
      [&]<class T>(detail::ScalarArrays<T>& arrays) {
        arrays.values[index_] = static_cast<T>(value);
      },
      state.arrays);
}

std::string ScalarNode::name(Location location) const {
  const CallSite site(location);
  return ScalarAccess::state(*this).steps[index_].name;
}

void ScalarNode::set_name(std::string name, Location location) const {
  const CallSite site(location);
  ScalarAccess::state(*this).steps[index_].name = std::move(name);
}

}  // namespace cotan
