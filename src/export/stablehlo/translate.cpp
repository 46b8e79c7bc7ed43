// A Graph as StableHLO: its nodes in order, its branches and its loops. One bool, `ok`, passes
// through them all, and stands for the errors that StableHLO does not have.
#include "export/exportable.hpp"
#include "export/stablehlo/array_ops.hpp"
#include "export/stablehlo/elementwise.hpp"
#include "export/stablehlo/expansions.hpp"
#include "graph/placement.hpp"
#include "ops/debug.hpp"
#include "ops/loop.hpp"
#include "transforms/simplify.hpp"

#include <cotan/export.hpp>

#include <algorithm>

namespace cotan {
namespace detail::hlo {
namespace {

constexpr std::string_view exporter = "to_stablehlo";

Tensors part(const Tensors& all, std::size_t first, std::size_t count = std::dynamic_extent) {
  const std::span<const Tensor> wanted = std::span(all).subspan(first, count);
  return {wanted.begin(), wanted.end()};
}

void append(Tensors& list, const Tensors& more) {
  list.insert(list.end(), more.begin(), more.end());
}

class Translator {
 public:
  explicit Translator(const StableHloOptions& options) : returns_ok_(options.returns_ok) {}

  std::string module(const Graph& graph, const GraphData& data) {
    return out_.module(data.input_specs(), [&](Tensors inputs) {
      for (const Array& capture : data.captures) inputs.push_back(out_.constant(on_host(capture)));
      ok_ = out_.constant(true, bool_);
      Tensors results = write(graph, inputs);
      if (returns_ok_) results.push_back(ok_);
      return results;
    });
  }

 private:
  Tensors write(const Graph& graph, const Tensors& inputs) {
    PerValue<Tensor> tensors(graph);
    const auto at = [&](std::span<const ValueId> values) {
      Tensors list;
      for (const ValueId value : values) list.push_back(tensors[value]);
      return list;
    };
    for (std::size_t i = 0; i < inputs.size(); ++i) tensors[graph.inputs[i]] = inputs[i];
    for (const Node& node : graph.nodes) {
      const Tensors results = write(graph, node, at(node.operands));
      for (std::size_t i = 0; i < results.size(); ++i) tensors[node.result_at(i)] = results[i];
    }
    return at(graph.outputs);
  }

  Tensors write(const Graph& graph, const Node& node, const Tensors& in) {
    std::vector<Spec> results;
    for (std::size_t i = 0; i < node.result_count; ++i)
      results.push_back(graph.spec(node.result_at(i)));
    if (std::ranges::count(results, tape_dtype, &Spec::dtype) > 0)
      refuse_node(exporter, node,
                  "the gradient of a loop of unknown length has no counterpart. Use scan, or "
                  "fori_loop with fixed bounds");
    const Primitive& primitive = *node.primitive;
    const Params& params = graph.params_of(node);
    if (primitive.lowering.control == Control::loop) return write_loop(params, in, results);
    if (primitive.lowering.control == Control::branch) return write_branch(params, in, results);
    if (&primitive == &failed_check_p) {
      require_ok_result(node);
      return {ok_ = out_.constant(false, bool_)};
    }
    if (results.size() == 1 && results[0].shape.contains(0))
      return {out_.constant(0, results[0].dtype, results[0].shape)};
    if (auto result = write_array_op(out_, primitive, params, in, results[0])) return {*result};
    if (!primitive.is_elementwise) refuse_node(exporter, node, "it has no counterpart");

    const std::string unchecked = ok_.name;
    const Tensor result = write_elementwise(out_, graph, node, in, ok_);
    if (ok_.name != unchecked) require_ok_result(node);
    return {result};
  }

  void require_ok_result(const Node& node) const {
    if (!returns_ok_)
      refuse_node(
          exporter, node,
          "it can fail, and StableHLO has no errors. Pass {.returns_ok = true}, for one more "
          "result that says whether all went well");
  }

