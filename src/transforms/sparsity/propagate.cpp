#include "transforms/sparsity/propagate.hpp"

#include "ops/loop.hpp"
#include "transforms/sparsity/rules.hpp"

#include <bit>
#include <cstring>

namespace cotan::detail::sparsity {
namespace {

using Facts = std::vector<Fact>;

// What is worked out once for a graph, which as a loop's body may run many times.
struct Uses {
  PerValue<bool> is_wanted;       // as a constant
  PerValue<const ValueId*> last;  // the operand that reads it last, or null for an output

  explicit Uses(const Graph& graph) : is_wanted(graph), last(graph, nullptr) {
    for (const Node& node : graph.nodes)
      for (const ValueId& operand : node.operands) last[operand] = &operand;
    for (const ValueId output : graph.outputs) last[output] = nullptr;
  }
};

// Entry `step` along the first axis.
Fact slice_of(const Fact& sequence, const Spec& slice, std::size_t step, bool is_wanted) {
  if (is_wanted && sequence.constant.has_value()) {
    const Array part = allocate_array(slice);
    const std::size_t bytes = byte_size(slice);
    std::memcpy(node_of(part).data, node_of(sequence.constant).data + step * bytes, bytes);
    return constant_fact(part);
  }
  if (sequence.elements.is_uniform()) return {sequence.elements};
  std::vector<SetId> each(count_of(slice.shape));
  for (std::size_t i = 0; i < each.size(); ++i) each[i] = sequence.elements[step * each.size() + i];
  return {Elements(std::move(each))};
}

// The reverse. `stacked` stays a constant for as long as every slice is one.
void put_slice(Fact& stacked, const Fact& slice, const Spec& spec, std::size_t step,
               std::size_t length) {
  if (!slice.constant.has_value()) stacked.constant = Array();
  if (stacked.constant.has_value())
    std::memcpy(node_of(stacked.constant).data + step * byte_size(spec),
                node_of(slice.constant).data, byte_size(spec));

  const std::size_t count = count_of(spec.shape);
  if (count == 0 || (stacked.elements.is(independent) && slice.elements.is(independent))) return;
  Sets::require_room(count * length);
  const std::span<SetId> each = stacked.elements.writable(count * length);
  for (std::size_t i = 0; i < count; ++i) each[step * count + i] = slice.elements[i];
}

// Nothing if it fails: the program may never come to this node, and reports it if it does.
Arrays try_evaluate(const Graph& graph, const Node& node, const Facts& operands) {
  Arrays constants;
  for (const Fact& operand : operands) {
    if (!operand.constant.has_value()) return {};
    constants.push_back(operand.constant);
  }
  if (node.primitive->lowering.is_opaque() || node.primitive->is_effect) return {};
  try {
    return evaluate_now({*node.primitive, constants, graph.params_of(node)});
  } catch (const Error&) {
    return {};
  }
}

class Propagation {
 public:
  Propagation(Sets& sets, const Graph& outermost) : sets_(sets) { find_uses(outermost, {}, 0); }

  Facts run(const Graph& graph, Facts inputs) {
    const Uses& uses = uses_.at(&graph);
    PerValue<Fact> facts(graph);
    for (std::size_t i = 0; i < inputs.size(); ++i) facts[graph.inputs[i]] = std::move(inputs[i]);

    Facts operands;
    for (const Node& node : graph.nodes) {
      // The last reader takes a value, so that an update in a loop need not copy its array.
      operands.clear();
      for (const ValueId& id : node.operands)
        operands.push_back(uses.last[id] == &id ? std::move(facts[id]) : facts[id]);
      const Params& params = graph.params_of(node);
      const Control control = node.primitive->lowering.control;

      Arrays constants;
      if (node.primitive == &literal_p)
        constants = bind_node(graph, node, {});
      else if (has_wanted_result(uses, node))
        constants = try_evaluate(graph, node, operands);

      if (!constants.empty()) {
        for (std::size_t i = 0; i < node.result_count; ++i)
          facts[node.result_at(i)] = constant_fact(constants[i]);
      } else if (control == Control::none) {
        const Elements elements = apply_rule(sets_, graph, node, operands);
        for (std::size_t i = 0; i < node.result_count; ++i) facts[node.result_at(i)] = {elements};
      } else {
        Facts results = control == Control::branch ? run_branch(params, std::move(operands))
                                                   : run_loop(params, std::move(operands));
        for (std::size_t i = 0; i < node.result_count; ++i)
          facts[node.result_at(i)] = std::move(results[i]);
      }
    }
    Facts outputs;
    for (const ValueId output : graph.outputs) outputs.push_back(facts[output]);
    return outputs;
  }

