#include "ops/custom.hpp"

#include "ops/branch.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using ArraySpan = std::span<const Array>;

// Only the body is compiled, so the rule is no part of a program's key.
template <class Rule>
struct RulePayload final : Payload {
  Rule rule;
  std::size_t arguments;

  RulePayload(Rule given, std::size_t count) : rule(std::move(given)), arguments(count) {}
  void append_key(Words& /*key*/) const override {}
};

template <class Rule>
Arrays bind_custom(const Primitive& primitive, Body body, Rule rule, ArraySpan arguments) {
  ClosedGraph closed = trace_function(specs_of(arguments), body);
  Arrays operands(arguments);
  operands.append(closed.captures);
  return bind_all(
      primitive, operands,
      {.regions = {std::make_shared<const Graph>(std::move(closed.graph))},
       .payload = std::make_shared<const RulePayload<Rule>>(std::move(rule), arguments.size())});
}

// One use of a custom call, as it is differentiated.
template <class Rule>
struct Differentiated {
  const Rule& rule;
  ArraySpan primals, tangents;
  std::vector<Spec> results;

  Differentiated(const Application& op, ArraySpan all_tangents)
      : rule(op.params.payload_as<RulePayload<Rule>>().rule),
        primals(op.operands.first(op.params.payload_as<RulePayload<Rule>>().arguments)),
        tangents(all_tangents.first(primals.size())),
        results(specs_at(*op.params.regions[0], op.params.regions[0]->outputs)) {
    if (std::ranges::any_of(all_tangents.subspan(primals.size()), &Array::has_value))
      fail(
          "the function given to {} captures a value that is being differentiated, which its rule "
          "cannot see. Pass it as an argument",
          op.primitive.name);
  }

  [[nodiscard]] Flags float_results() const {
    Flags flags;
    for (const Spec& spec : results) flags.push_back(is_floating(spec.dtype));
    return flags;
  }
};

Arrays filled(ArraySpan arrays, std::span<const Spec> specs) {
  Arrays all;
  for (std::size_t i = 0; i < specs.size(); ++i) all.push_back(or_zeros(arrays[i], specs[i]));
  return all;
}

Arrays only_floats(ArraySpan arrays) {
  Arrays kept;
  for (const Array& array : arrays)
    kept.push_back(is_floating(spec_of(array).dtype) ? array : Array());
  return kept;
}

// A user's rule is linear in some inputs, but may use any op on them. Its derivative in those is
// the same function, and is made of ops that can be transposed.
struct LinearPart {
  Arrays fixed_outputs, residuals;
  Linearized parts;

  // `zeros` stand for the linear inputs, which come after `fixed` ones.
  LinearPart(const ClosedGraph& rule, ArraySpan fixed, ArraySpan zeros, std::size_t fixed_count,
             const RegionTransforms& transforms) {
    Arrays inputs(fixed);
    Flags is_linear(fixed.size(), false);
    for (const Array& zero : zeros) is_linear.push_back(is_floating(spec_of(zero).dtype));
    inputs.append(zeros);
    inputs.append(rule.captures);
    is_linear.resize(inputs.size(), false);
    parts = transforms.linearize(rule.graph, is_linear);

    Graph forward = *parts.forward;
    const auto at = [&](std::size_t i) {
      return forward.outputs.begin() + static_cast<std::ptrdiff_t>(i);
    };
    forward.outputs.erase(at(fixed_count), at(rule.graph.outputs.size()));
    remove_dead_nodes(forward);
    inputs.append(parts.captures);
    const Arrays computed = bind_graph(forward, inputs);
    fixed_outputs = Arrays(ArraySpan(computed).first(fixed_count));
    residuals = Arrays(ArraySpan(computed).subspan(fixed_count));
  }
};

extern const Primitive custom_jvp_p;

// A linear function's rule applies the function to the tangent. There, its body must serve.
void drop_rules_on_tangents(Graph& graph, std::span<const ValueId> tangents) {
  PerValue<bool> is_tangent(graph);
  for (const ValueId tangent : tangents) is_tangent[tangent] = true;
  for (Node& node : graph.nodes) {
    if (std::ranges::none_of(node.operands, [&](ValueId operand) { return is_tangent[operand]; }))
      continue;
    for (std::size_t i = 0; i < node.result_count; ++i) is_tangent[node.result_at(i)] = true;
    if (node.primitive == &custom_jvp_p) node.primitive = &call_p;
  }
}

Dual apply_jvp_rule(const Application& op, ArraySpan tangents, const RegionTransforms& /*unused*/) {
  const Differentiated<JvpRule> call(op, tangents);
  const Dual dual = call.rule(call.primals, filled(call.tangents, specs_of(call.primals)));
  return {dual.primals, only_floats(dual.tangents)};
}

