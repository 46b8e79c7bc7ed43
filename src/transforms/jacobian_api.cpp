// Jacobians and forward gradients: a derivative, applied to every unit vector in a batch.
#include "transforms/boundary.hpp"
#include "transforms/chunks.hpp"
#include "transforms/differentiate.hpp"

#include <cotan/jacobian.hpp>

namespace cotan::detail {
namespace {

using Span = std::span<const Array>;

// The unit vectors of a list of arrays, numbered through each in turn.
class Basis {
 public:
  explicit Basis(Span arrays) : specs_(specs_of(arrays)), starts_{0} {
    for (const Spec& spec : specs_) starts_.push_back(starts_.back() + spec.shape.count());
  }

  [[nodiscard]] Dim size() const { return starts_.back(); }

  // Calls `f` once, for every unit vector. They are computed from their numbers, and never stored.
  [[nodiscard]] Batch map(TracedFunction f, std::optional<std::int64_t> chunk = {}) const {
    if (size() == 1) {
      Arrays results = f(unit_vector(0));
      Flags is_batched(results.size(), false);
      return {std::move(results), std::move(is_batched)};
    }
    const Spec number{position_dtype(size())};
    const ClosedGraph lane =
        trace_function({&number, 1}, [&](Span inputs) { return f(unit_vector(inputs[0])); });
    const DefaultDevice device(lane.captures);
    Batch batch = bind_lanes(lane, Arrays{iota(size(), number.dtype)}, size(), chunk);
    batch.is_batched.resize(batch.values.size());
    return batch;
  }

  // Result `r` of `map` for the unit vectors of array `i`, with one first axis for them.
  [[nodiscard]] Array lanes_of(std::size_t i, const Batch& batch, std::size_t r) const {
    const Array& x = batch.values[r];
    const Dim count = specs_[i].shape.count();
    return batch.is_batched[r] ? slice_along(x, 0, starts_[i], count)
                               : spread(cast(x, spec_of(x).dtype), count);
  }

 private:
  [[nodiscard]] Arrays unit_vector(const Array& number) const {
    Arrays parts;
    for (std::size_t i = 0; i < specs_.size(); ++i) {
      const Spec& spec = specs_[i];
      if (spec.shape.empty()) {
        parts.push_back(cast(number == starts_[i], spec.dtype, spec.weak));
        continue;
      }
      const Array positions = reshape(iota(spec.shape.count(), position_dtype(size())), spec.shape);
      parts.push_back(cast(positions == number - starts_[i], spec.dtype));
    }
    return parts;
  }

