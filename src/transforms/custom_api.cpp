// custom_jvp, custom_vjp and checkpoint: the user's rules, held to the types of their function.
#include "ops/custom.hpp"
#include "transforms/boundary.hpp"

#include <cotan/custom.hpp>

namespace cotan::detail {
namespace {

using Span = std::span<const Array>;

// What a rule needs to know of its call. It may outlive the trace, so it holds no arrays.
struct CallType {
  std::string_view op;
  std::vector<TreeType> arguments;
  TreeType result;
  Location location;

  // Trees like the arguments, added to `trees`.
  void append_arguments(Trees& trees, Span leaves) const {
    for (const TreeType& argument : arguments) {
      trees.push_back(argument.holding(leaves));
      leaves = leaves.subspan(argument.size());
    }
  }

  [[nodiscard]] Trees run(const Rule& rule, const Trees& trees) const {
    const TracedByScope scope(op, location);
    return rule(trees);
  }
};

// Traces `f`, and hands its body and its type to `bind`.
AnyTree bind_with_rules(std::string_view op, TreeFunction f, const Trees& arguments,
                        Location location,
                        FunctionRef<Arrays(Body, std::shared_ptr<const CallType>, Span)> bind) {
  const CallSite site(location);
  std::vector<TreeType> types;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    require_leaves(op, argument_name(i), arguments[i]);
    types.emplace_back(argument_name(i), arguments[i]);
  }
  const Arrays leaves = leaves_of(arguments);
  const UserFunction function(op, f, arguments, location);
  const ClosedGraph body = trace_function(specs_of(leaves), function);
  const auto type = std::make_shared<const CallType>(
      CallType{op, std::move(types), {"the function's result", function.results()[0]}, location});
  const auto replay = [&](Span inputs) { return bind_closed(body, inputs); };
  return type->result.holding(bind(replay, type, leaves));
}

Dual run_jvp(const CallType& call, const Rule& rule, Span primals, Span tangents) {
  const BlameScope blame(call.location);
  Trees trees;
  call.append_arguments(trees, primals);
  call.append_arguments(trees, tangents);
  const Trees dual = call.run(rule, trees);
  return {call.result.conform(call.op, "the rule's result", dual[0]),
          call.result.conform_tangents(call.op, "the rule's tangent", dual[1])};
}

Arrays run_backward(const CallType& call, const Rule& rule, const AnyTree& residuals, Span seeds) {
  const BlameScope blame(call.location);
  const Trees given = call.run(rule, {residuals, call.result.holding(seeds)});
  Arrays cotangents;
  for (std::size_t i = 0; i < given.size(); ++i)
    cotangents.append(call.arguments[i].conform_tangents(
        call.op, fmt::format("the backward rule's cotangent {}", i), given[i]));
  return cotangents;
}

VjpRule::Forwarded run_forward(const std::shared_ptr<const CallType>& call, const Rule& forward,
                               const Rule& backward, Span primals) {
  const BlameScope blame(call->location);
  Trees trees;
  call->append_arguments(trees, primals);
  const Trees given = call->run(forward, trees);
  require_leaves(call->op, "the residuals", given[1]);
  return {call->result.conform(call->op, "the forward rule's result", given[0]),
          Arrays(Span(given[1].leaves)),
          [call, backward, type = TreeType("the residuals", given[1])](Span residuals, Span seeds) {
            return run_backward(*call, backward, type.holding(residuals), seeds);
          }};
}

}  // namespace

AnyTree custom_jvp_of_trees(TreeFunction f, const Rule& rule, const Trees& arguments,
                            Location location) {
  const auto bind = [&](Body body, const std::shared_ptr<const CallType>& call, Span leaves) {
    const auto jvp = [call, rule](Span primals, Span tangents) {
      return run_jvp(*call, rule, primals, tangents);
    };
    return bind_custom_jvp(body, jvp, leaves);
  };
  return bind_with_rules("custom_jvp", f, arguments, location, bind);
}

AnyTree custom_vjp_of_trees(TreeFunction f, const Rule& forward, const Rule& backward,
                            const Trees& arguments, Location location) {
  const auto bind = [&](Body body, const std::shared_ptr<const CallType>& call, Span leaves) {
    const auto vjp = [call, forward, backward](Span primals) {
      return run_forward(call, forward, backward, primals);
    };
    return bind_custom_vjp(body, {vjp}, leaves);
  };
  return bind_with_rules("custom_vjp", f, arguments, location, bind);
}

AnyTree checkpoint_of_trees(TreeFunction f, Location location) {
  const CallSite site(location);
  const UserFunction function("checkpoint", f, {}, location);
  const Arrays leaves = bind_checkpoint([&] { return function({}); });
  return with_leaves(function.results()[0], leaves);
}

}  // namespace cotan::detail
