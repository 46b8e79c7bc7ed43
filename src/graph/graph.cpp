#include "graph/graph.hpp"

#include "core/error.hpp"
#include "core/scalar.hpp"
#include "graph/primitive.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

template <class List, class Show>
std::string joined(const List& items, Show show) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + show(item);
  return text;
}

bool is_alive(const Graph& graph, const Node& node, const PerValue<bool>& needed) {
  for (std::size_t i = 0; i < node.result_count; ++i)
    if (needed[node.result_at(i)]) return true;
  return has_effects(*node.primitive, graph.params_of(node));
}

std::uint32_t number_of(const Spec& spec, std::vector<Spec>& specs) {
  constexpr std::size_t recent = 6;
  for (std::size_t i = specs.size(); i-- > 0 && i + recent >= specs.size();)
    if (specs[i] == spec) return static_cast<std::uint32_t>(i);
  specs.push_back(Spec(spec));
  return static_cast<std::uint32_t>(specs.size() - 1);
}

std::string name_of(ValueId id) { return fmt::format("%{}", static_cast<std::uint32_t>(id)); }

void print(const Graph& graph, const std::string& indent, std::string& text) {
  const auto declare = [&](ValueId id) {
    return fmt::format("{}: {}", name_of(id), graph.spec(id));
  };
  text += fmt::format("({}) {{\n", joined(graph.inputs, declare));
  for (const Node& node : graph.nodes) {
    text += indent + "  ";
    for (std::size_t i = 0; i < node.result_count; ++i)
      text += (i == 0 ? "" : ", ") + declare(node.result_at(i));
    text += fmt::format(" = {}", node.primitive->name);
    const Params& params = graph.params_of(node);
    if (node.primitive == &literal_p)
      text += " " + to_string(literal_value(params));
    else if (!params.ints.empty())
      text += "<" + joined(params.ints, [](auto i) { return std::to_string(i); }) + ">";
    if (!params.dims.empty()) text += cotan::to_string(params.dims);
    if (!node.operands.empty()) text += " " + joined(node.operands, name_of);
    for (const Region& region : params.regions) print(*region, indent + "  ", text += " ");
    text += "\n";
  }
  text += fmt::format("{0}  return {1}\n{0}}}", indent, joined(graph.outputs, name_of));
}

}  // namespace

Payload::Payload() {
  static std::atomic<std::uint64_t> count = 0;
  serial_ = ++count;
}

ValueId Graph::add_input(Spec spec) {
  values.push_back({number_of(spec, specs), no_producer});
  return inputs.emplace_back(static_cast<ValueId>(values.size() - 1));
}

ValueId Graph::add_node(const Primitive& primitive, std::span<const ValueId> operands,
                        const Params& node_params, std::span<const Spec> results,
                        Location location) {
  if (!node_params.empty()) params.push_back(node_params);
  const auto first = static_cast<ValueId>(values.size());
  for (const Spec& spec : results)
    values.push_back({number_of(spec, specs), static_cast<std::uint32_t>(nodes.size())});
  nodes.push_back({&primitive, SmallVector<ValueId, 4>(operands), first,
                   static_cast<std::uint32_t>(results.size()),
                   static_cast<std::uint32_t>(node_params.empty() ? 0 : params.size() - 1),
                   location});
  ++inlined_size;
  for (const Region& region : node_params.regions) {
    inlined_size += region->inlined_size;
    depth = std::max(depth, region->depth + 1);
  }
  return first;
}

void require_within_limits(const Graph& graph, bool is_compiled) {
  if ((is_compiled ? graph.inlined_size : graph.nodes.size()) > most_nodes)
    fail(
        "a program may have {} ops, counting a nested function at each call. Write what repeats as "
        "a fori_loop or a scan",
        most_nodes);
  if (graph.depth > deepest_regions)
    fail("a program's functions, loops and branches may nest {} deep", deepest_regions);
}

