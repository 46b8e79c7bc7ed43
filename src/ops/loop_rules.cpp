// The loop primitive's rules. Each makes a new loop, whose body applies the transform to the old
// body.
#include "ops/loop.hpp"
#include "ops/residuals.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

using ArraySpan = std::span<const Array>;

// A loop's operands and its body's inputs line up, as do its results and, but for the first, its
// body's outputs. These are the positions of each kind among them.
struct Layout : LoopForm {
  const Graph& body;
  std::size_t first_sequence, first_constant, stacked;

  explicit Layout(const Params& params)
      : LoopForm(of(params)),
        body(*params.regions[0]),
        first_sequence(1 + carries),
        first_constant(first_sequence + sequences),
        stacked(body.outputs.size() - carries) {}

  [[nodiscard]] const Spec& input(std::size_t i) const { return body.spec(body.inputs[i]); }
  [[nodiscard]] const Spec& output(std::size_t i) const { return body.spec(body.outputs[i]); }

  /// The same loop again, on these operands.
  [[nodiscard]] Loop loop_on(ArraySpan operands) const {
    return {*this, operands[0], Arrays(operands.subspan(1, carries)),
            Arrays(operands.subspan(first_sequence, sequences)),
            specs_at(body, std::span(body.inputs).subspan(first_sequence, sequences))};
  }

  /// The body's inputs at one step. It takes as many carries and slices as it needs.
  [[nodiscard]] Arrays step_inputs(const Array& index, ArraySpan carried, ArraySpan slices,
                                   ArraySpan operands) const {
    Arrays inputs{index};
    inputs.append(carried.first(carries));
    inputs.append(slices.first(sequences));
    inputs.append(operands.subspan(first_constant));
    return inputs;
  }

  /// Flags each carry that `step` flags, until no more are. Returns the flags of the body's
  /// outputs.
  Flags settle(Flags& inputs, FunctionRef<Flags()> step) const {
    while (true) {
      Flags outputs = step();
      bool grew = false;
      for (std::size_t i = 0; i < carries; ++i) {
        grew |= outputs[i] && !inputs[1 + i];
        inputs[1 + i] = outputs[i] = outputs[i] || inputs[1 + i];
      }
      if (!grew) return outputs;
    }
  }
};

Arrays flat(const LoopResults& results, std::size_t carries, std::size_t stacked) {
  Arrays all{results.steps};
  all.append(ArraySpan(results.carries).first(carries));
  all.append(ArraySpan(results.stacked).first(stacked));
  return all;
}

Specs infer_loop(const OperandSpecs& /*in*/, const Params& params) {
  const Layout layout(params);
  Specs results{index_spec};
  for (std::size_t i = 0; i < layout.carries; ++i) {
    if (layout.output(i) != layout.input(1 + i)) bug("a loop's carry changes type");
    results.push_back(layout.output(i));
  }
  for (std::size_t i = layout.carries; i < layout.body.outputs.size(); ++i)
    results.push_back(layout.length ? Spec{layout.output(i).dtype,
                                           with_batch(*layout.length, layout.output(i).shape)}
                                    : Spec{tape_dtype});
  return results;
}

// The tangents' share of a loop: extra carries, sequences and stacked results.
class TangentPlan {
 public:
  TangentPlan(const Layout& layout, ArraySpan tangents, FunctionRef<Flags(const Flags&)> propagate)
      : layout_(layout),
        tangents_(tangents),
        inputs_(presence_of(tangents)),
        outputs_(layout.settle(inputs_, [&] { return propagate(inputs_); })) {}

  void add_to(Loop& loop) const {
    for (std::size_t i = 1; i < layout_.first_constant; ++i) {
      if (!inputs_[i]) continue;
      (i < layout_.first_sequence ? loop.carries : loop.sequences)
          .push_back(or_zeros(tangents_[i], layout_.input(i)));
      if (i >= layout_.first_sequence) loop.slices.push_back(layout_.input(i));
    }
  }

  /// A tangent for each of the body's inputs, from what `add_to` added.
  [[nodiscard]] Arrays step_inputs(ArraySpan carries, ArraySpan slices) const {
    Arrays all(tangents_);
    std::size_t next_carry = 0, next_slice = 0;
    for (std::size_t i = 1; i < layout_.first_constant; ++i)
      if (inputs_[i])
        all[i] = i < layout_.first_sequence ? carries[next_carry++] : slices[next_slice++];
    return all;
  }

  void append_outputs(Arrays& list, ArraySpan tangents, std::size_t begin, std::size_t end) const {
    for (std::size_t i = begin; i < end; ++i)
      if (outputs_[i]) list.push_back(or_zeros(tangents[i], layout_.output(i)));
  }

  [[nodiscard]] Arrays results(ArraySpan carries, ArraySpan stacked) const {
    Arrays present(carries);
    present.append(stacked);
    Arrays all = scattered(present, outputs_);
    all.insert(0, Array());
    return all;
  }