Dual linearize_jvp_rule(const Application& op, ArraySpan tangents,
                        const RegionTransforms& transforms) {
  const Differentiated<JvpRule> call(op, tangents);
  const std::size_t count = call.primals.size();
  Arrays present, zeros, inputs(call.primals);
  const Flags has_tangent = append_present(present, call.tangents);
  for (const Array& tangent : present) zeros.push_back(zeros_of(spec_of(tangent)));
  inputs.append(zeros);

  ClosedGraph rule = trace_function(specs_of(inputs), [&](ArraySpan in) {
    Dual dual = call.rule(
        in.first(count), filled(scattered(in.subspan(count), has_tangent), specs_of(call.primals)));
    dual.primals.append(dual.tangents);
    return dual.primals;
  });
  drop_rules_on_tangents(rule.graph, std::span(rule.graph.inputs).subspan(count, zeros.size()));
  const LinearPart linear(rule, call.primals, zeros, call.results.size(), transforms);
  present.append(linear.residuals);
  const Arrays pushed =
      scattered(bind_graph(*linear.parts.linear, present), linear.parts.has_tangent);
  return {linear.fixed_outputs, Arrays(ArraySpan(pushed).subspan(call.results.size()))};
}

Dual push_through_vjp_rule(const Application& op, ArraySpan tangents,
                           const RegionTransforms& transforms) {
  const Differentiated<VjpRule> call(op, tangents);
  const VjpRule::Forwarded forwarded = call.rule.forward(call.primals);
  const ClosedGraph backward = trace_function(call.results, [&](ArraySpan cotangents) {
    return forwarded.backward(forwarded.residuals, cotangents);
  });
  const LinearPart linear(backward, {}, filled(Arrays(call.results.size()), call.results), 0,
                          transforms);

  Arrays inputs(linear.parts.linear->inputs.size() - linear.residuals.size()), arriving;
  inputs.append(linear.residuals);
  for (std::size_t i = 0; i < call.tangents.size(); ++i)
    if (linear.parts.has_tangent[i]) arriving.push_back(call.tangents[i]);
  return {forwarded.results,
          scattered(transforms.transpose(*linear.parts.linear, inputs, arriving, {}),
                    call.float_results())};
}

struct Pullback final : Payload {
  VjpRule::Backward backward;
  std::vector<Spec> results;
  Flags is_float, has_tangent;
};

// The linear part of a custom_vjp: it exists only to be transposed. It takes tangents, then
// residuals.
const Primitive pullback_p{
    .name = "pullback",
    .infer =
        [](const OperandSpecs&, const Params& params) {
          Specs floats;
          for (const Spec& spec : params.payload_as<Pullback>().results)
            if (is_floating(spec.dtype)) floats.push_back(spec);
          return floats;
        },
    .transpose =
        [](Transposition& op, const RegionTransforms&) {
          const auto& pullback = op.params.payload_as<Pullback>();
          const Arrays cotangents = pullback.backward(
              op.operands.subspan(std::ranges::count(pullback.has_tangent, true)),
              filled(scattered(op.cotangents, pullback.is_float), pullback.results));
          for (std::size_t i = 0, next = 0; i < cotangents.size(); ++i)
            if (pullback.has_tangent[i]) op.add(next++, cotangents[i]);
        },
};

Dual linearize_vjp_rule(const Application& op, ArraySpan tangents,
                        const RegionTransforms& /*unused*/) {
  const Differentiated<VjpRule> call(op, tangents);
  const VjpRule::Forwarded forwarded = call.rule.forward(call.primals);
  const auto pullback = std::make_shared<Pullback>();
  Arrays operands;
  pullback->backward = forwarded.backward;
  pullback->results = call.results;
  pullback->is_float = call.float_results();
  pullback->has_tangent = append_present(operands, call.tangents);
  operands.append(forwarded.residuals);
  return {forwarded.results,
          scattered(bind_all(pullback_p, operands, {.payload = pullback}), pullback->is_float)};
}

Batch joined(Batch first, const Batch& second) {
  first.values.append(second.values);
  first.is_batched.insert(first.is_batched.end(), second.is_batched.begin(),
                          second.is_batched.end());
  return first;
}

