// Beside each value runs a scalar, its origin: the number of the earliest op whose NaN is still in
// it. An op that leaves no NaN in its result clears the origin, so masking needs no special case.
#include "transforms/nan_origins.hpp"

#include "ops/branch.hpp"
#include "ops/loop.hpp"

#include <cotan/elementwise.hpp>
#include <cotan/reduce.hpp>

namespace cotan::detail {
namespace {

// These follow every op's number, so that the minimum of some origins is the one to report.
constexpr std::int32_t no_nan = std::numeric_limits<std::int32_t>::max(), given_nan = no_nan - 1;

Array origin(std::int32_t number) { return make_scalar(number, {i32}); }

Array earliest(std::span<const Array> origins) {
  Array first = origin(no_nan);
  for (const Array& next : origins) {
    const std::optional<Scalar> known = scalar_value(next);
    if (!known || known->integer != no_nan) first = minimum(first, next);
  }
  return first;
}

// The origin of `value`, given that any NaN in it comes from `suspect`.
Array confirmed(const Array& value, const Array& suspect) {
  const DType dtype = spec_of(value).dtype;
  if (dtype == tape_dtype) return suspect;  // its slices are looked at when they are read
  if (!is_floating(dtype)) return origin(no_nan);
  const Array is_nan = isnan(value);
  return where(shape_of(value).empty() ? is_nan : any(is_nan), suspect, origin(no_nan));
}

struct Sites final : Payload {
  struct Site {
    std::string op;
    Location location;
  };
  std::vector<Site> list;

  void append_key(Words& key) const override {  // the names are in the graph's key already
    key.push_back(list.size());
    for (const Site& site : list)
      key.append(
          Words{reinterpret_cast<std::uintptr_t>(site.location.file_name()), site.location.line()});
  }
};

const Primitive report_nan_p{
    .name = "report_nan",
    .infer = [](const OperandSpecs&, const Params&) -> Specs { return {{bool_}}; },
    .lowering = {.host_call = [](const Params& params, auto...) -> HostFunction {
      return [params](loops::CallFrame&, std::span<void* const> data) {
        const auto& site = params.payload_as<Sites>().list[*static_cast<std::uint32_t*>(data[0])];
        const BlameScope blame(site.location);
        fail_on_nan(site.op);
      };
    }},
    .can_fail = true,
    .is_effect = true,
};

struct Tracked {
  Arrays values, origins;

  void append(std::span<const Array> more_values, std::span<const Array> more_origins) {
    values.append(more_values);
    origins.append(more_origins);
  }
};

std::span<const Array> part(std::span<const Array> arrays, std::size_t start,
                            std::size_t count = std::dynamic_extent) {
  return arrays.subspan(start, count);
}

class Tracker {
 public:
  Tracked bind(const Graph& graph, const Tracked& inputs) {
    PerValue<Array> values(graph), origins(graph);
    for (std::size_t i = 0; i < graph.inputs.size(); ++i) {
      values[graph.inputs[i]] = inputs.values[i];
      origins[graph.inputs[i]] = inputs.origins[i];
    }
    for (const Node& node : graph.nodes) {
      const Tracked results =
          bind(graph, node, {arrays_at(values, node.operands), arrays_at(origins, node.operands)});
      for (std::size_t i = 0; i < node.result_count; ++i) {
        values[node.result_at(i)] = results.values[i];
        origins[node.result_at(i)] = results.origins[i];
      }
    }
    return {arrays_at(values, graph.outputs), arrays_at(origins, graph.outputs)};
  }

  static Tracked given(std::span<const Array> arrays) {
    Tracked tracked{Arrays(arrays), {}};
    for (const Array& array : arrays)
      tracked.origins.push_back(confirmed(array, origin(given_nan)));
    return tracked;
  }

  const std::shared_ptr<Sites> sites = std::make_shared<Sites>();

