// A graph of single numbers that is built by hand, compiled, and run forward and backward.
// docs/scalar-graph.md is its manual.
#pragma once

#include <cotan/dtype.hpp>

#include <memory>
#include <span>
#include <string>

namespace cotan {
namespace detail {
struct ScalarAccess;
struct ScalarOperand;
struct ScalarState;
}  // namespace detail

/// A handle to one number in a `ScalarGraph`. It stays valid if the graph is moved or destroyed.
class ScalarNode {
 public:
  /// An empty handle, to be assigned later. Any other use of it is an error.
  ScalarNode() = default;

  /// Its place in `values()` and `gradients()`. Nodes count from 0 in the order they were made.
  [[nodiscard]] std::size_t index(Location location = Location::current()) const;
  /// Its entry in `values()`.
  [[nodiscard]] double value(Location location = Location::current()) const;
  /// Its entry in `gradients()`.
  [[nodiscard]] double gradient(Location location = Location::current()) const;
  /// Writes its entry in `values()`. An error unless it is a variable.
  void set_value(double value, Location location = Location::current()) const;

  /// What `to_dot` calls it. Empty if it was given none.
  [[nodiscard]] std::string name(Location location = Location::current()) const;
  /// Names need not be unique, and a new one needs no `compile()`.
  void set_name(std::string name, Location location = Location::current()) const;

  /// Each adds a node. One side may be a plain number, which gets no node of its own.
  friend ScalarNode operator+(const detail::ScalarOperand& a, const detail::ScalarOperand& b);
  friend ScalarNode operator-(const detail::ScalarOperand& a, const detail::ScalarOperand& b);
  friend ScalarNode operator*(const detail::ScalarOperand& a, const detail::ScalarOperand& b);
  friend ScalarNode operator/(const detail::ScalarOperand& a, const detail::ScalarOperand& b);
  friend ScalarNode operator-(const detail::ScalarOperand& x);

  /// These point the handle at a new node. Other handles keep the old one.
  ScalarNode& operator+=(const detail::ScalarOperand& other) &;
  ScalarNode& operator-=(const detail::ScalarOperand& other) &;
  ScalarNode& operator*=(const detail::ScalarOperand& other) &;
  ScalarNode& operator/=(const detail::ScalarOperand& other) &;

 private:
  friend detail::ScalarAccess;

  std::shared_ptr<detail::ScalarState> state_;
  std::size_t index_ = 0;
};

/// A node or a plain number, with the line that passed it.
struct detail::ScalarOperand {
  const ScalarNode* node = nullptr;
  double number = 0;
  Location location;

  ScalarOperand(const ScalarNode& x, Location at = Location::current()) : node(&x), location(at) {}
  template <Number T>
  ScalarOperand(T x, Location at = Location::current())
      : number(static_cast<double>(x)), location(at) {}
};

/// Nodes, with their values and gradients in two flat arrays of `T`. For one thread at a time.
template <class T = double>
class ScalarGraph {
  static_assert(std::is_same_v<T, double> || std::is_same_v<T, float>,
                "cotan: a ScalarGraph holds double or float");

 public:
  ScalarGraph();
  ScalarGraph(ScalarGraph&&) noexcept = default;
  ScalarGraph& operator=(ScalarGraph&&) noexcept = default;

  /// Adds an input, whose value may be written between runs.
  ScalarNode variable(double value, std::string name = {}, Location location = Location::current());
  /// Adds a node whose value is fixed, such as the 0 that a sum starts from.
  ScalarNode constant(double value, Location location = Location::current());
  /// The number of nodes.
  [[nodiscard]] std::size_t size(Location location = Location::current()) const;

  /// Compiles the nodes made so far, and runs `forward()`. Variables keep their values.
  void compile(Location location = Location::current());
  /// Computes every node from the variables' values.
  void forward(Location location = Location::current());
  /// Overwrites each gradient with the derivative of `output` in that node, at the variables'
  /// present values. It needs no `forward()`, and leaves `values()` alone.
  void backward(const ScalarNode& output, Location location = Location::current());
  /// The same, from the node that was made last.
  void backward(Location location = Location::current());
  /// The same, from the sum of all nodes, each times its seed. `seeds` may be `gradients()`.
  void backward(std::span<const T> seeds, Location location = Location::current());