std::vector<Spec> joined(std::vector<Spec> first, const std::vector<Spec>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

std::pair<Batch, Batch> split(const Batch& batch, std::size_t count) {
  const auto middle = batch.is_batched.begin() + static_cast<std::ptrdiff_t>(count);
  return {{Arrays(ArraySpan(batch.values).first(count)), Flags(batch.is_batched.begin(), middle)},
          {Arrays(ArraySpan(batch.values).subspan(count)), Flags(middle, batch.is_batched.end())}};
}

// Applies a rule for one lane to a batch. Every result has the batch axis, while an argument that
// the lanes share stays shared, as it may be large.
struct Lanes {
  const RegionTransforms* transforms;
  Dim size;
  std::vector<Spec> arguments;  // of one lane
  Flags is_batched;

  [[nodiscard]] Batch of(ArraySpan values) const { return {Arrays(values), is_batched}; }

  [[nodiscard]] Arrays spread_all(Batch batch) const {
    for (std::size_t i = 0; i < batch.values.size(); ++i)
      if (!batch.is_batched[i]) batch.values[i] = spread(batch.values[i], size);
    return batch.values;
  }

  /// `f` gets the two lists' lanes, of these types, and gives two lists too.
  [[nodiscard]] std::pair<Batch, Batch> apply(FunctionRef<Dual(ArraySpan, ArraySpan)> f,
                                              const Batch& first, const Batch& second,
                                              std::span<const Spec> specs) const {
    std::size_t count = 0;
    const ClosedGraph lane = trace_function(specs, [&](ArraySpan in) {
      Dual out = f(in.first(first.values.size()), in.subspan(first.values.size()));
      count = out.primals.size();
      out.primals.append(out.tangents);
      return out.primals;
    });
    const Batch captures{Arrays(std::span(lane.captures)), Flags(lane.captures.size(), false)};
    const Batch outputs =
        transforms->batch(lane.graph, joined(joined(first, second), captures), size);
    return split(outputs, count);
  }

  /// The cotangent of a shared argument is the sum of the lanes'.
  [[nodiscard]] Arrays gather_cotangents(const Batch& each) const {
    Arrays cotangents = spread_all(each);
    for (std::size_t i = 0; i < cotangents.size(); ++i)
      if (!is_batched[i])
        cotangents[i] = cast(sum(cotangents[i], 0), arguments[i].dtype, arguments[i].weak);
    return cotangents;
  }
};

JvpRule batched(const JvpRule& rule, const Lanes& lanes) {
  return [=](ArraySpan primals, ArraySpan tangents) -> Dual {
    const auto [results, pushed] = lanes.apply(rule, lanes.of(primals), lanes.of(tangents),
                                               joined(lanes.arguments, lanes.arguments));
    return {lanes.spread_all(results), lanes.spread_all(pushed)};
  };
}

VjpRule batched(const VjpRule& rule, const Lanes& lanes) {
  return {[=](ArraySpan primals) -> VjpRule::Forwarded {
    VjpRule::Backward backward;
    std::vector<Spec> specs;
    const auto forward = [&](ArraySpan lane, ArraySpan) {
      const VjpRule::Forwarded one = rule.forward(lane);
      backward = one.backward;
      specs = joined(specs_of(one.residuals), specs_of(one.results));
      return Dual{one.results, one.residuals};
    };
    const auto [results, residuals] = lanes.apply(forward, lanes.of(primals), {}, lanes.arguments);
    return {lanes.spread_all(results), residuals.values,
            [=, is_batched = residuals.is_batched](ArraySpan saved, ArraySpan cotangents) {
              const auto one = [&](ArraySpan a, ArraySpan b) { return Dual{backward(a, b), {}}; };
              const Batch seeds{Arrays(cotangents), Flags(cotangents.size(), true)};
              return lanes.gather_cotangents(
                  lanes.apply(one, {Arrays(saved), is_batched}, seeds, specs).first);
            }};
  }};
}

template <class Rule>
Batch batch_custom(const Batching& op, const RegionTransforms& transforms) {
  const auto& payload = op.params.payload_as<RulePayload<Rule>>();
  const Graph& body = *op.params.regions[0];
  const std::pair<Batch, Batch> operands =
      split({Arrays(op.operands), op.is_batched}, payload.arguments);
  const Lanes lanes{&transforms, op.size,
                    specs_at(body, std::span(body.inputs).first(payload.arguments)),
                    operands.first.is_batched};
  const auto run = [&](ArraySpan in) {
    return lanes.spread_all(transforms.batch(body, joined(lanes.of(in), operands.second), op.size));
  };
  return {bind_custom(op.primitive, run, batched(payload.rule, lanes), operands.first.values),
          Flags(body.outputs.size(), true)};
}

template <class Rule>
Primitive custom(std::string_view name, JointRule jvp, JointRule linearize) {
  return {.name = name,
          .infer = [](const OperandSpecs& in,
                      const Params& params) { return call_p.infer(in, params); },
          .joint_jvp = std::move(jvp),
          .linearize = std::move(linearize),
          .joint_batch = batch_custom<Rule>,
          .expand = [](const Application& op) { return call_p.expand(op); }};
}

const Primitive custom_jvp_p = custom<JvpRule>("custom_jvp", apply_jvp_rule, linearize_jvp_rule);
const Primitive custom_vjp_p =
    custom<VjpRule>("custom_vjp", push_through_vjp_rule, linearize_vjp_rule);

}  // namespace

Arrays bind_custom_jvp(Body body, JvpRule rule, ArraySpan arguments) {
  return bind_custom(custom_jvp_p, body, std::move(rule), arguments);
}
Arrays bind_custom_vjp(Body body, VjpRule rule, ArraySpan arguments) {
  return bind_custom(custom_vjp_p, body, std::move(rule), arguments);
}

}  // namespace cotan::detail