 private:
  Tracked bind(const Graph& graph, const Node& node, const Tracked& operands) {
    const Primitive& primitive = *node.primitive;
    const Params& params = graph.params_of(node);
    const BlameScope blame(is_known(node.location) ? node.location : current_site());
    if (&primitive == &literal_p) return given(bind_node(graph, node, {}));
    if (primitive.lowering.control == Control::loop) return loop(params, operands);
    if (primitive.lowering.control == Control::branch) return branch(params, operands);
    if (primitive.expand && !params.regions.empty()) return call(primitive, params, operands);

    const Array inherited = earliest(operands.origins);
    const Array own = origin(static_cast<std::int32_t>(sites->list.size()));
    sites->list.push_back({std::string(primitive.name), current_site()});
    const Array suspect = where(inherited == no_nan, own, inherited);
    Tracked results{bind_node(graph, node, operands.values), {}};
    for (const Array& result : results.values)
      results.origins.push_back(spec_of(result).dtype == tape_dtype ? inherited
                                                                    : confirmed(result, suspect));
    return results;
  }

  Tracked call(const Primitive& primitive, const Params& params, const Tracked& operands) {
    const ClosedGraph body =
        trace_function(specs_of(operands.values), [&](std::span<const Array> inputs) {
          return primitive.expand({primitive, inputs, params});
        });
    Tracked inputs = operands;
    inputs.append(body.captures, given(body.captures).origins);
    return bind(body.graph, inputs);
  }

  Tracked branch(const Params& params, const Tracked& operands) {
    Tracked inputs;
    inputs.append(part(operands.values, 1), part(operands.origins, 1));
    const Arrays both = bind_branch(operands.values[0], params.regions.size(), [&](std::size_t i) {
      Tracked outputs = bind(*params.regions[i], inputs);
      outputs.values.append(outputs.origins);
      return outputs.values;
    });
    const std::size_t count = both.size() / 2;
    return {Arrays(part(both, 0, count)), Arrays(part(both, count))};
  }

  // It gains a carry for the origin of each of the body's outputs.
  Tracked loop(const Params& params, const Tracked& operands) {
    const Graph& body = *params.regions[0];
    const LoopForm form = LoopForm::of(params);
    const std::size_t carries = form.carries, outputs = body.outputs.size();
    const std::size_t first_sequence = 1 + carries,
                      first_constant = first_sequence + form.sequences;

    Loop tracked{form, form.length ? Array() : operands.values[0],
                 Arrays(part(operands.values, 1, carries)),
                 Arrays(part(operands.values, first_sequence, form.sequences)),
                 specs_at(body, std::span(body.inputs).subspan(first_sequence, form.sequences))};
    tracked.carries.append(part(operands.origins, 1, carries));
    tracked.carries.resize(carries + outputs, origin(no_nan));

    const auto step = [&](const Array& index, std::span<const Array> state,
                          std::span<const Array> slices) {
      Tracked inputs{{index}, {origin(no_nan)}};
      inputs.append(state.first(carries), state.subspan(carries, carries));
      for (std::size_t i = 0; i < slices.size(); ++i)
        inputs.append(slices.subspan(i, 1),
                      Arrays{confirmed(slices[i], operands.origins[first_sequence + i])});
      inputs.append(part(operands.values, first_constant), part(operands.origins, first_constant));

      Tracked next = bind(body, inputs);
      for (std::size_t i = carries; i < outputs; ++i)
        next.origins[i] = minimum(next.origins[i], state[carries + i]);
      Arrays flat(part(next.values, 0, carries));
      flat.append(next.origins);
      flat.append(part(next.values, carries));
      return flat;
    };
    const LoopResults done = bind_loop(std::move(tracked), step);

    Tracked results{{done.steps}, {origin(no_nan)}};
    results.append(part(done.carries, 0, carries), part(done.carries, carries));
    results.values.append(done.stacked);
    return results;
  }
};

}  // namespace

Graph trapping_nans(const Graph& graph) {
  Trace trace(Trace::Mode::staging);
  Tracker tracker;
  const Tracked outputs = tracker.bind(graph, Tracker::given(trace.add_inputs_of(graph)));
  const Array culprit = earliest(outputs.origins);
  bind_branch(cast(culprit < given_nan, i64), 2, [&](std::size_t has_failed) -> Arrays {
    if (has_failed == 1) (void)bind_one(report_nan_p, {culprit}, {.payload = tracker.sites});
    return {false};
  });
  return trace.finish(outputs.values).graph;
}

void fail_on_nan(std::string_view op) {
  fail("{} made a NaN from operands that had none, on this line or in its derivative", op);
}

}  // namespace cotan::detail
