// Primitives that users define. A foreign call is one that is defined for a single use.
//
//   operands: the arguments, as many as `params.ints[0]`, then whatever a body captured
//   regions:  the body, if it has one
//   payload:  the Definition, which owns the Primitive record that the node points to
#include "core/gpu.hpp"
#include "graph/host_call.hpp"
#include "ops/custom.hpp"
#include "ops/expect.hpp"

#include <cotan/detail/effects.hpp>

#include <algorithm>

namespace cotan {
namespace detail {
namespace {

using List = std::vector<Array>;

List list_of(std::span<const Array> arrays) { return {arrays.begin(), arrays.end()}; }

std::span<const Array> arguments_of(const Application& op) {
  return op.operands.first(static_cast<std::size_t>(op.params.ints[0]));
}

// The op again, on other arguments.
Arrays reapply(const Primitive& primitive, const Params& params, std::span<const Array> arguments,
               std::span<const Array> captures) {
  Arrays operands(arguments);
  operands.append(captures);
  return bind_all(primitive, operands, params);
}

// Rules and foreign functions never see a weak scalar.
Arrays strengthened(std::span<const Array> arguments) {
  Arrays strong;
  for (const Array& argument : arguments) {
    const Spec& spec = spec_of(argument);
    const auto peer = std::ranges::find_if(arguments, [&](const Array& other) {
      const Spec& type = spec_of(other);
      return !type.weak && type.dtype != bool_ &&
             is_floating(type.dtype) == is_floating(spec.dtype);
    });
    strong.push_back(spec.weak && peer != arguments.end() ? adapt(argument, spec_of(*peer).dtype)
                                                          : strengthen(argument));
  }
  return strong;
}

// A rule's tangents or cotangents for `primals`, with zeros for empty ones and for integers.
Arrays expect_tangents(std::string_view what, List tangents, std::span<const Array> primals) {
  require_count(what, tangents.size(), primals.size());
  for (std::size_t i = 0; i < primals.size(); ++i)
    if (!tangents[i].has_value() || !is_floating(spec_of(primals[i]).dtype))
      tangents[i] = zeros_of(spec_of(primals[i]));
  return expect_types(what, tangents, specs_of(primals));
}

// Applies a graph's two parts in turn, so that only the linear one sees a tangent.
Dual bind_linearized(const Graph& graph, std::span<const Array> primals,
                     std::span<const Array> tangents, const RegionTransforms& transforms) {
  Arrays linear_inputs;
  Flags has_tangent = append_present(linear_inputs, tangents);
  has_tangent.resize(graph.inputs.size());
  const Linearized parts = transforms.linearize(graph, has_tangent);

  Arrays inputs(primals);
  inputs.append(parts.captures);
  Arrays results = bind_graph(*parts.forward, inputs);
  linear_inputs.append(std::span<const Array>(results).subspan(graph.outputs.size()));
  results.resize(graph.outputs.size());
  return {results, scattered(bind_graph(*parts.linear, linear_inputs), parts.has_tangent)};
}

}  // namespace

class Definition final : public Payload, public std::enable_shared_from_this<Definition> {
 public:
  Definition(std::string name, cotan::Primitive::Types types, ForeignFunction function,
             cotan::Primitive::Body body, Rules rules)
      : name_(std::move(name)),
        types_(std::move(types)),
        function_(std::move(function)),
        body_(std::move(body)),
        rules_(std::move(rules)) {
    if (!body_ && !(types_ && function_)) fail("{} was given an empty function", name_);
    if (rules_.jvp && rules_.vjp)
      fail("{} has both a jvp and a vjp rule. Give one: either serves both modes", name_);

    record_.name = name_;
    record_.infer = std::bind_front(&Definition::infer, this);
    record_.joint_jvp = [this](const Application& op, auto tangents, const auto& transforms) {
      return differentiate(op, tangents, transforms, false);
    };
    record_.linearize = [this](const Application& op, auto tangents, const auto& transforms) {
      return differentiate(op, tangents, transforms, true);
    };
    if (rules_.transpose) record_.transpose = [this](auto& op, const auto&) { transpose(op); };
    // A batched body would lose the rules for derivatives, so with those it runs lane by lane.
    if (rules_.batch)
      record_.joint_batch = [this](const Batching& op, const auto&) { return batch(op); };
    else if (body_ && !has_own_derivative() && !rules_.transpose)
      record_.joint_batch = [](const Batching& op, const RegionTransforms& transforms) {
        return transforms.batch(*op.params.regions[0], {Arrays(op.operands), op.is_batched},
                                op.size);
      };

    if (body_)
      record_.expand = [](const Application& op) {
        return bind_graph(*op.params.regions[0], op.operands);
      };
    else
      record_.lowering.host_call = std::bind_front(&Definition::host_function, this);
    record_.can_fail = !body_;
  }