 private:
  const Layout& layout_;
  ArraySpan tangents_;
  Flags inputs_, outputs_;
};

Dual loop_jvp(const Application& op, ArraySpan tangents, const RegionTransforms& transforms) {
  const Layout layout(op.params);
  const TangentPlan plan(layout, tangents, [&](const Flags& has_tangent) {
    Trace trial(Trace::Mode::staging);
    const Arrays inputs = trial.add_inputs_of(layout.body);
    Arrays some = trial.add_inputs_of(layout.body);
    for (std::size_t i = 0; i < some.size(); ++i)
      if (!has_tangent[i]) some[i] = Array();
    return presence_of(transforms.jvp(layout.body, inputs, some).tangents);
  });

  Loop loop = layout.loop_on(op.operands);
  plan.add_to(loop);
  const LoopResults results =
      bind_loop(loop, [&](const Array& index, ArraySpan carries, ArraySpan slices) {
        const Dual step = transforms.jvp(
            layout.body, layout.step_inputs(index, carries, slices, op.operands),
            plan.step_inputs(carries.subspan(layout.carries), slices.subspan(layout.sequences)));
        Arrays outputs(ArraySpan(step.primals).first(layout.carries));
        plan.append_outputs(outputs, step.tangents, 0, layout.carries);
        outputs.append(ArraySpan(step.primals).subspan(layout.carries));
        plan.append_outputs(outputs, step.tangents, layout.carries, step.tangents.size());
        return outputs;
      });
  return {flat(results, layout.carries, layout.stacked),
          plan.results(ArraySpan(results.carries).subspan(layout.carries),
                       ArraySpan(results.stacked).subspan(layout.stacked))};
}

// One loop computes the results and stacks the residuals. A second, as long, reads those back.
Dual linearize_loop(const Application& op, ArraySpan tangents, const RegionTransforms& transforms) {
  const Layout layout(op.params);
  Linearized parts;
  const TangentPlan plan(layout, tangents, [&](const Flags& has_tangent) {
    return (parts = transforms.linearize(layout.body, has_tangent)).has_tangent;
  });
  Flags is_at_hand(op.operands.size(), true);
  std::fill_n(is_at_hand.begin() + 1, layout.carries, false);
  const Residuals residuals(std::move(parts), is_at_hand);

  const LoopResults forward = bind_loop(
      layout.loop_on(op.operands), [&](const Array& index, ArraySpan carries, ArraySpan slices) {
        return residuals.run_forward(layout.step_inputs(index, carries, slices, op.operands));
      });

  Loop linear{{layout.length, layout.is_reverse}, layout.is_conditional ? forward.steps : op[0]};
  linear.sequences = Arrays(ArraySpan(forward.stacked).subspan(layout.stacked));
  linear.slices = residuals.saved_specs();
  const std::size_t saved = linear.slices.size();
  std::vector<std::size_t> reread;
  for (std::size_t i = layout.first_sequence; i < layout.first_constant; ++i)
    if (residuals.uses(i)) {
      linear.sequences.push_back(op[reread.emplace_back(i)]);
      linear.slices.push_back(layout.input(i));
    }
  plan.add_to(linear);
  const LoopResults pushed =
      bind_loop(linear, [&](const Array& index, ArraySpan carries, ArraySpan slices) {
        Arrays inputs(op.operands), outputs;
        inputs[0] = index;
        for (std::size_t i = 0; i < reread.size(); ++i) inputs[reread[i]] = slices[saved + i];
        const Arrays step = residuals.run_linear(
            inputs, slices, plan.step_inputs(carries, slices.subspan(saved + reread.size())));
        plan.append_outputs(outputs, step, 0, step.size());
        return outputs;
      });
  return {flat(forward, layout.carries, layout.stacked),
          plan.results(pushed.carries, pushed.stacked)};
}

