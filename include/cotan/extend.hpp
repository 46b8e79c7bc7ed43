// Adding to cotan: foreign calls, primitives, and passes that `jit` runs.
#pragma once

#include <cotan/graph.hpp>
#include <cotan/jit.hpp>

#include <functional>

namespace cotan {
namespace detail {
class Definition;
struct Effects;
}  // namespace detail

/// The memory of one call of a foreign function: dense, row-major, and valid only during the call.
class Buffers {
 public:
  /// An error unless `T` is the operand's element type.
  template <detail::Number T>
  [[nodiscard]] std::span<const T> operand(std::size_t i) const {
    return {static_cast<const T*>(operand_data(i, dtype_of<T>)), count(operand_spec(i))};
  }
  /// It overlaps no operand, and starts with any contents: every element must be written.
  template <detail::Number T>
  [[nodiscard]] std::span<T> result(std::size_t i) const {
    return {static_cast<T*>(result_data(i, dtype_of<T>)), count(result_spec(i))};
  }
  /// Their dtypes and shapes.
  [[nodiscard]] const Spec& operand_spec(std::size_t i) const;
  [[nodiscard]] const Spec& result_spec(std::size_t i) const;

 private:
  friend detail::Definition;
  friend detail::Effects;
  Buffers(std::string_view name, std::span<const Spec> operands, std::span<const Spec> results,
          std::span<void* const> data)
      : name_(name), operands_(operands), results_(results), data_(data) {}

  static std::size_t count(const Spec& spec) {
    return static_cast<std::size_t>(spec.shape.count().value());
  }
  [[nodiscard]] const void* operand_data(std::size_t i, DType dtype) const;
  [[nodiscard]] void* result_data(std::size_t i, DType dtype) const;

  std::string_view name_;
  std::span<const Spec> operands_, results_;
  std::span<void* const> data_;
};

/// C++ that a program calls. Its results must depend on its operands alone: a call may be dropped,
/// shared or repeated, and several threads may be in it at once. What it throws reaches the caller.
using ForeignFunction = std::function<void(const Buffers&)>;

/// How transforms treat a foreign call or a primitive. Each is optional, and is written with ops on
/// arrays. A rule may run long after the call was traced, so it must own what it uses.
struct Rules {
  using Arrays = std::vector<Array>;

  detail::NamedOnly named_only = {};
  /// A tangent for each result, from one for each operand. An empty Array stands for zero.
  std::function<Arrays(const Arrays& operands, const Arrays& results, const Arrays& tangents)> jvp =
      {};
  /// In place of `jvp`: a cotangent for each operand, from one for each result.
  std::function<Arrays(const Arrays& operands, const Arrays& results, const Arrays& cotangents)>
      vjp = {};
  /// For an op that is linear in its first operand: the cotangent of that one, of which `operands`
  /// gives only the type. Derivatives in it then need no other rule.
  std::function<Array(const Arrays& operands, const Arrays& cotangents)> transpose = {};
  /// The results with a batch as their first axis, where the flagged operands have it as theirs.
  /// Without this rule, `vmap` runs the op once for each lane.
  std::function<Arrays(const Arrays& operands, const std::vector<bool>& is_batched)> batch = {};
};

/// Calls `function` on the memory of `operands`, for results of the given types.
[[nodiscard]] std::vector<Array> foreign_call(std::string name, ForeignFunction function,
                                              const std::vector<Array>& operands,
                                              std::vector<Spec> results, Rules rules = {},
                                              Location location = Location::current());

/// An op of the user's own. It is one node of a Graph, under its name, through every transform.
class Primitive {
 public:
  /// The results' types, from the operands'. It may throw to refuse them.
  using Types = std::function<std::vector<Spec>(const std::vector<Spec>& operands)>;
  using Body = std::function<std::vector<Array>(const std::vector<Array>& operands)>;

  /// One that calls C++.
  Primitive(std::string name, Types types, ForeignFunction function, Rules rules = {},
            Location location = Location::current());
  /// One that is made of other ops, and fuses with its neighbours. With no rule for derivatives,
  /// they are those of the body.
  Primitive(std::string name, Body body, Rules rules = {}, Location location = Location::current());

  /// A C++ number among the operands takes the dtype of the first array of its kind.
  [[nodiscard]] std::vector<Array> operator()(const std::vector<Array>& operands,
                                              Location location = Location::current()) const;

 private:
  friend detail::Effects;
  Primitive() = default;

  std::shared_ptr<const detail::Definition> definition_;
};

/// Gives a graph with inputs and outputs of the same types.
using Pass = std::function<Graph(const Graph&)>;

struct JitOptions {
  detail::NamedOnly named_only = {};
  /// They run in order, once for each trace, and before cotan's own.
  std::vector<Pass> passes = {};
};

namespace detail {

/// Evaluates what the passes make of `graph`.
std::vector<Array> run_passes(std::span<const Pass> passes, cotan::Graph graph,
                              std::span<const Array> inputs, Location location);

/// `F`, with its graph put through some passes.
template <class F>
class Rewritten {
 public:
  Rewritten(F f, std::vector<Pass> passes, Location location)
      : function_(std::move(f)), passes_(std::move(passes)), location_(location) {}

  template <class... Arguments>
  auto operator()(const Arguments&... arguments) {
    auto [graph, inputs, structure, result] = detail::record(function_, location_, arguments...);
    std::vector<Array> outputs = detail::run_passes(passes_, graph, inputs, location_);
    detail::fill(outputs, result);
    if constexpr (!std::is_same_v<decltype(result), None>) return result;
  }

 private:
  F function_;
  std::vector<Pass> passes_;
  Location location_;
};

template <class F>
struct Signature<Rewritten<F>> : Signature<F> {};

}  // namespace detail

/// As `jit(f)`, with options.
template <class F = Array (*)(Operand)>
Jitted<detail::Rewritten<F>> jit(F f, JitOptions options, Location location = Location::current()) {
  return {{std::move(f), std::move(options.passes), location}, location};
}

}  // namespace cotan