  void become_effect(const EffectOptions& options) {
    record_.is_effect = true;
    record_.starts_early = options.starts_early;
    takes_memory_of_ = options.takes_memory_of;
    record_.lowering.takes_device_memory = takes_memory_of_ != nullptr;
  }

  [[nodiscard]] List bind(std::span<const Array> arguments) const {
    foreign_effects_bound += record_.is_effect ? 1 : 0;
    Arrays operands = strengthened(arguments);
    Params params{.ints = {static_cast<std::int64_t>(operands.size())},
                  .payload = shared_from_this()};
    if (body_) {
      ClosedGraph body = trace_function(specs_of(operands), [&](std::span<const Array> inputs) {
        const TracedByScope scope(name_, current_site());
        Arrays results;
        for (const Array& result : body_(list_of(inputs))) results.push_back(strengthen(result));
        if (results.empty()) fail("{} needs at least one result", name_);
        return results;
      });
      operands.append(body.captures);
      params.regions = {std::make_shared<const Graph>(std::move(body.graph))};
    }
    return list_of(bind_all(record_, operands, params));
  }

 private:
  [[nodiscard]] bool has_own_derivative() const { return rules_.jvp || rules_.vjp; }
  [[nodiscard]] std::string from_rule(std::string_view rule) const {
    return fmt::format("the results of the {} rule of {}", rule, name_);
  }

  [[nodiscard]] Specs infer(const OperandSpecs& operands, const Params& params) const {
    if (body_) return Specs(specs_at(*params.regions[0], params.regions[0]->outputs));
    std::vector<Spec> given;
    for (const Spec* operand : operands) given.push_back(*operand);
    Specs results;
    for (const Spec& result : types_(given)) results.push_back({result.dtype, result.shape});
    if (results.empty()) fail("{} needs at least one result", name_);
    return results;
  }

  [[nodiscard]] HostFunction host_function(const Params& /*params*/, std::span<const Spec> operands,
                                           std::span<const Spec> results, Location location) const {
    HostFunction direct = [self = shared_from_this(), location,
                           in = std::vector(operands.begin(), operands.end()),
                           out = std::vector(results.begin(), results.end())](
                              loops::CallFrame&, std::span<void* const> data) {
      const BlameScope blame(location);
      self->function_(Buffers(self->name_, in, out, data));
    };
    if (takes_memory_of_ == nullptr) return direct;
    return [direct, staged = on_any_device(direct, operands, results), takes = takes_memory_of_](
               loops::CallFrame& frame, std::span<void* const> data) {
      if (frame.gpu == nullptr) return direct(frame, data);
      if (!takes(DeviceAccess::device(frame.gpu))) return staged(frame, data);
      frame.gpu->lend([&] { direct(frame, data); });
    };
  }

  [[nodiscard]] Dual differentiate(const Application& op, std::span<const Array> tangents,
                                   const RegionTransforms& transforms, bool linearizes) const {
    if (rules_.transpose && std::ranges::none_of(tangents.subspan(1), &Array::has_value))
      return linear_jvp(op, tangents[0]);
    if (!has_own_derivative() && !body_) return constant_or_error(op);

    const auto through = [&](const Graph& graph, std::span<const Array> primals) {
      return linearizes ? bind_linearized(graph, primals, tangents, transforms)
                        : transforms.jvp(graph, primals, tangents);
    };
    if (!has_own_derivative()) return through(*op.params.regions[0], op.operands);

    const std::size_t count = arguments_of(op).size();
    if (std::ranges::any_of(tangents.subspan(count), &Array::has_value))
      fail("the body of {} captures an array that is being differentiated. Pass it as an operand",
           name_);
    const ClosedGraph custom = trace_function(
        specs_of(op.operands),
        [&](std::span<const Array> inputs) { return bind_custom(op.params, inputs); });
    Arrays primals(op.operands);
    primals.append(custom.captures);
    return through(custom.graph, primals);
  }

  [[nodiscard]] Dual linear_jvp(const Application& op, const Array& tangent) const {
    Dual dual{bind_all(record_, op.operands, op.params),
              reapply(record_, op.params, {&tangent, 1}, op.operands.subspan(1))};
    for (Array& result : dual.tangents)
      if (!is_floating(spec_of(result).dtype)) result = Array();
    return dual;
  }

  [[nodiscard]] Dual constant_or_error(const Application& op) const {
    Arrays results = bind_all(record_, op.operands, op.params);
    for (const Array& result : results)
      if (is_floating(spec_of(result).dtype))
        fail(
            "{} has no rule for derivatives{}. Give it a jvp or a vjp rule, or apply stop_gradient "
            "to the operands that need none",
            name_, rules_.transpose ? " in any operand but its first" : "");
    const std::size_t count = results.size();
    return {std::move(results), Arrays(count)};
  }

