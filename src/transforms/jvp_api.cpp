// jvp and vjp on the user's trees.
#include "transforms/boundary.hpp"
#include "transforms/differentiate.hpp"

#include <cotan/jvp.hpp>

namespace cotan::detail {

Trees jvp_of_trees(TreeFunction f, const Trees& primals, const Trees& tangents, Location location) {
  const CallSite site(location);
  Arrays directions;
  for (std::size_t i = 0; i < primals.size(); ++i) {
    require_floats("jvp", argument_name(i), primals[i]);
    directions.append(TreeType(argument_name(i), primals[i])
                          .conform("jvp", fmt::format("tangent {}", i), tangents[i]));
  }

  const UserFunction function("jvp", f, primals, location);
  Dual dual = push_forward(function, leaves_of(primals), directions);
  for (std::size_t i = 0; i < dual.primals.size(); ++i) {
    const DefaultDevice device(dual.primals[i]);
    dual.tangents[i] = or_zeros(dual.tangents[i], spec_of(dual.primals[i]));
  }
  const AnyTree& result = function.results()[0];
  return {with_leaves(result, dual.primals), with_leaves(result, dual.tangents)};
}

struct TreePullback::State {
  State(const UserFunction& function, const Trees& arguments)
      : linear(function, leaves_of(arguments)),
        result(with_leaves(function.results()[0], linear.results)),
        skeletons(with_leaves(arguments, Arrays(leaves_of(arguments).size()))) {}

  Linearization linear;
  AnyTree result;
  Trees skeletons;  // of the arguments
};

TreePullback::TreePullback(TreeFunction f, const Trees& primals, Location location) {
  const CallSite site(location);
  for (std::size_t i = 0; i < primals.size(); ++i)
    require_floats("vjp", argument_name(i), primals[i]);
  state_ = std::make_shared<const State>(UserFunction("vjp", f, primals, location), primals);
}

const AnyTree& TreePullback::result() const { return state_->result; }

Trees TreePullback::operator()(const AnyTree& cotangent, Location location) const {
  const CallSite site(location);
  if (!state_) fail("this pullback was moved from");
  const DefaultDevice device(state_->linear.results);
  const Arrays seeds = TreeType("the result", state_->result)
                           .conform_tangents("a pullback", "the cotangent", cotangent);
  return with_leaves(state_->skeletons, state_->linear.pull_back(seeds));
}

}  // namespace cotan::detail
