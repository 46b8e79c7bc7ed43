// A traced function as data: to print, walk, evaluate and rewrite.
#pragma once

#include <cotan/tree.hpp>

namespace cotan {
namespace detail {
struct GraphAccess;
struct GraphData;
}  // namespace detail

/// An immutable program on arrays: nodes in order, each of which applies one primitive.
/// Copies share it, and so do its nodes and values, which may outlive it.
class [[nodiscard]] Graph {
 public:
  class Node;
  class Value;
  class Bindings;

  /// One for each leaf of the function's arguments.
  [[nodiscard]] std::vector<Value> inputs() const;
  /// One for each leaf of its result.
  [[nodiscard]] std::vector<Value> outputs() const;
  /// In the order in which they run.
  [[nodiscard]] std::vector<Node> nodes() const;
  /// The size of a table with an entry at each `Value::index`.
  [[nodiscard]] std::size_t value_count() const;

  /// Applies each node in turn. Inside a transform, this is traced like any other code.
  [[nodiscard]] std::vector<Array> evaluate(const std::vector<Array>& inputs,
                                            Location location = Location::current()) const;

 private:
  friend detail::GraphAccess;
  explicit Graph(std::shared_ptr<const detail::GraphData> data) : data_(std::move(data)) {}

  std::shared_ptr<const detail::GraphData> data_;
};

/// An input, a constant, or a result of a node.
class Graph::Value {
 public:
  [[nodiscard]] const Spec& spec() const;
  /// The number that it is printed with.
  [[nodiscard]] std::size_t index() const { return index_; }
  /// Nothing for an input or a constant.
  [[nodiscard]] std::optional<Node> producer() const;
  /// The array, if this is a literal or something that the function captured.
  [[nodiscard]] std::optional<Array> constant() const;

  friend bool operator==(const Value&, const Value&) = default;

 private:
  friend detail::GraphAccess;
  Value(Graph graph, std::size_t index) : data_(std::move(graph.data_)), index_(index) {}

  std::shared_ptr<const detail::GraphData> data_;
  std::size_t index_;
};

/// One use of a primitive.
class Graph::Node {
 public:
  /// The primitive's name, such as "add".
  [[nodiscard]] std::string_view name() const;
  [[nodiscard]] std::vector<Value> operands() const;
  [[nodiscard]] std::vector<Value> results() const;
  /// Its static integers, such as the axes of a sum.
  [[nodiscard]] std::vector<std::int64_t> attributes() const;
  /// The user's line. For a node of a derivative, it is the forward line.
  [[nodiscard]] Location location() const;

  /// The graphs that it holds, such as a loop's body or the sides of a branch.
  [[nodiscard]] std::vector<Graph> regions() const;
  /// For a composition, such as `softmax` or a nested `jit`: the same function in other primitives.
  [[nodiscard]] std::optional<Graph> expansion() const;
  /// For a loop whose length is fixed: that length.
  [[nodiscard]] std::optional<Dim> trip_count() const;
  /// Whether each element of the result depends only on the operands' elements at its position.
  [[nodiscard]] bool is_elementwise() const;

  /// Applies the primitive to other operands of the same types.
  std::vector<Array> apply(const std::vector<Array>& operands) const;
  /// The same, with other regions of the same types.
  std::vector<Array> apply(const std::vector<Array>& operands,
                           const std::vector<Graph>& regions) const;

 private:
  friend detail::GraphAccess;
  Node(Graph graph, std::size_t index) : data_(std::move(graph.data_)), index_(index) {}

  std::shared_ptr<const detail::GraphData> data_;
  std::size_t index_;
};

/// During `rewrite`, the array that stands for each value of the old graph so far.
class Graph::Bindings {
 public:
  Array operator[](const Value& value) const;
  [[nodiscard]] std::vector<Array> operator[](const std::vector<Value>& values) const;

 private:
  friend detail::GraphAccess;
  Bindings(const detail::GraphData& data, std::span<const Array> arrays)
      : data_(&data), arrays_(arrays) {}