  /// One for each node, at its `index()`. The span lasts until new nodes are compiled.
  [[nodiscard]] std::span<T> values(Location location = Location::current());
  [[nodiscard]] std::span<const T> values(Location location = Location::current()) const;
  /// Laid out like `values()`. A node's is zero until `backward` runs.
  [[nodiscard]] std::span<T> gradients(Location location = Location::current());
  [[nodiscard]] std::span<const T> gradients(Location location = Location::current()) const;

 private:
  friend detail::ScalarAccess;

  std::shared_ptr<detail::ScalarState> state_;
};

/// Text for `dot -Tsvg`: each node's name, op, value and gradient, as they stand.
template <class T>
[[nodiscard]] std::string to_dot(const ScalarGraph<T>& graph,
                                 Location location = Location::current());

// Each adds a node, with the value and the derivative of the op on arrays of the same name.
ScalarNode abs(const ScalarNode& x, Location location = Location::current());
ScalarNode square(const ScalarNode& x, Location location = Location::current());
ScalarNode sqrt(const ScalarNode& x, Location location = Location::current());
ScalarNode exp(const ScalarNode& x, Location location = Location::current());
ScalarNode expm1(const ScalarNode& x, Location location = Location::current());
ScalarNode log(const ScalarNode& x, Location location = Location::current());
ScalarNode log1p(const ScalarNode& x, Location location = Location::current());
ScalarNode sin(const ScalarNode& x, Location location = Location::current());
ScalarNode cos(const ScalarNode& x, Location location = Location::current());
ScalarNode tan(const ScalarNode& x, Location location = Location::current());
ScalarNode asin(const ScalarNode& x, Location location = Location::current());
ScalarNode acos(const ScalarNode& x, Location location = Location::current());
ScalarNode atan(const ScalarNode& x, Location location = Location::current());
ScalarNode sinh(const ScalarNode& x, Location location = Location::current());
ScalarNode cosh(const ScalarNode& x, Location location = Location::current());
ScalarNode tanh(const ScalarNode& x, Location location = Location::current());
ScalarNode erf(const ScalarNode& x, Location location = Location::current());
ScalarNode relu(const ScalarNode& x, Location location = Location::current());
ScalarNode sigmoid(const ScalarNode& x, Location location = Location::current());
ScalarNode softplus(const ScalarNode& x, Location location = Location::current());

// Likewise. The overloads are exact so that they win over those of std::min and std::max.
ScalarNode pow(const ScalarNode& a, const ScalarNode& b, Location location = Location::current());
ScalarNode pow(const ScalarNode& a, double b, Location location = Location::current());
ScalarNode pow(double a, const ScalarNode& b, Location location = Location::current());
ScalarNode atan2(const ScalarNode& a, const ScalarNode& b, Location location = Location::current());
ScalarNode atan2(const ScalarNode& a, double b, Location location = Location::current());
ScalarNode atan2(double a, const ScalarNode& b, Location location = Location::current());
ScalarNode hypot(const ScalarNode& a, const ScalarNode& b, Location location = Location::current());
ScalarNode hypot(const ScalarNode& a, double b, Location location = Location::current());
ScalarNode hypot(double a, const ScalarNode& b, Location location = Location::current());
ScalarNode min(const ScalarNode& a, const ScalarNode& b, Location location = Location::current());
ScalarNode min(const ScalarNode& a, double b, Location location = Location::current());
ScalarNode min(double a, const ScalarNode& b, Location location = Location::current());
ScalarNode max(const ScalarNode& a, const ScalarNode& b, Location location = Location::current());
ScalarNode max(const ScalarNode& a, double b, Location location = Location::current());
ScalarNode max(double a, const ScalarNode& b, Location location = Location::current());

}  // namespace cotan
