// A branch, a call and a checkpoint all run one region once, and share their rules.
#include "ops/branch.hpp"

#include "ops/custom.hpp"
#include "ops/loop.hpp"
#include "ops/residuals.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using ArraySpan = std::span<const Array>;
using Alternative = FunctionRef<Arrays(std::size_t)>;

// Under vmap, branches up to this long may all run, with each lane selecting its results.
constexpr std::size_t most_selected_nodes = 256;

extern const Primitive branch_p;

Arrays bind_body(const Primitive& primitive, FunctionRef<Arrays()> body) {
  ClosedGraph closed = trace_function(no_inputs, [&](ArraySpan) { return body(); });
  return bind_all(primitive, closed.captures,
                  {.regions = {std::make_shared<const Graph>(std::move(closed.graph))}});
}

bool is_same_value(const Array& a, const Array& b) {
  const ArrayNode &x = node_of(a), &y = node_of(b);
  return &x == &y || (x.trace != 0 && x.trace == y.trace && x.value == y.value);
}

// One use of any of the three.
class BranchChoice {
 public:
  explicit BranchChoice(const Application& op)
      : regions(op.params.regions), first(&op.primitive == &branch_p ? 1 : 0), op_(op) {}

  const std::vector<Region>& regions;
  const std::size_t first;  // of the operands that the regions take

  [[nodiscard]] ArraySpan inputs() const { return op_.operands.subspan(first); }
  [[nodiscard]] std::size_t results() const { return regions[0]->outputs.size(); }

  /// The same kind of op, with other bodies.
  [[nodiscard]] Arrays rebind(Alternative body) const {
    return first == 1 ? bind_branch(op_[0], regions.size(), body)
                      : bind_body(op_.primitive, [&] { return body(0); });
  }

  /// As `rebind`, where a body may give an empty handle for zeros. Where all do, so does this.
  [[nodiscard]] Arrays rebind_sparse(Alternative body) const {
    std::vector<ClosedGraph> bodies;
    std::vector<Flags> gives;
    for (std::size_t k = 0; k < regions.size(); ++k)
      bodies.push_back(trace_function(no_inputs, [&](ArraySpan) {
        Arrays present;
        gives.push_back(append_present(present, body(k)));
        return present;
      }));
    std::vector<std::optional<Spec>> specs(gives[0].size());
    for (std::size_t k = 0; k < regions.size(); ++k)
      for (std::size_t i = 0, next = 0; i < specs.size(); ++i)
        if (gives[k][i]) specs[i] = bodies[k].graph.spec(bodies[k].graph.outputs[next++]);

    const Arrays dense = rebind([&](std::size_t k) {
      const Arrays own = scattered(bind_closed(bodies[k], {}), gives[k]);
      Arrays filled;
      for (std::size_t i = 0; i < specs.size(); ++i)
        if (specs[i]) filled.push_back(or_zeros(own[i], *specs[i]));
      return filled;
    });
    Flags any_gives;
    for (const std::optional<Spec>& spec : specs) any_gives.push_back(spec.has_value());
    return scattered(dense, any_gives);
  }

 private:
  const Application& op_;
};

Specs infer_choice(const OperandSpecs& /*in*/, const Params& params) {
  const std::vector<Spec> results = specs_at(*params.regions[0], params.regions[0]->outputs);
  for (const Region& region : params.regions)
    if (specs_at(*region, region->outputs) != results) bug("branches give different types");
  return Specs(std::span(results));
}

Dual choice_jvp(const Application& op, ArraySpan tangents, const RegionTransforms& transforms) {
  const BranchChoice choice(op);
  const Arrays both = choice.rebind_sparse([&](std::size_t k) {
    Dual dual = transforms.jvp(*choice.regions[k], choice.inputs(), tangents.subspan(choice.first));
    dual.primals.append(dual.tangents);
    return dual.primals;
  });
  return {Arrays(ArraySpan(both).first(choice.results())),
          Arrays(ArraySpan(both).subspan(choice.results()))};
}