PerValue<bool> needed_values(const Graph& graph, std::span<const ValueId> wanted) {
  PerValue<bool> needed(graph);
  for (const ValueId value : wanted) needed[value] = true;
  for (auto node = graph.nodes.rbegin(); node != graph.nodes.rend(); ++node)
    if (is_alive(graph, *node, needed))
      for (const ValueId operand : node->operands) needed[operand] = true;
  return needed;
}

LastUses::LastUses(const Graph& graph) : last_user_(graph) {
  for (const Node& node : graph.nodes)
    for (const ValueId operand : node.operands) last_user_[operand] = node.result;
  for (const ValueId output : graph.outputs) last_user_[output] = static_cast<ValueId>(~0U);
}

void remove_dead_nodes(Graph& graph) {
  const PerValue<bool> needed = needed_values(graph, graph.outputs);
  std::erase_if(graph.nodes, [&](const Node& node) { return !is_alive(graph, node, needed); });
  for (Graph::Value& value : graph.values) value.producer = Graph::no_producer;
  for (std::uint32_t n = 0; n < graph.nodes.size(); ++n)
    for (std::size_t i = 0; i < graph.nodes[n].result_count; ++i)
      graph.values[static_cast<std::size_t>(graph.nodes[n].result_at(i))].producer = n;
}

void append_key(Words& key, const Params& params) {
  key.push_back(params.ints.size() | params.dims.size() << 20U | params.regions.size() << 40U);
  for (const std::int64_t number : params.ints) key.push_back(static_cast<std::uint64_t>(number));
  for (const Dim size : params.dims) key.push_back(DimAccess::bits(size));
  for (const Region& region : params.regions) append_key(key, *region);
  if (params.payload) params.payload->append_key(key);
}

void append_key(Words& key, const Graph& graph) {
  const auto append_values = [&](std::span<const ValueId> ids) {
    key.push_back(ids.size());
    for (const ValueId id : ids) key.push_back(static_cast<std::uint64_t>(id));
  };
  append_values(graph.inputs);
  for (const ValueId input : graph.inputs) append_key(key, graph.spec(input));
  append_values(graph.outputs);
  key.push_back(graph.nodes.size());
  for (const Node& node : graph.nodes) {
    key.append(Words{reinterpret_cast<std::uintptr_t>(node.primitive),
                     static_cast<std::uint64_t>(node.result)});
    append_values(node.operands);
    append_key(key, graph.params_of(node));
    if (node.primitive->can_fail)  // its line is part of the program's error message
      key.append(
          Words{reinterpret_cast<std::uintptr_t>(node.location.file_name()), node.location.line()});
  }
}

std::string to_string(const Graph& graph) {
  std::string text = "graph";
  print(graph, "", text);
  return text + "\n";
}

void verify(const Graph& graph, std::string_view pass) {
  const auto require = [&](bool holds, ValueId id, std::string_view fault) {
    if (!holds)
      bug(fmt::format("after {}, {} {} in\n{}", pass, name_of(id), fault, to_string(graph)));
  };
  PerValue<bool> defined(graph);
  for (const ValueId input : graph.inputs) defined[input] = true;
  for (const Node& node : graph.nodes) {
    OperandSpecs operands;
    for (const ValueId operand : node.operands) {
      require(defined[operand], operand, "is used before it is defined");
      operands.push_back(&graph.spec(operand));
    }
    for (const Region& region : graph.params_of(node).regions) verify(*region, pass);
    const Specs inferred = node.primitive->infer(operands, graph.params_of(node));
    require(inferred.size() == node.result_count, node.result, "has the wrong number of results");
    for (std::size_t i = 0; i < inferred.size(); ++i) {
      require(inferred[i] == graph.spec(node.result_at(i)), node.result_at(i),
              "has the wrong type");
      defined[node.result_at(i)] = true;
    }
  }
  for (const ValueId output : graph.outputs)
    require(defined[output], output, "is returned but not defined");
}

}  // namespace cotan::detail