// The steps run in the other order. The cotangents of the constants ride along as carries.
void transpose_loop(Transposition& op, const RegionTransforms& transforms) {
  const Layout layout(op.params);
  const ArraySpan cotangents = op.cotangents.subspan(1);
  Loop loop{{layout.length, !layout.is_reverse}, op[0]};
  std::vector<std::size_t> fixed_sequences, linear_sequences, linear_constants, read_results;
  for (std::size_t i = 0; i < layout.carries; ++i)
    loop.carries.push_back(or_zeros(cotangents[i], layout.output(i)));
  for (std::size_t i = layout.first_sequence; i < op.operands.size(); ++i) {
    if (i >= layout.first_constant) {
      if (op.is_linear(i))
        loop.carries.push_back(or_zeros(op.take(linear_constants.emplace_back(i)), op.spec(i)));
    } else if (op.is_linear(i)) {
      linear_sequences.push_back(i);
    } else {
      loop.sequences.push_back(op[fixed_sequences.emplace_back(i)]);
      loop.slices.push_back(layout.input(i));
    }
  }
  for (std::size_t i = layout.carries; i < cotangents.size(); ++i)
    if (cotangents[i].has_value()) {
      loop.sequences.push_back(cotangents[read_results.emplace_back(i)]);
      loop.slices.push_back(layout.output(i));
    }

  const LoopResults results =
      bind_loop(loop, [&](const Array& index, ArraySpan carries, ArraySpan slices) {
        Arrays inputs(op.operands), arriving(carries.first(layout.carries)),
            totals(op.operands.size()), outputs;
        inputs[0] = index;
        std::fill_n(inputs.begin() + 1, layout.carries, Array());
        arriving.resize(cotangents.size());
        for (std::size_t i = 0; i < fixed_sequences.size(); ++i)
          inputs[fixed_sequences[i]] = slices[i];
        for (std::size_t i = 0; i < read_results.size(); ++i)
          arriving[read_results[i]] = slices[fixed_sequences.size() + i];
        for (std::size_t i = 0; i < linear_constants.size(); ++i)
          totals[linear_constants[i]] = carries[layout.carries + i];

        const Arrays step = transforms.transpose(layout.body, inputs, arriving, totals);
        for (std::size_t i = 1; i < layout.first_sequence; ++i)
          outputs.push_back(or_zeros(step[i], layout.input(i)));
        for (const std::size_t i : linear_constants) outputs.push_back(step[i]);
        for (const std::size_t i : linear_sequences)
          outputs.push_back(or_zeros(step[i], layout.input(i)));
        return outputs;
      });
  for (std::size_t i = 0; i < linear_constants.size(); ++i)
    op.add(linear_constants[i], results.carries[layout.carries + i]);
  for (std::size_t i = 0; i < linear_sequences.size(); ++i)
    op.add(linear_sequences[i], results.stacked[i]);
  for (std::size_t i = 0; i < layout.carries; ++i) op.add(1 + i, results.carries[i]);
}

// The lanes step together, unless they may stop at different times or need a tape each.
Batch batch_loop(const Batching& op, const RegionTransforms& transforms) {
  const Layout layout(op.params);
  if (op.is_batched[0]) return map_over_lanes(op);
  Flags inputs = op.is_batched;
  const auto lanes_of = [&](std::size_t i) {
    return inputs[i] ? Spec{layout.input(i).dtype, with_batch(op.size, layout.input(i).shape)}
                     : layout.input(i);
  };
  const Flags outputs = layout.settle(inputs, [&] {
    Trace trial(Trace::Mode::staging);
    Batch batch{{}, inputs};
    for (std::size_t i = 0; i < inputs.size(); ++i)
      batch.values.push_back(trial.add_input(lanes_of(i)));
    return transforms.batch(layout.body, batch, op.size).is_batched;
  });
  bool needs_tapes = false;
  for (std::size_t i = 0; i < layout.sequences; ++i)
    needs_tapes |= !layout.length && inputs[layout.first_sequence + i];
  for (std::size_t i = 0; i < layout.stacked; ++i)
    needs_tapes |= !layout.length && outputs[layout.carries + i];
  if (needs_tapes || (layout.is_conditional && inputs[1])) return map_over_lanes(op);

  Loop loop = layout.loop_on(op.operands);
  for (std::size_t i = 0; i < layout.carries; ++i)
    if (inputs[1 + i]) loop.carries[i] = op.spread(1 + i);
  for (std::size_t i = 0; i < layout.sequences; ++i) {
    if (inputs[layout.first_sequence + i]) loop.sequences[i] = swapaxes(loop.sequences[i], 0, 1);
    loop.slices[i] = lanes_of(layout.first_sequence + i);
  }
  LoopResults results = bind_loop(loop, [&](const Array& index, ArraySpan carries,
                                            ArraySpan slices) {
    Batch step = transforms.batch(
        layout.body, {layout.step_inputs(index, carries, slices, op.operands), inputs}, op.size);
    for (std::size_t i = 0; i < layout.carries; ++i)
      if (outputs[i] && !step.is_batched[i]) step.values[i] = spread(step.values[i], op.size);
    return step.values;
  });
  for (std::size_t i = 0; i < layout.stacked; ++i)
    if (outputs[layout.carries + i]) results.stacked[i] = swapaxes(results.stacked[i], 0, 1);
  Batch batch{flat(results, layout.carries, layout.stacked), outputs};
  batch.is_batched.insert(batch.is_batched.begin(), false);
  return batch;
}

}  // namespace

const Primitive loop_p{
    .name = "loop",
    .infer = infer_loop,
    .joint_jvp = loop_jvp,
    .linearize = linearize_loop,
    .transpose = transpose_loop,
    .joint_batch = batch_loop,
    .lowering = {.control = Control::loop},
};

const Savable loop_rules_primitives{&loop_p};

}  // namespace cotan::detail
