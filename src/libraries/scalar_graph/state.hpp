// What a scalar graph and its nodes share: how each node is made, the two arrays, and the programs.
#pragma once

#include <cotan/executable.hpp>
#include <cotan/scalar_graph.hpp>

#include <variant>

namespace cotan::detail {

/// How one node is made. It refers only to earlier nodes.
struct ScalarStep {
  struct Source {
    std::optional<std::size_t> node = {};
    double number = 0;  // if there is no node
  };
  struct Variable {
    double initial;
  };
  struct Constant {
    double value;
  };
  struct Unary {
    Array (*apply)(Operand);
    Source x;
  };
  struct Binary {
    Array (*apply)(Operand, Operand);
    Source a, b;
  };

  std::string_view op;
  std::variant<Variable, Constant, Unary, Binary> form;
  std::string name = {};
};

/// From the values, of which they read the variables', to the values or, with seeds, the gradients.
struct ScalarPrograms {
  Executable forward, backward;
};

ScalarPrograms compile_steps(std::span<const ScalarStep> steps, DType dtype, Location location);

template <class T>
struct ScalarArrays {
  std::vector<T> values, gradients;
};

struct ScalarState {
  std::vector<ScalarStep> steps;
  std::variant<ScalarArrays<double>, ScalarArrays<float>> arrays;
  std::optional<ScalarPrograms> programs;
  std::size_t compiled_count = 0;

  [[nodiscard]] bool is_compiled() const { return programs && compiled_count == steps.size(); }
  void require_compiled() const;
};

struct ScalarAccess {
  /// These are errors for an empty handle.
  static ScalarState& state(const ScalarNode& node);
  template <class T>
  static ScalarState& state(const ScalarGraph<T>& graph) {
    if (!graph.state_) throw Error("this ScalarGraph was moved from");
    return *graph.state_;
  }

  /// Adds a node to the graph that `peer` is, or is a node of.
  template <class Peer>
  static ScalarNode add(const Peer& peer, ScalarStep step) {
    std::vector<ScalarStep>& steps = state(peer).steps;
    steps.push_back(std::move(step));
    ScalarNode node;
    node.state_ = peer.state_;
    node.index_ = steps.size() - 1;
    return node;
  }
};

}  // namespace cotan::detail
