// A scalar graph as a picture. Nodes carry their indices.
#include "libraries/dot/writer.hpp"
#include "libraries/scalar_graph/state.hpp"

#include <fmt/format.h>

namespace cotan {
namespace {

using detail::DotWriter;
using detail::ScalarStep;

std::vector<ScalarStep::Source> sources_of(const ScalarStep& step) {
  if (const auto* binary = std::get_if<ScalarStep::Binary>(&step.form))
    return {binary->a, binary->b};
  if (const auto* unary = std::get_if<ScalarStep::Unary>(&step.form)) return {unary->x};
  return {};
}

DotWriter::Style style_of(const ScalarStep& step) {
  if (std::holds_alternative<ScalarStep::Variable>(step.form)) return DotWriter::Style::input;
  if (std::holds_alternative<ScalarStep::Constant>(step.form)) return DotWriter::Style::constant;
  return DotWriter::Style::op;
}

// "%3 = multiply %0, 2.5".
std::string definition(const ScalarStep& step, std::size_t index) {
  std::string text = fmt::format("%{} = {}", index, step.op);
  std::string_view separator = " ";
  for (const ScalarStep::Source& source : sources_of(step)) {
    text += std::exchange(separator, ", ");
    text += source.node ? fmt::format("%{}", *source.node) : fmt::format("{:g}", source.number);
  }
  return text;
}

}  // namespace

template <class T>
std::string to_dot(const ScalarGraph<T>& graph, Location location) {
  const std::span<const T> values = graph.values(location), gradients = graph.gradients(location);
  DotWriter writer;
  std::vector<DotWriter::Id> boxes;
  for (const ScalarStep& step : detail::ScalarAccess::state(graph).steps) {
    const std::size_t i = boxes.size();
    std::vector<std::string> lines{definition(step, i), fmt::format("value {:g}", values[i]),
                                   fmt::format("gradient {:g}", gradients[i])};
    if (!step.name.empty()) lines.insert(lines.begin(), step.name);
    boxes.push_back(writer.add_node(style_of(step), lines));
    for (const ScalarStep::Source& source : sources_of(step))
      if (source.node) writer.add_edge(boxes[*source.node], boxes[i]);
  }
  return std::move(writer).finish();
}

template std::string to_dot(const ScalarGraph<double>&, Location);
template std::string to_dot(const ScalarGraph<float>&, Location);

}  // namespace cotan
