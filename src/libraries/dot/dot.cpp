// A Graph as a picture. Values carry the numbers that they are printed with.
#include "libraries/dot/writer.hpp"

#include <cotan/graph.hpp>

#include <fmt/ranges.h>

namespace cotan {
namespace {

using detail::DotWriter;
using Style = DotWriter::Style;

std::string declaration(const Graph::Value& value) {
  return fmt::format("%{}: {}", value.index(), to_string(value.spec()));
}

std::string describe_constant(const Array& array) {
  if (array.ndim() != 0) return "constant";
  // "2.5 [cpu f32{}]", or "[recorded f32{}]" for a value of an enclosing trace.
  const std::string text = to_string(array);
  return text.starts_with('[') ? "constant" : text.substr(0, text.find(' '));
}

// Edges do not show the operands' order, so the label does.
std::vector<std::string> describe(const Graph::Node& node) {
  std::vector<std::string> lines{std::string(node.name())};
  if (const std::vector<std::int64_t> attributes = node.attributes(); !attributes.empty())
    lines[0] += fmt::format("<{}>", fmt::join(attributes, ", "));
  std::string_view separator = " ";
  for (const Graph::Value& operand : node.operands())
    lines[0] += fmt::format("{}%{}", std::exchange(separator, ", "), operand.index());
  if (const std::optional<Dim> count = node.trip_count())
    lines.push_back("steps: " + to_string(*count));
  for (const Graph::Value& result : node.results()) lines.push_back(declaration(result));
  return lines;
}

// Gives the last box that it drew. It recurses only as deep as regions nest.
DotWriter::Id draw(const Graph& graph, DotWriter& writer) {
  std::vector<std::optional<DotWriter::Id>> boxes(graph.value_count());
  const auto connect = [&](const Graph::Value& value, DotWriter::Id user) {
    std::optional<DotWriter::Id>& box = boxes[value.index()];
    if (!box)
      box = writer.add_node(Style::constant,
                            {describe_constant(value.constant().value()), declaration(value)});
    writer.add_edge(*box, user);
  };

  std::size_t position = 0;
  for (const Graph::Value& input : graph.inputs())
    boxes[input.index()] =
        writer.add_node(Style::input, {fmt::format("input {}", position++), declaration(input)});

  for (const Graph::Node& node : graph.nodes()) {
    const DotWriter::Id box = writer.add_node(Style::op, describe(node));
    for (const Graph::Value& operand : node.operands()) connect(operand, box);
    for (const Graph::Value& result : node.results()) boxes[result.index()] = box;
    position = 0;
    for (const Graph& region : node.regions()) {
      const DotWriter::Id cluster =
          writer.open_cluster(fmt::format("region {} of {}", position++, node.name()));
      writer.close_cluster(cluster, draw(region, writer), box);
    }
  }

  std::optional<DotWriter::Id> last;
  position = 0;
  for (const Graph::Value& output : graph.outputs()) {
    last =
        writer.add_node(Style::output, {fmt::format("output {}", position++), declaration(output)});
    connect(output, *last);
  }
  return last ? *last : writer.add_node(Style::output, {"no outputs"});
}

}  // namespace

std::string to_dot(const Graph& graph) {
  DotWriter writer;
  draw(graph, writer);
  return std::move(writer).finish();
}

}  // namespace cotan
