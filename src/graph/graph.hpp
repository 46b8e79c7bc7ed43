// Graph, the first of the two intermediate forms: typed SSA over whole arrays, with nested regions.
// Nodes stand in a flat vector in program order, and refer to values by number.
#pragma once

#include "core/id_table.hpp"
#include "core/shape.hpp"

#include <memory>

namespace cotan::detail {

struct Graph;
class Gpu;
struct Primitive;

enum class ValueId : std::uint32_t {};
using Region = std::shared_ptr<const Graph>;
using Specs = SmallVector<Spec, 1>;

/// A static argument that is not data, such as a user's function.
class Payload {
 public:
  Payload();
  Payload(const Payload&) = delete;
  Payload& operator=(const Payload&) = delete;
  virtual ~Payload() = default;

  /// Appends what the compiled program depends on. By default, no two payloads are alike.
  virtual void append_key(Words& key) const { key.push_back(serial_); }

 private:
  std::uint64_t serial_;
};

/// The static arguments of a primitive. Each says what its own mean; any pass can hash and print
/// them.
struct Params {
  Ints ints = {};
  Shape dims = {};  // sizes and positions: an eager kernel is generic in these
  std::vector<Region> regions = {};
  std::shared_ptr<const Payload> payload = {};

  [[nodiscard]] bool empty() const {
    return ints.empty() && dims.empty() && regions.empty() && !payload;
  }
  template <class T>
  [[nodiscard]] const T& payload_as() const {
    return static_cast<const T&>(*payload);
  }
};

struct Node {
  const Primitive* primitive;
  SmallVector<ValueId, 4> operands;
  ValueId result;  // the first; any others follow it
  std::uint32_t result_count;
  std::uint32_t params;
  Location location;

  [[nodiscard]] ValueId result_at(std::size_t i) const {
    return static_cast<ValueId>(static_cast<std::size_t>(result) + i);
  }
};

/// It is closed: each array that it reads is an input, or a scalar literal.
struct Graph {
  struct Value {
    std::uint32_t spec;  // an entry of `specs`
    std::uint32_t producer;
  };
  static constexpr std::uint32_t no_producer = ~0U;

  std::vector<Value> values;
  std::vector<Spec> specs;  // values that follow each other often share one
  std::vector<Node> nodes;
  std::vector<Params> params{1};  // the first is empty, and most nodes share it
  std::vector<ValueId> inputs, outputs;
  /// By value, for the linear part of ops that have run: the GPU that each ran on. Otherwise empty.
  std::vector<Gpu*> devices;
  /// The nodes that have been added, with those of each region at each of its uses.
  std::size_t inlined_size = 0;
  std::size_t depth = 0;  // of its regions

  [[nodiscard]] const Spec& spec(ValueId id) const {
    return specs[values[static_cast<std::size_t>(id)].spec];
  }
  [[nodiscard]] const Params& params_of(const Node& node) const { return params[node.params]; }
  /// Null for an input.
  [[nodiscard]] const Node* producer(ValueId id) const {
    const std::uint32_t node = values[static_cast<std::size_t>(id)].producer;
    return node == no_producer ? nullptr : &nodes[node];
  }

  ValueId add_input(Spec spec);
  /// Returns its first result.
  ValueId add_node(const Primitive& primitive, std::span<const ValueId> operands,
                   const Params& node_params, std::span<const Spec> results, Location location);
};

inline constexpr std::size_t most_nodes = std::size_t{1} << 25, deepest_regions = 1000;

/// An Error for a graph that is too large or too deep. Its regions count unless it is never
/// compiled.
void require_within_limits(const Graph& graph, bool is_compiled = true);

/// A table with an entry for each value of a Graph.
template <class T>
struct PerValue : IdTable<ValueId, T> {
  explicit PerValue(const Graph& graph, const T& initial = T())
      : IdTable<ValueId, T>(graph.values.size(), initial) {}
};

/// Marks what these values and the graph's effects depend on.
PerValue<bool> needed_values(const Graph& graph, std::span<const ValueId> wanted);

/// The values of a pass over the nodes in order, each of which is dropped after its last use.
class LastUses {
 public:
  explicit LastUses(const Graph& graph);

  /// Empties the entries of the node's operands that nothing later needs.
  template <class T>
  void drop(const Node& node, PerValue<T>& table) const {
    for (const ValueId operand : node.operands)
      if (last_user_[operand] == node.result) table[operand] = T();
  }

 private:
  PerValue<ValueId> last_user_;  // its first result
};

/// Drops the nodes that no output needs and that have no effect. Values keep their numbers.
void remove_dead_nodes(Graph& graph);

/// Appends words that are equal for two graphs only if they compile to the same program.
void append_key(Words& key, const Graph& graph);
void append_key(Words& key, const Params& params);

std::string to_string(const Graph& graph);

/// Reports a bug, and blames `pass`, unless each node follows its operands and has the inferred
/// type.
void verify(const Graph& graph, std::string_view pass);

}  // namespace cotan::detail