  std::vector<Spec> specs_;
  std::vector<Dim> starts_;
};

struct Derivatives {
  Arrays values;
  Arrays blocks;  // for each differentiated output, for each input
};

// A block with the dtype of `own`. If that is weak, it adapts to the other side.
Array finish_block(const Array& block, const Array& output, const Array& input, const Array& own) {
  Shape shape = shape_of(output);
  shape.append(shape_of(input));
  const Spec& other = spec_of(spec_of(output).weak ? input : output);
  const Spec& type = spec_of(own).weak ? other : spec_of(own);
  return cast(reshape(block, shape), type.dtype, type.weak);
}

// Pushes the unit vectors through `f`. Gives its results, and then the tangents of the first
// `count`.
Batch push_basis(TracedFunction f, Span primals, const Basis& basis,
                 std::optional<std::size_t> count, std::optional<std::int64_t> chunk,
                 Arrays& values) {
  std::vector<Spec> specs;
  Batch batch = basis.map(
      [&](Span unit) {
        const Dual dual = push_forward(f, primals, unit);
        specs = specs_of(dual.primals);
        Arrays results = dual.primals;
        for (std::size_t i = 0; i < count.value_or(specs.size()); ++i)
          results.push_back(dual.tangents[i].has_value() ? dual.tangents[i] : zeros_of(specs[i]));
        return results;
      },
      chunk);
  // The values are the same in every lane, though an op that ran lane by lane cannot show it.
  for (std::size_t i = 0; i < specs.size(); ++i) {
    const Array& value = batch.values[i];
    values.push_back(batch.is_batched[i] ? convert_to(value(0), specs[i]) : value);
  }
  return batch;
}

Derivatives by_columns(TracedFunction f, Span primals) {
  const Basis basis(primals);
  Derivatives result;
  const Batch batch = push_basis(f, primals, basis, {}, {}, result.values);
  const std::size_t outputs = result.values.size();
  for (std::size_t o = 0; o < outputs; ++o)
    for (std::size_t i = 0; i < primals.size(); ++i) {
      const Array columns = moveaxis(basis.lanes_of(i, batch, outputs + o), 0, -1);
      const Array& output = result.values[o];
      result.blocks.push_back(finish_block(columns, output, primals[i], output));
    }
  return result;
}

Derivatives by_rows(TracedFunction f, Span primals) {
  const Linearization linear(f, primals);
  const Basis basis(linear.results);
  const Batch batch = basis.map([&](Span unit) { return linear.pull_back(unit); });
  Derivatives result{linear.results, {}};
  for (std::size_t o = 0; o < result.values.size(); ++o)
    for (std::size_t i = 0; i < primals.size(); ++i)
      result.blocks.push_back(
          finish_block(basis.lanes_of(o, batch, i), result.values[o], primals[i], primals[i]));
  return result;
}

Derivatives by_fewer(TracedFunction f, Span primals) {
  const ClosedGraph traced = trace_function(primals, f);
  Dim outputs = 0;
  for (const ValueId output : traced.graph.outputs)
    outputs += traced.graph.spec(output).shape.count();
  const Dim excess = Basis(primals).size() - outputs;
  const auto replay = [&](Span inputs) { return bind_closed(traced, inputs); };
  return excess.is_constant() && excess > 0 ? by_rows(replay, primals)
                                            : by_columns(replay, primals);
}

}  // namespace

Jacobian jacobian_of_trees(JacobianMode mode, TreeFunction f, const Trees& primals,
                           std::span<const std::size_t> positions, Location location) {
  const CallSite site(location);
  const auto [op, differentiate] = mode == JacobianMode::forward ? std::pair("jacfwd", &by_columns)
                                   : mode == JacobianMode::reverse
                                       ? std::pair("jacrev", &by_rows)
                                       : std::pair("value_and_jacobian", &by_fewer);
  for (std::size_t i = 0; i < primals.size(); ++i)
    require_floats(op, argument_name(positions[i]), primals[i]);

  const UserFunction function(op, f, primals, location);
  const auto checked = [&function, name = op](Span leaves) {
    Arrays results = function(leaves);
    require_floats(name, "the result", function.results()[0]);
    return results;
  };
  const DefaultDevice device(leaves_of(primals));
  const Derivatives result = differentiate(checked, leaves_of(primals));
  return {with_leaves(function.results()[0], result.values), Leaves(Span(result.blocks))};
}

ValueAndGrad forward_value_and_grad(Span primals, TracedFunction f, LeafNames names, Forward mode,
                                    Location location) {
  const CallSite site(location);
  if (mode.chunk < 1) fail("grad needs a chunk of at least 1, not {}", mode.chunk);
  require_differentiable(primals, names);
  const DefaultDevice device(primals);
  const auto objective = [&](Span inputs) {
    Arrays outputs = [&] {
      const TracedByScope scope("grad", location);
      return f(inputs);
    }();
    require_objective(outputs);
    return outputs;
  };

  const Basis basis(primals);
  ValueAndGrad result;
  const Batch batch = push_basis(objective, primals, basis, 1, mode.chunk, result.outputs);
  for (std::size_t i = 0; i < primals.size(); ++i) {
    const Array slopes = basis.lanes_of(i, batch, result.outputs.size());
    result.gradients.push_back(
        convert_to(reshape(slopes, shape_of(primals[i])), spec_of(primals[i])));
  }
  return result;
}

}  // namespace cotan::detail