  // The op as a call with a custom derivative. Captures are arguments to it, hidden from the rules.
  [[nodiscard]] Arrays bind_custom(const Params& params, std::span<const Array> operands) const {
    const auto self = shared_from_this();
    const auto count = static_cast<std::size_t>(params.ints[0]);
    const auto apply = [self, params](std::span<const Array> primals) {
      return bind_all(self->record_, primals, params);
    };
    const auto jvp = [=](std::span<const Array> primals, std::span<const Array> tangents) -> Dual {
      const Arrays results = apply(primals);
      const List given = self->rules_.jvp(list_of(primals.first(count)), list_of(results),
                                          list_of(tangents.first(count)));
      return {results, expect_tangents(self->from_rule("jvp"), given, results)};
    };
    const auto backward = [self, count, total = operands.size()](
                              std::span<const Array> residuals, std::span<const Array> cotangents) {
      const std::span<const Array> arguments = residuals.first(count);
      const List given = self->rules_.vjp(list_of(arguments), list_of(residuals.subspan(total)),
                                          list_of(cotangents));
      Arrays pulled = expect_tangents(self->from_rule("vjp"), given, arguments);
      for (std::size_t i = count; i < total; ++i) pulled.push_back(zeros_of(spec_of(residuals[i])));
      return pulled;
    };
    const auto forward = [=](std::span<const Array> primals) {
      VjpRule::Forwarded forwarded{apply(primals), Arrays(primals), backward};
      forwarded.residuals.append(forwarded.results);
      return forwarded;
    };
    return rules_.jvp ? bind_custom_jvp(apply, jvp, operands)
                      : bind_custom_vjp(apply, {forward}, operands);
  }

  void transpose(Transposition& op) const {
    List arguments = list_of(arguments_of(op)), cotangents = list_of(op.cotangents);
    arguments[0] = zeros_of(op.spec(0));
    OperandSpecs specs;
    for (std::size_t i = 0; i < op.operands.size(); ++i) specs.push_back(&op.spec(i));
    const Specs results = infer(specs, op.params);
    for (std::size_t i = 0; i < results.size(); ++i)
      if (!cotangents[i].has_value()) cotangents[i] = zeros_of(results[i]);
    op.add(0, expect_tangents(from_rule("transpose"), {rules_.transpose(arguments, cotangents)},
                              {arguments.data(), 1})[0]);
  }

  [[nodiscard]] Batch batch(const Batching& op) const {
    const std::span<const Array> arguments = arguments_of(op);
    const auto captures = op.is_batched.begin() + std::ssize(arguments);
    if (std::find(captures, op.is_batched.end(), true) != op.is_batched.end())
      fail("the body of {} captures an array that is being batched. Pass it as an operand", name_);
    Specs specs = infer(op.specs, op.params);
    for (Spec& spec : specs) spec.shape.insert(0, op.size);
    const List results = rules_.batch(list_of(arguments), {op.is_batched.begin(), captures});
    return {expect_types(from_rule("batch"), results, specs), Flags(specs.size(), true)};
  }

  std::string name_;
  cotan::Primitive::Types types_;
  ForeignFunction function_;
  cotan::Primitive::Body body_;
  Rules rules_;
  Primitive record_;
  bool (*takes_memory_of_)(Device) = nullptr;
};

cotan::Primitive Effects::define(std::string name, cotan::Primitive::Types types,
                                 ForeignFunction function, Rules rules, EffectOptions options) {
  const auto definition = std::make_shared<Definition>(
      std::move(name), std::move(types), std::move(function), nullptr, std::move(rules));
  definition->become_effect(options);
  cotan::Primitive primitive;
  primitive.definition_ = definition;
  return primitive;
}

std::uint64_t Effects::count() { return foreign_effects_bound; }

}  // namespace detail

Primitive::Primitive(std::string name, Types types, ForeignFunction function, Rules rules,
                     Location location) {
  const detail::CallSite site(location);
  definition_ = std::make_shared<const detail::Definition>(
      std::move(name), std::move(types), std::move(function), nullptr, std::move(rules));
}

Primitive::Primitive(std::string name, Body body, Rules rules, Location location) {
  const detail::CallSite site(location);
  definition_ = std::make_shared<const detail::Definition>(std::move(name), nullptr, nullptr,
                                                           std::move(body), std::move(rules));
}

std::vector<Array> Primitive::operator()(const std::vector<Array>& operands,
                                         Location location) const {
  const detail::CallSite site(location);
  if (!definition_) detail::fail("this Primitive was moved from, or is not yet constructed");
  return definition_->bind(operands);
}

std::vector<Array> foreign_call(std::string name, ForeignFunction function,
                                const std::vector<Array>& operands, std::vector<Spec> results,
                                Rules rules, Location location) {
  const auto types = [results = std::move(results)](const std::vector<Spec>&) { return results; };
  return Primitive(std::move(name), types, std::move(function), std::move(rules), location)(
      operands, location);
}

}  // namespace cotan
