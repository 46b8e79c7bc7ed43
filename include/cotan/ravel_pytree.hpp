// A tree as one vector and back, for code that wants its unknowns in a row.
#pragma once

#include <cotan/detail/flatten.hpp>

namespace cotan {
namespace detail {
Array join_leaves(std::span<const Array> leaves, Location location);
std::vector<Array> split_leaves(const Operand& flat, std::span<const Spec> leaves);
}  // namespace detail

/// Makes trees like a given one out of vectors. It keeps none of that tree's arrays.
template <class Tree>
class Unravel {
 public:
  explicit Unravel(Tree like) : outline_(std::move(like)) {
    detail::Leaves leaves;
    detail::flatten(outline_, {leaves});
    for (Array& leaf : leaves) {
      leaves_.push_back({leaf.dtype(), leaf.shape()});
      leaf = Array();
    }
    detail::fill(leaves, outline_);
  }

  /// Each leaf has the shape and the dtype that it had.
  [[nodiscard]] Tree operator()(Operand flat) const {
    std::vector<Array> leaves = detail::split_leaves(flat, leaves_);
    Tree tree = outline_;
    detail::fill(leaves, tree);
    return tree;
  }

 private:
  Tree outline_;
  std::vector<Spec> leaves_;
};

/// All the elements of a tree's leaves, as a vector of their common dtype, and the way back.
template <class Tree>
[[nodiscard]] std::pair<Array, Unravel<Tree>> ravel_pytree(
    const Tree& tree, Location location = Location::current()) {
  detail::Leaves leaves;
  detail::flatten(tree, {leaves});
  return {detail::join_leaves(leaves, location), Unravel<Tree>(tree)};
}

}  // namespace cotan
