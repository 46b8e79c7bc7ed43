// What stands behind a public Graph.
#pragma once

#include "core/size_conditions.hpp"
#include "graph/trace.hpp"

#include <cotan/graph.hpp>

#include <mutex>

namespace cotan::detail {

struct GraphData {
  GraphData(Region region, std::vector<Array> captured, std::vector<SizeCondition> assumed)
      : graph(std::move(region)), captures(std::move(captured)), conditions(std::move(assumed)) {}

  [[nodiscard]] std::span<const ValueId> inputs() const {
    return std::span(graph->inputs).first(graph->inputs.size() - captures.size());
  }
  [[nodiscard]] std::vector<Spec> input_specs() const { return specs_at(*graph, inputs()); }
  [[nodiscard]] std::vector<Spec> output_specs() const { return specs_at(*graph, graph->outputs); }
  /// By value: the captures and the literals.
  [[nodiscard]] const std::vector<Array>& constants() const;

  Region graph;
  std::vector<Array> captures;
  std::vector<SizeCondition> conditions;

 private:
  mutable std::once_flag has_constants_;
  mutable std::vector<Array> constants_;
};

const GraphData& data_of(const cotan::Graph& graph);
cotan::Graph public_graph(Region graph, std::vector<Array> captures,
                          std::vector<SizeCondition> conditions);

}  // namespace cotan::detail