 private:
  static bool has_wanted_result(const Uses& uses, const Node& node) {
    for (std::size_t i = 0; i < node.result_count; ++i)
      if (uses.is_wanted[node.result_at(i)]) return true;
    return false;
  }

  // The operands of a loop or a branch are wanted if its regions want them for these results.
  void want_through_regions(const Graph& graph, const Node& node, Uses& uses) {
    const Params& params = graph.params_of(node);
    const bool is_loop = node.primitive->lowering.control == Control::loop;
    if (!is_loop) uses.is_wanted[node.operands[0]] = true;
    for (const Region& region : params.regions) {
      Flags outputs;
      for (std::size_t i = is_loop ? 1 : 0; i < node.result_count; ++i)
        outputs.push_back(uses.is_wanted[node.result_at(i)]);
      const Uses& inner = find_uses(*region, outputs, is_loop ? LoopForm::of(params).carries : 0);
      for (std::size_t i = 1; i < node.operands.size(); ++i)
        if (inner.is_wanted[region->inputs[is_loop ? i : i - 1]])
          uses.is_wanted[node.operands[i]] = true;
    }
  }

  // In a loop's body, a carry that is wanted at one step is wanted from the step before.
  const Uses& find_uses(const Graph& graph, const Flags& wanted_outputs, std::size_t carries) {
    const auto [entry, is_new] = uses_.try_emplace(&graph, graph);
    Uses& uses = entry->second;
    bool grew = is_new;
    const auto want_output = [&](std::size_t i) {
      if (!uses.is_wanted[graph.outputs[i]]) uses.is_wanted[graph.outputs[i]] = grew = true;
    };
    for (std::size_t i = 0; i < wanted_outputs.size(); ++i)
      if (wanted_outputs[i]) want_output(i);
    while (std::exchange(grew, false)) {
      for (std::size_t n = graph.nodes.size(); n-- > 0;) {
        const Node& node = graph.nodes[n];
        if (node.primitive->lowering.control != Control::none) {
          want_through_regions(graph, node, uses);
          continue;
        }
        const bool wants_all = has_wanted_result(uses, node);
        for (std::size_t i = 0; i < node.operands.size(); ++i)
          if (wants_all || wants_constant(graph, node, i)) uses.is_wanted[node.operands[i]] = true;
      }
      for (std::size_t i = 0; i < carries; ++i)
        if (uses.is_wanted[graph.inputs[1 + i]]) want_output(i);
    }
    return uses;
  }

  Facts run_branch(const Params& params, Facts operands) {
    const Array index = operands[0].constant;
    operands.erase(operands.begin());
    if (index.has_value())
      return run(*params.regions[index.item<std::size_t>()], std::move(operands));
    Facts results(params.regions[0]->outputs.size(), Fact{zero});
    for (const Region& region : params.regions) {
      const Facts own = run(*region, operands);
      for (std::size_t i = 0; i < own.size(); ++i)
        results[i].elements = united(sets_, results[i].elements, own[i].elements);
    }
    return results;
  }

  // A loop's operands line up with its body's inputs, and these two reuse them so.
  Facts run_loop(const Params& params, Facts operands) {
    const LoopForm form = LoopForm::of(params);
    const Graph& body = *params.regions[0];
    operands[0] = {};
    Facts results = form.length ? unroll(form, body, std::move(operands))
                                : settle(form, body, std::move(operands));
    results.emplace(results.begin());  // the number of steps
    return results;
  }