// Each region saves into results of its own, which the others fill with zeros.
Dual linearize_choice(const Application& op, ArraySpan all_tangents,
                      const RegionTransforms& transforms) {
  const BranchChoice choice(op);
  const ArraySpan tangents = all_tangents.subspan(choice.first);
  std::vector<Residuals> residuals;
  std::vector<std::size_t> starts{choice.results()};
  for (const Region& region : choice.regions) {
    residuals.emplace_back(transforms.linearize(*region, presence_of(tangents)),
                           Flags(tangents.size(), true));
    starts.push_back(starts.back() + residuals.back().saved_specs().size());
  }
  const Arrays forward = choice.rebind_sparse([&](std::size_t k) {
    const Arrays own = residuals[k].run_forward(choice.inputs());
    Arrays all(starts.back());
    for (std::size_t i = 0; i < own.size(); ++i)
      all[i < choice.results() ? i : starts[k] + i - choice.results()] = own[i];
    return all;
  });
  return {Arrays(ArraySpan(forward).first(choice.results())),
          choice.rebind_sparse([&](std::size_t k) {
            return residuals[k].run_linear(choice.inputs(), ArraySpan(forward).subspan(starts[k]),
                                           tangents);
          })};
}

void transpose_choice(Transposition& op, const RegionTransforms& transforms) {
  const BranchChoice choice(op);
  Arrays totals;
  for (std::size_t i = choice.first; i < op.operands.size(); ++i) totals.push_back(op.take(i));
  const Arrays results = choice.rebind_sparse([&](std::size_t k) {
    return transforms.transpose(*choice.regions[k], choice.inputs(), op.cotangents, totals);
  });
  for (std::size_t i = 0; i < results.size(); ++i)
    if (results[i].has_value()) op.add(choice.first + i, results[i]);
}

bool can_run_in_every_lane(const Region& region) {
  const auto is_harmless = [&](const Node& node) {
    const Primitive& primitive = *node.primitive;
    const Params& params = region->params_of(node);
    return !primitive.can_fail && !primitive.lowering.is_opaque() &&
           !primitive.lowering.is_product && params.regions.empty() && !params.payload;
  };
  return region->nodes.size() <= most_selected_nodes &&
         std::ranges::all_of(region->nodes, is_harmless) &&
         std::ranges::none_of(region->outputs, [&](ValueId output) {
           return region->spec(output).dtype == tape_dtype;
         });
}

Batch batch_choice(const Batching& op, const RegionTransforms& transforms) {
  const BranchChoice choice(op);
  const bool lanes_differ = choice.first == 1 && op.is_batched[0];
  if (lanes_differ && !std::ranges::all_of(choice.regions, can_run_in_every_lane))
    return map_over_lanes(op);

  const Batch inputs{Arrays(choice.inputs()),
                     Flags(op.is_batched.begin() + static_cast<std::ptrdiff_t>(choice.first),
                           op.is_batched.end())};
  std::vector<ClosedGraph> bodies;
  std::vector<Flags> batches;
  Flags is_batched(choice.results(), lanes_differ);
  for (const Region& region : choice.regions) {
    bodies.push_back(trace_function(no_inputs, [&](ArraySpan) {
      Batch outputs = transforms.batch(*region, inputs, op.size);
      batches.push_back(outputs.is_batched);
      return outputs.values;
    }));
    for (std::size_t i = 0; i < is_batched.size(); ++i)
      is_batched[i] = is_batched[i] || batches.back()[i];
  }
  const auto run = [&](std::size_t k) {
    Arrays outputs = bind_closed(bodies[k], {});
    for (std::size_t i = 0; i < outputs.size(); ++i)
      if (is_batched[i] && !batches[k][i]) outputs[i] = spread(outputs[i], op.size);
    return outputs;
  };
  if (!lanes_differ) return {choice.rebind(run), is_batched};

  Arrays selected = run(0);
  for (std::size_t k = 1; k < bodies.size(); ++k) {
    const Arrays own = run(k);
    for (std::size_t i = 0; i < own.size(); ++i)
      selected[i] =
          where(with_lane_rank(op[0] == k, shape_of(own[i]).size() - 1), own[i], selected[i]);
  }
  return {selected, is_batched};
}

