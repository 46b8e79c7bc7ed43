// The recorder. Each thread has a stack of traces, and `bind` sends an op to the innermost one
// that wants it, or else evaluates it.
#pragma once

#include "core/index_set.hpp"
#include "graph/primitive.hpp"

#include <cotan/detail/readable.hpp>

#include <map>
#include <unordered_map>

namespace cotan::detail {

extern const Params no_params;

/// Applies a primitive.
Arrays bind_all(const Primitive& primitive, std::span<const Array> operands, const Params& params);
/// Applies a primitive that has one result.
Array bind_one(const Primitive& primitive, std::span<const Array> operands,
               const Params& params = no_params);
inline Array bind_one(const Primitive& primitive, std::initializer_list<Array> operands,
                      const Params& params = no_params) {
  return bind_one(primitive, std::span(operands), params);
}

/// Applies a node of `graph` to new operands.
Arrays bind_node(const Graph& graph, const Node& node, std::span<const Array> operands);
/// Applies each node of a graph in turn.
Arrays bind_graph(const Graph& graph, std::span<const Array> inputs);

Arrays arrays_at(const PerValue<Array>& arrays, std::span<const ValueId> ids);
/// Appends the arrays that are not empty handles, and says which those were.
Flags append_present(Arrays& list, std::span<const Array> arrays);
Flags presence_of(std::span<const Array> arrays);
/// The reverse: the first of `arrays` at each flag that is set, and empty handles elsewhere.
Arrays scattered(std::span<const Array> arrays, const Flags& is_present);

/// How ops on stored arrays are computed. The runtime installs it.
using EagerHook = void (*)(const Application& application, Arrays& results);
void install_eager_hook(EagerHook hook);
/// Computes an op on stored arrays now, whatever is being recorded.
Arrays evaluate_now(const Application& application);

/// The array with its data at hand. An error for a value that is not known until a program runs.
Array stored(const Array& array);
/// The same, or an empty handle in place of that error.
Array try_stored(const Array& array);
/// The stored array that this one is or stands for, without computing anything. Null if none is.
const ArrayNode* data_behind(const Array& array);

/// An error, which gives the name, for a recorded value whose trace is not in progress here.
void require_not_escaped(const Array& array, FunctionRef<std::string()> name);

/// A graph, and the arrays for its last inputs: those that the traced function captured.
struct ClosedGraph {
  Graph graph;
  std::vector<Array> captures;
};

inline constexpr std::span<const Spec> no_inputs;

/// Records `f` on new inputs of these types, or like these arrays.
ClosedGraph trace_function(std::span<const Spec> inputs,
                           FunctionRef<Arrays(std::span<const Array>)> f);
ClosedGraph trace_function(std::span<const Array> examples,
                           FunctionRef<Arrays(std::span<const Array>)> f);
/// Applies each node in turn, with the captures as the last inputs.
Arrays bind_closed(const ClosedGraph& closed, std::span<const Array> inputs);

std::vector<Spec> specs_of(std::span<const Array> arrays);
std::vector<Spec> specs_at(const Graph& graph, std::span<const ValueId> ids);

/// Records while it lives. Traces nest like scopes.
class Trace {
 public:
  enum class Mode : std::uint8_t {
    staging,  // records every op on this thread
    running,  // gets the ops that depend on its inputs, for a subclass to run at once
    linear,   // records the ops that depend on its inputs, and lets the rest go by
  };

  explicit Trace(Mode mode);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  virtual ~Trace();

  Array add_input(const Spec& spec);
  /// In a running trace, it has this value.
  Array add_input(const Array& value);
  Arrays add_inputs_of(const Graph& graph);

  /// Ends the recording. Nodes that the outputs do not need are dropped.
  ClosedGraph finish(std::span<const Array> outputs);
  /// The same, for a trace that captured nothing.
  Region finish_region(std::span<const Array> outputs);

  /// The use of a primitive that made `array`, if the innermost trace recorded it.
  struct Origin {
    const Primitive* primitive = nullptr;
    Arrays operands = {};
    Params params = {};
  };
  static Origin origin_of(const Array& array);

  virtual void record(const Application& application, Arrays& results);

 protected:
  /// The value that stands for `array` in this graph: its own, a literal, or a new input.
  ValueId value_of(const Array& array);
  Array array_for(ValueId value);
  [[nodiscard]] const Graph& graph() const { return graph_; }
  /// For a running trace: the number of one of its own arrays, and the value that it stands for.
  [[nodiscard]] std::optional<ValueId> own_value(const Array& array) const;
  Array& known(ValueId value);

 private:
  friend class Recorder;
  friend ClosedGraph trace_function(std::span<const Spec>,
                                    FunctionRef<Arrays(std::span<const Array>)>);
  /// Empty if `value` depends on an input that is not among `values`, or on a named size.
  Array compute(ValueId value, std::unordered_map<ValueId, Array> values = {});
  void stop();

  Mode mode_;
  std::uint64_t serial_;
  Trace* outer_;
  bool is_recording_ = true;
  bool captures_scalars_ = false;  // as inputs, and not as literals
  Graph graph_;
  std::vector<ValueId> own_inputs_, captured_inputs_;
  std::vector<Array> captures_;
  std::vector<Array> known_;  // by value: captures, and whatever has been computed
  IndexSet captured_;         // positions in `captures_`
  std::map<std::pair<std::uint64_t, std::uint64_t>, ValueId> literals_;
};

}  // namespace cotan::detail