  Tensors write_branch(const Params& params, const Tensors& in, std::vector<Spec> specs) {
    const Tensor before = ok_, index = out_.convert(in[0], i32);
    std::vector<std::string> regions;
    for (const Region& side : params.regions)
      regions.push_back(out_.region({}, [&](const Tensors&) {
        ok_ = before;
        Tensors results = write(*side, part(in, 1));
        results.push_back(ok_);
        return results;
      }));
    specs.push_back({bool_});
    const Tensors results = out_.op_with_regions("case", {index}, specs, "", regions);
    ok_ = results.back();
    return part(results, 0, results.size() - 1);
  }

  // The state is the node's results, and then `ok`.
  Tensors write_loop(const Params& params, const Tensors& in, const std::vector<Spec>& results) {
    const LoopForm form = LoopForm::of(params);
    const Graph& body = *params.regions[0];
    const std::size_t first_slice = 1 + form.carries;
    Tensors state{out_.constant(0, i64)};
    append(state, part(in, 1, form.carries));
    for (const Spec& stacked : std::span(results).subspan(first_slice))
      state.push_back(out_.constant(0, stacked.dtype, stacked.shape));
    if (form.length == Dim(0)) return state;
    state.push_back(ok_);

    const auto goes_on = [&](const Tensors& now) {
      const Tensor has_steps = out_.map("and", {out_.compare(now[0], "LT", in[0]), now.back()});
      return form.is_conditional ? out_.map("and", {has_steps, now[1]}) : has_steps;
    };
    const auto step = [&](const Tensors& now) {
      ok_ = now.back();
      const Tensor taken = out_.map("add", {now[0], out_.constant(1, i64)});
      const Tensor index = form.is_reverse ? out_.map("subtract", {in[0], taken}) : now[0];
      Tensors inputs{index};
      append(inputs, part(now, 1, form.carries));
      for (const Tensor& sequence : part(in, first_slice, form.sequences))
        inputs.push_back(slice_at(sequence, index, body.spec(body.inputs[inputs.size()])));
      append(inputs, part(in, inputs.size()));

      Tensors next{taken};
      append(next, write(body, inputs));
      for (std::size_t i = first_slice; i < next.size(); ++i)
        next[i] = with_slice(now[i], index, next[i]);
      next.push_back(ok_);
      return next;
    };
    state = out_.while_loop(state, goes_on, step);
    ok_ = state.back();
    return part(state, 0, results.size());
  }

  Tensors start_of_slice(const Tensor& sequence, const Tensor& index) {
    Tensors start(sequence.shape.size(), out_.constant(0, i64));
    start[0] = index;
    return start;
  }

  Tensor slice_at(const Tensor& sequence, const Tensor& index, const Spec& slice) {
    const Shape one = with_batch(1, slice.shape);
    Tensors operands{sequence};
    append(operands, start_of_slice(sequence, index));
    return out_.reshape(out_.op("dynamic_slice", operands, {sequence.dtype, one},
                                "slice_sizes = " + int_array(ints_of(one))),
                        slice.shape);
  }

  Tensor with_slice(const Tensor& sequence, const Tensor& index, const Tensor& slice) {
    Tensors operands{sequence, out_.reshape(slice, with_batch(1, slice.shape))};
    append(operands, start_of_slice(sequence, index));
    return out_.op("dynamic_update_slice", operands, sequence.spec());
  }

  Writer out_;
  bool returns_ok_;
  Tensor ok_;
};

}  // namespace
}  // namespace detail::hlo

std::string to_stablehlo(const Graph& graph, const StableHloOptions& options, Location location) {
  using namespace detail;
  const CallSite site(location);
  const GraphData& data = data_of(graph);
  require_exportable(hlo::exporter, data);
  for (const Spec& input : data.input_specs())
    if (!std::ranges::all_of(input.shape, &Dim::is_constant))
      fail("to_stablehlo needs fixed sizes, not an input of {}", input);
  const DefaultDevice host(cpu());
  return hlo::Translator(options).module(simplify(*data.graph, false, hlo::expand_for_stablehlo),
                                         data);
}

}  // namespace cotan
