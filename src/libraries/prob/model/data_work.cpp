#include "libraries/prob/model/data_work.hpp"

#include "libraries/prob/common.hpp"

namespace cotan::prob::impl {
namespace {

enum class Source : std::uint8_t { literals, data, inputs };

// These cost nothing once they are fused, and would cost memory if they were stored.
bool is_view(const Graph::Node& node) {
  constexpr std::string_view views[] = {"broadcast", "iota", "reshape", "slice", "transpose"};
  return std::ranges::count(views, node.name()) > 0;
}

// An effect has no results. A weak value or a tape would not keep its type as a stored array.
bool has_storable_results(const Graph::Node& node) {
  const std::vector<Graph::Value> results = node.results();
  return !results.empty() && std::ranges::none_of(results, [](const Graph::Value& result) {
    return result.spec().weak || result.spec().dtype > f64;
  });
}

class Replay {
 public:
  explicit Replay(const Graph& graph) : arrays_(graph.value_count()) {}

  Array& operator[](const Graph::Value& value) {
    Array& array = arrays_[value.index()];
    if (!array.has_value()) array = value.constant().value_or(Array());
    return array;
  }
  List operator[](const std::vector<Graph::Value>& values) {
    List arrays;
    for (const Graph::Value& value : values) arrays.push_back((*this)[value]);
    return arrays;
  }
  void apply(const Graph::Node& node) {
    const List results = node.apply((*this)[node.operands()]);
    const std::vector<Graph::Value> values = node.results();
    for (std::size_t i = 0; i < results.size(); ++i) (*this)[values[i]] = results[i];
  }

 private:
  List arrays_;
};

struct Partition {
  std::vector<Graph::Node> once, each_time;
  std::vector<Graph::Value> passed;  // from the first part to the second
};

Partition partition(const Graph& graph) {
  const std::vector<Graph::Node> nodes = graph.nodes();
  std::vector<Source> sources(graph.value_count(), Source::literals);
  for (const Graph::Value& input : graph.inputs()) sources[input.index()] = Source::inputs;
  Partition parts;
  std::vector<bool> is_moved;
  for (const Graph::Node& node : nodes) {
    Source source = !has_storable_results(node)              ? Source::inputs
                    : node.is_elementwise() || is_view(node) ? Source::literals
                                                             : Source::data;
    for (const Graph::Value& operand : node.operands()) {
      const bool is_captured = !operand.spec().shape.empty() && operand.constant();
      source = std::max(source, is_captured ? Source::data : sources[operand.index()]);
    }
    for (const Graph::Value& result : node.results()) sources[result.index()] = source;
    is_moved.push_back(source == Source::data && !is_view(node));
    if (source != Source::inputs) parts.once.push_back(node);
  }

  std::vector<bool> is_needed(graph.value_count());
  for (const Graph::Value& output : graph.outputs()) is_needed[output.index()] = true;
  const auto needed = [&](const Graph::Value& value) -> bool { return is_needed[value.index()]; };
  for (std::size_t i = nodes.size(); i-- > 0;) {
    const std::vector<Graph::Value> results = nodes[i].results();
    if (is_moved[i]) {
      std::ranges::copy_if(results, std::back_inserter(parts.passed), needed);
    } else if (results.empty() || sources[results[0].index()] == Source::inputs ||
               std::ranges::any_of(results, needed)) {
      parts.each_time.push_back(nodes[i]);
      for (const Graph::Value& operand : nodes[i].operands()) is_needed[operand.index()] = true;
    }
  }
  std::ranges::reverse(parts.each_time);
  return parts;
}

}  // namespace

Graph without_data_work(const Graph& graph) {
  const Partition parts = partition(graph);
  if (parts.passed.empty()) return graph;

  // As vectors, since a stored scalar would become part of the code.
  const Graph first = detail::record_graph({}, [&](std::span<const Array>) {
    Replay replay(graph);
    for (const Graph::Node& node : parts.once) replay.apply(node);
    detail::Arrays vectors;
    for (const Array& array : replay[parts.passed])
      vectors.push_back(array.ndim() == 0 ? ravel(array) : array);
    return vectors;
  });
  const List computed = Executable(first).evaluate({});

  const std::vector<Graph::Value> inputs = graph.inputs();
  List examples;
  for (const Graph::Value& input : inputs) examples.push_back(detail::placeholder(input.spec()));
  return detail::record_graph(examples, [&](std::span<const Array> traced) {
    Replay replay(graph);
    for (std::size_t i = 0; i < inputs.size(); ++i) replay[inputs[i]] = traced[i];
    for (std::size_t i = 0; i < computed.size(); ++i)
      replay[parts.passed[i]] = computed[i].reshape(parts.passed[i].spec().shape);
    for (const Graph::Node& node : parts.each_time) replay.apply(node);
    return detail::Arrays(replay[graph.outputs()]);
  });
}

}  // namespace cotan::prob::impl
