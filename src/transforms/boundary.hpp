// Where the user's trees meet a transform: calling the user's functions, and checking what goes in
// and comes out. Every error here names the leaf. `op` is the transform's public name.
#pragma once

#include "ops/ops.hpp"

#include <cotan/detail/any_tree.hpp>

namespace cotan::detail {

Arrays leaves_of(const Trees& trees);
/// Trees like these that hold other leaves.
AnyTree with_leaves(AnyTree tree, std::span<const Array> leaves);
Trees with_leaves(Trees trees, std::span<const Array> leaves);

/// As in "the carry.layers[1].weight", for a tree called "the carry".
std::string leaf_name(std::string_view name, const AnyTree& tree, std::size_t leaf);
/// "argument 2".
std::string argument_name(std::size_t position);

/// Refuses empty handles, and recorded values that have escaped their trace.
void require_leaves(std::string_view op, std::string_view name, const AnyTree& tree);
void require_floats(std::string_view op, std::string_view name, const AnyTree& tree);
void require_one_structure(std::string_view op, std::string_view first_name, const AnyTree& first,
                           std::string_view second_name, const AnyTree& second);

/// What `grad` needs of its arguments and of its function's results, in either mode.
void require_differentiable(std::span<const Array> primals, LeafNames names);
void require_objective(std::span<const Array> outputs);

/// The one type that values of both types can take, if only weak ones adapt.
std::optional<Spec> join(const Spec& a, const Spec& b);
/// `x` as exactly this type, which has its shape.
Array convert_to(const Array& x, const Spec& spec);

/// A tree's structure and types, without the arrays, which may be recorded or large.
class TreeType {
 public:
  TreeType(std::string name, const AnyTree& tree);

  [[nodiscard]] AnyTree holding(std::span<const Array> leaves) const;
  /// The leaves of `given` as exactly these types. Where either side is weak, it adapts.
  [[nodiscard]] Arrays conform(std::string_view op, std::string_view name,
                               const AnyTree& given) const;
  /// The same for tangents or cotangents: whatever stands for an integer becomes zeros.
  [[nodiscard]] Arrays conform_tangents(std::string_view op, std::string_view name,
                                        AnyTree given) const;
  [[nodiscard]] std::size_t size() const { return specs_.size(); }

 private:
  std::string name_;
  AnyTree skeleton_;
  std::vector<Spec> specs_;
};

/// The user's function, as a function from leaves to leaves.
class UserFunction {
 public:
  /// It will be called on trees like `arguments`.
  UserFunction(std::string_view op, TreeFunction f, Trees arguments, Location location)
      : op_(op), function_(f), arguments_(std::move(arguments)), location_(location) {}

  Arrays operator()(std::span<const Array> leaves) const;
  /// What the latest call returned. Once its trace has ended, only the leaves' types are of use.
  [[nodiscard]] const Trees& results() const { return results_; }

 private:
  std::string_view op_;
  TreeFunction function_;
  Trees arguments_;
  Location location_;
  mutable Trees results_;
};

/// "the result", or "the result[1]" for one of several.
std::string result_name(const Trees& results, std::size_t position);

}  // namespace cotan::detail