// Effects have happened once already. Only those whose results are read must happen again.
Graph without_effects(Graph graph) {
  for (Params& params : graph.params)
    for (Region& region : params.regions)
      region = std::make_shared<const Graph>(without_effects(*region));
  PerValue<bool> is_read(graph);
  for (const ValueId output : graph.outputs) is_read[output] = true;
  const auto is_wanted = [&](const Node& node) {
    for (std::size_t i = 0; i < node.result_count; ++i)
      if (is_read[node.result_at(i)]) return true;
    return false;
  };
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node)
    if (is_wanted(*node))
      for (const ValueId operand : node->operands) is_read[operand] = true;
  std::erase_if(graph.nodes, std::not_fn(is_wanted));
  remove_dead_nodes(graph);  // which finds each value's producer anew
  return graph;
}

// The linear part makes its own residuals. It is a branch with one way to go, because a branch is
// never inlined: the compiler cannot see that the work repeats, and share it after all.
Dual linearize_checkpoint(const Application& op, ArraySpan tangents,
                          const RegionTransforms& transforms) {
  const Residuals residuals(
      transforms.linearize(without_effects(*op.params.regions[0]), presence_of(tangents)),
      Flags(tangents.size(), true));
  Arrays results = bind_all(op.primitive, op.operands, op.params);
  const Arrays pushed = bind_branch(0, 1, [&](std::size_t) {
    const Arrays again = residuals.run_forward(op.operands);
    Arrays present;
    append_present(present, residuals.run_linear(
                                op.operands, ArraySpan(again).subspan(results.size()), tangents));
    return present;
  });
  return {std::move(results), scattered(pushed, residuals.has_tangent())};
}

Primitive choice(std::string_view name, JointRule linearize, bool is_inlined) {
  Primitive primitive{.name = name,
                      .infer = infer_choice,
                      .joint_jvp = choice_jvp,
                      .linearize = std::move(linearize),
                      .transpose = transpose_choice,
                      .joint_batch = batch_choice};
  if (is_inlined)
    primitive.expand = [](const Application& op) {
      return bind_graph(*op.params.regions[0], op.operands);
    };
  else
    primitive.lowering.control = Control::branch;
  return primitive;
}

const Primitive branch_p = choice("branch", linearize_choice, false);

const Primitive checkpoint_p = choice("checkpoint", linearize_checkpoint, true);

}  // namespace

const Primitive call_p = choice("call", linearize_choice, true);

const Savable branch_primitives{&branch_p, &checkpoint_p, &call_p};

Arrays bind_branch(const Array& index, std::size_t count, FunctionRef<Arrays(std::size_t)> body) {
  std::vector<ClosedGraph> bodies;
  Arrays operands{cast(index, i64)};
  for (std::size_t k = 0; k < count; ++k) {
    bodies.push_back(trace_function(no_inputs, [&](ArraySpan) { return body(k); }));
    const std::size_t known = operands.size();
    for (const Array& capture : bodies.back().captures)
      if (std::none_of(operands.begin() + 1, operands.begin() + known,
                       [&](const Array& other) { return is_same_value(capture, other); }))
        operands.push_back(capture);
  }

  Params params;
  for (auto& [graph, captures] : bodies) {
    const std::vector<ValueId> own = std::exchange(graph.inputs, {});
    for (const Array& operand : ArraySpan(operands).subspan(1)) {
      const auto found = std::ranges::find_if(
          captures, [&](const Array& capture) { return is_same_value(capture, operand); });
      if (found != captures.end())
        graph.inputs.push_back(own[found - captures.begin()]);
      else
        graph.add_input(spec_of(operand));
    }
    params.regions.push_back(std::make_shared<const Graph>(std::move(graph)));
  }
  return bind_all(branch_p, operands, params);
}

Arrays call(const Region& body, std::span<const Array> operands) {
  return bind_all(call_p, operands, {.regions = {body}});
}
Arrays bind_checkpoint(FunctionRef<Arrays()> body) { return bind_body(checkpoint_p, body); }

}  // namespace cotan::detail
