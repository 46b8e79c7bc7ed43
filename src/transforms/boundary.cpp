#include "transforms/boundary.hpp"

#include "graph/precision.hpp"

#include <algorithm>

namespace cotan::detail {
namespace {

// A float would lose its fraction in an integer, and any number its size in a bool.
bool can_adapt(const Spec& weak, DType dtype) {
  return is_floating(dtype) || (is_integer(dtype) && !is_floating(weak.dtype));
}

}  // namespace

Locator::Place AnyTree::locate(Locator::Unit unit, std::size_t position) const {
  Locator locator(unit, position);
  search_(skeleton_.get(), locator);
  return locator.place();
}

Arrays leaves_of(const Trees& trees) {
  Arrays leaves;
  for (const AnyTree& tree : trees) leaves.append(tree.leaves);
  return leaves;
}

AnyTree with_leaves(AnyTree tree, std::span<const Array> leaves) {
  std::ranges::copy(leaves.first(tree.leaves.size()), tree.leaves.begin());
  return tree;
}

Trees with_leaves(Trees trees, std::span<const Array> leaves) {
  for (AnyTree& tree : trees) {
    tree = with_leaves(std::move(tree), leaves);
    leaves = leaves.subspan(tree.leaves.size());
  }
  return trees;
}

std::string leaf_name(std::string_view name, const AnyTree& tree, std::size_t leaf) {
  return fmt::format("{}{}", name, tree.locate(Locator::Unit::leaf, leaf).path);
}

std::string argument_name(std::size_t position) { return fmt::format("argument {}", position); }

std::string result_name(const Trees& results, std::size_t position) {
  return results.size() == 1 ? "the result" : fmt::format("the result[{}]", position);
}

void require_leaves(std::string_view op, std::string_view name, const AnyTree& tree) {
  for (std::size_t i = 0; i < tree.leaves.size(); ++i) {
    const auto full_name = [&] { return leaf_name(name, tree, i); };
    if (!tree.leaves[i].has_value())
      fail("{} was given an empty Array as {}: it was default-constructed or moved from", op,
           full_name());
    require_not_escaped(tree.leaves[i], full_name);
  }
}

void require_floats(std::string_view op, std::string_view name, const AnyTree& tree) {
  require_leaves(op, name, tree);
  for (std::size_t i = 0; i < tree.leaves.size(); ++i)
    if (!is_floating(spec_of(tree.leaves[i]).dtype))
      fail("{} needs floats, and {} is {}. Convert it with astype, or leave it out", op,
           leaf_name(name, tree, i), spec_of(tree.leaves[i]));
}

void require_one_structure(std::string_view op, std::string_view first_name, const AnyTree& first,
                           std::string_view second_name, const AnyTree& second) {
  if (first.structure == second.structure) return;
  const auto byte = static_cast<std::size_t>(
      std::ranges::mismatch(first.structure, second.structure).in1 - first.structure.begin());
  const Locator::Place a = first.locate(Locator::Unit::byte, byte),
                       b = second.locate(Locator::Unit::byte, byte);
  if (a.count && b.count)
    fail("{} needs trees of one structure, but {}{} has size {} and {}{} has size {}", op,
         first_name, a.path, *a.count, second_name, b.path, *b.count);
  fail("{} needs trees of one structure, but the {} of {}{} and {}{} differ", op,
       a.path == b.path ? "static values" : "keys", first_name, a.path, second_name, b.path);
}

void require_differentiable(std::span<const Array> primals, LeafNames names) {
  for (std::size_t i = 0; i < primals.size(); ++i) {
    if (!primals[i].has_value()) fail("grad was given an empty Array as {}", names(i));
    require_not_escaped(primals[i], [&] { return names(i); });
    if (!is_floating(spec_of(primals[i]).dtype))
      fail(
          "grad needs floats, and {} is {}. Convert it with astype, or leave it out of the "
          "differentiated arguments",
          names(i), spec_of(primals[i]));
  }
}

void require_objective(std::span<const Array> outputs) {
  if (outputs.empty() || !outputs[0].has_value())
    fail("grad needs a function that returns a float scalar, not an empty Array");
  const Spec& spec = spec_of(outputs[0]);
  if (!spec.shape.empty() || !is_floating(spec.dtype))
    fail("grad needs a function that returns a float scalar, not {}{}", spec,
         spec.shape.empty() ? "" : ". Reduce it with sum or mean");
}

std::optional<Spec> join(const Spec& a, const Spec& b) {
  if (a.shape != b.shape) return {};
  if (a.weak && b.weak) return a.dtype > b.dtype ? a : b;
  if (a.weak ? can_adapt(a, b.dtype) : a.dtype == b.dtype && !b.weak) return b;
  if (b.weak && can_adapt(b, a.dtype)) return a;
  return {};
}

Array convert_to(const Array& x, const Spec& spec) {
  return spec.weak ? cast(x, spec.dtype, true) : adapt(x, spec.dtype);
}

TreeType::TreeType(std::string name, const AnyTree& tree)
    : name_(std::move(name)),
      skeleton_(with_leaves(tree, Arrays(tree.leaves.size()))),
      specs_(specs_of(tree.leaves)) {}

AnyTree TreeType::holding(std::span<const Array> leaves) const {
  return with_leaves(skeleton_, leaves);
}

Arrays TreeType::conform(std::string_view op, std::string_view name, const AnyTree& given) const {
  require_one_structure(op, name_, skeleton_, name, given);
  require_leaves(op, name, given);
  Arrays leaves;
  for (std::size_t i = 0; i < specs_.size(); ++i) {
    const Spec &wanted = specs_[i], &spec = spec_of(given.leaves[i]);
    if (!join(wanted, spec) || (is_floating(spec.dtype) && !is_floating(wanted.dtype)))
      fail("{} needs {} to have the shape and dtype of {}, which is {}, but it is {}", op,
           leaf_name(name, given, i), leaf_name(name_, skeleton_, i), wanted, spec);
    leaves.push_back(convert_to(given.leaves[i], wanted));
  }
  return leaves;
}

Arrays TreeType::conform_tangents(std::string_view op, std::string_view name, AnyTree given) const {
  require_one_structure(op, name_, skeleton_, name, given);
  for (std::size_t i = 0; i < specs_.size(); ++i)
    if (!is_floating(specs_[i].dtype)) given.leaves[i] = zeros_of(specs_[i]);
  return conform(op, name, given);
}

Arrays UserFunction::operator()(std::span<const Array> leaves) const {
  Arrays marked = leaves_of(arguments_);
  for (std::size_t i = 0; i < marked.size(); ++i) marked[i] = marked_like(leaves[i], marked[i]);
  {
    const TracedByScope scope(op_, location_);
    results_ = function_(with_leaves(arguments_, marked));
  }
  for (std::size_t i = 0; i < results_.size(); ++i)
    require_leaves(op_, result_name(results_, i), results_[i]);
  return leaves_of(results_);
}

}  // namespace cotan::detail