  const detail::GraphData* data_;
  std::span<const Array> arrays_;
};

/// One line for each node, with regions indented.
[[nodiscard]] std::string to_string(const Graph& graph);
std::ostream& operator<<(std::ostream& out, const Graph& graph);
/// Text for Graphviz's `dot -Tsvg`, with each region as a cluster.
[[nodiscard]] std::string to_dot(const Graph& graph);

namespace detail {

using RewriteRule =
    FunctionRef<std::vector<Array>(const cotan::Graph::Node&, const cotan::Graph::Bindings&)>;
cotan::Graph rewrite(const cotan::Graph& graph, RewriteRule rule);

/// Records `f` on inputs with the types of `examples`.
cotan::Graph record_graph(std::span<const Array> examples,
                          FunctionRef<Arrays(std::span<const Array>)> f);
/// An array of which only the type may be read.
Array placeholder(const Spec& spec);
void require_count(std::string_view what, std::size_t given, std::size_t wanted);

template <class A>
decltype(auto) as_example(const A& argument) {
  if constexpr (std::is_same_v<A, Spec>)
    return detail::placeholder(argument);
  else
    return argument;
}

/// One traced call. `result` holds recorded values, so only its structure is of any use.
template <class Result>
struct Recording {
  cotan::Graph graph;
  Leaves arguments;
  Structure structure;  // of the arguments
  Result result;
};

template <class F, class Positions, class... Trees>
auto record_trees(F& f, Positions positions, Location location, Trees... trees) {
  const auto call = [&] { return detail::call(f, positions, location, std::as_const(trees)...); };
  constexpr bool is_void = std::is_void_v<decltype(call())>;
  using Result = std::conditional_t<is_void, None, decltype(call())>;

  Leaves arguments;
  Structure structure;
  (detail::flatten(trees, {arguments, &structure}), ...);
  std::optional<Result> result;
  cotan::Graph graph = detail::record_graph(arguments, [&](std::span<const Array> traced) {
    Leaves inputs(traced), outputs;
    detail::fill(inputs, trees...);
    if constexpr (is_void) {
      call();
      result.emplace(none);
    } else {
      detail::flatten(result.emplace(call()), {outputs});
    }
    return Arrays(std::span<const Array>(outputs));
  });
  return Recording<Result>{std::move(graph), std::move(arguments), std::move(structure),
                           std::move(*result)};
}

/// Traces `f` on arguments that are converted as `jit` would convert them.
template <class F, class... As>
auto record(F& f, Location location, const As&... arguments) {
  using Positions = std::index_sequence_for<As...>;
  return [&]<class... Ts>(Types<Ts...> /*converted*/) {
    return detail::record_trees<F, Positions, Ts...>(f, Positions(), location,
                                                     detail::convert<Ts>(arguments, location)...);
  }(decltype(detail::converted_types<As...>(ParametersOf<F>(), Positions()))());
}

}  // namespace detail

/// The Graph of `f`. Each argument is a Spec or an example, which is converted as by `jit`.
template <class F = Array (*)(Operand), class... Arguments>
Graph make_graph(F f, const Arguments&... arguments) {
  return detail::record(f, Location(), detail::as_example(arguments)...).graph;
}

/// A copy of `graph` in which `rule(node, bindings)` gives the results of each node, in regions
/// too. A node for which it gives an empty list is kept. What is no longer needed is dropped.
template <class Rule>
Graph rewrite(const Graph& graph, Rule rule) {
  return detail::rewrite(graph, [&](const Graph::Node& node, const Graph::Bindings& bindings) {
    return rule(node, bindings);
  });
}

/// Runs `graph` on values of any type `T`. `lift(array)` makes a `T` of each constant, and
/// `rule(node, operands)` gives a node's results. Regions are left to the rule.
template <class T, class Lift, class Rule>
[[nodiscard]] std::vector<T> interpret(const Graph& graph, const std::vector<T>& inputs, Lift lift,
                                       Rule rule) {
  std::vector<std::optional<T>> table(graph.value_count());
  const auto write = [&](std::string_view what, const std::vector<Graph::Value>& values,
                         const std::vector<T>& items) {
    detail::require_count(what, items.size(), values.size());
    for (std::size_t i = 0; i < items.size(); ++i) table[values[i].index()].emplace(items[i]);
  };
  const auto read = [&](const std::vector<Graph::Value>& values) {
    std::vector<T> items;
    for (const Graph::Value& value : values) {
      std::optional<T>& entry = table[value.index()];
      items.push_back(entry ? *entry : entry.emplace(lift(value.constant().value())));
    }
    return items;
  };
  write("the inputs given to interpret", graph.inputs(), inputs);
  for (const Graph::Node& node : graph.nodes())
    write("the results of interpret's rule", node.results(), rule(node, read(node.operands())));
  return read(graph.outputs());
}

}  // namespace cotan