  Facts unroll(const LoopForm& form, const Graph& body, Facts operands) {
    const Uses& uses = uses_.at(&body);
    const auto is_wanted = [&](std::size_t i) -> bool { return uses.is_wanted[body.inputs[i]]; };
    const std::size_t length = form.length->value(), first_sequence = 1 + form.carries,
                      first_constant = first_sequence + form.sequences;
    bool steps_differ = is_wanted(0);
    for (std::size_t i = 1; i < first_constant; ++i)
      steps_differ |= (is_wanted(i) && operands[i].constant.has_value()) ||
                      (i >= first_sequence && !operands[i].elements.is_uniform());

    Facts results(body.outputs.size()), outputs;
    for (std::size_t i = form.carries; i < results.size(); ++i)
      if (const Spec& slice = body.spec(body.outputs[i]); uses.is_wanted[body.outputs[i]])
        results[i].constant = allocate_array({slice.dtype, with_batch(length, slice.shape)});
    bool is_settled = false;
    for (std::size_t turn = 0; turn < length; ++turn) {
      const std::size_t step = form.is_reverse ? length - 1 - turn : turn;
      if (!is_settled) {
        Facts inputs = operands;
        if (is_wanted(0)) inputs[0] = constant_fact(make_scalar(step, index_spec));
        for (std::size_t i = first_sequence; i < first_constant; ++i)
          inputs[i] = slice_of(operands[i], body.spec(body.inputs[i]), step, is_wanted(i));
        // Comparing costs more than a step, so it is done ever more rarely.
        is_settled = !steps_differ && std::has_single_bit(turn + 1);
        for (std::size_t i = 1; i < first_sequence && !is_settled; ++i) operands[i] = {};

        outputs = run(body, std::move(inputs));
        for (std::size_t i = 0; i < form.carries; ++i) {
          is_settled = is_settled && are_same(operands[1 + i], outputs[i], is_wanted(1 + i));
          operands[1 + i] = std::move(outputs[i]);
        }
      }
      if (is_settled && outputs.size() == form.carries) break;
      for (std::size_t i = form.carries; i < outputs.size(); ++i)
        put_slice(results[i], outputs[i], body.spec(body.outputs[i]), step, length);
    }
    for (std::size_t i = 0; i < form.carries; ++i)
      results[i] = is_settled ? Fact{operands[1 + i].elements} : std::move(operands[1 + i]);
    return results;
  }

  bool are_same(const Fact& before, const Fact& after, bool is_wanted) {
    return !(is_wanted && after.constant.has_value()) && !before.entries && !after.entries &&
           are_equal(sets_, before.elements, after.elements);
  }

  // Any number of steps: the carries grow until a step adds nothing.
  Facts settle(const LoopForm& form, const Graph& body, Facts operands) {
    for (std::size_t i = 1; i <= form.carries + form.sequences; ++i) {
      const Fact given = operands[i];
      operands[i] = {i <= form.carries ? given.elements
                                       : given.entries.value_or(total(sets_, given.elements))};
    }
    Facts results;
    for (bool grew = true; std::exchange(grew, false);) {
      results = run(body, operands);
      for (std::size_t i = 0; i < form.carries; ++i) {
        Elements& carry = operands[1 + i].elements;
        const Elements both = united(sets_, carry, results[i].elements);
        if (!are_equal(sets_, both, carry)) {
          carry = both;
          grew = true;
        }
        results[i] = {carry};
      }
    }
    for (std::size_t i = form.carries; i < results.size(); ++i)
      results[i] = {.elements = sets_.unite(total(sets_, results[i].elements), independent),
                    .entries = results[i].elements};
    return results;
  }

  Sets& sets_;
  std::unordered_map<const Graph*, Uses> uses_;
};

}  // namespace

Facts propagate(Sets& sets, const Graph& graph, Facts inputs) {
  const DefaultDevice device(cpu());
  return Propagation(sets, graph).run(graph, std::move(inputs));
}

}  // namespace cotan::detail::sparsity
