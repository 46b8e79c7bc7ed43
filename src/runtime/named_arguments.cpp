#include "runtime/named_arguments.hpp"

#include "core/error.hpp"
#include "graph/array.hpp"

#include <cotan/detail/extents.hpp>

#include <algorithm>

namespace cotan::detail {

WithNamedSizes::WithNamedSizes(JitArguments& arguments, LeafNames names) : arguments_(arguments) {
  struct Seen {
    Dim name, size;
    std::size_t leaf;
  };
  SmallVector<Seen, 8> seen;
  for (const auto& [leaf, extents, rank] : arguments.named) {
    Spec spec = spec_of(arguments.leaves[leaf]);
    // In a tree that vmap or scan has stacked, a Tensor has further axes in front.
    const std::ptrdiff_t first = std::ssize(spec.shape) - rank;
    for (int i = 0; first >= 0 && i < rank; ++i) {
      if (!extents[i].is_named()) continue;
      const Dim name = Dim::named(extents[i].name),
                size = std::exchange(spec.shape[first + i], name);
      const Seen* earlier = std::ranges::find(seen, name, &Seen::name);
      if (earlier == seen.end())
        seen.push_back({name, size, leaf});
      else if (earlier->size != size)
        fail("the size \"{}\" is {} in {} and {} in {}. Sizes that may differ need different names",
             name, earlier->size, names(earlier->leaf), size, names(leaf));
    }
    others_.push_back(ArrayAccess::adopt(new ArrayNode(spec)));
  }
  exchange();
}

void WithNamedSizes::exchange() {
  for (std::size_t i = 0; i < others_.size(); ++i)
    std::swap(others_[i], arguments_.leaves[arguments_.named[i].leaf]);
}

NamedInputs::NamedInputs(const Graph& graph, std::vector<SizeCondition> conditions)
    : symbols_(symbols_in(specs_at(graph, graph.inputs))),
      checks_(std::move(conditions), symbols_) {
  for (std::size_t input = 0; input < graph.inputs.size(); ++input) {
    const Shape& shape = graph.spec(graph.inputs[input]).shape;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      if (!shape[axis].is_constant()) named_axes_.push_back({input, axis, {shape[axis], symbols_}});
  }
}

SizeValues NamedInputs::sizes_of(std::span<const Array> inputs) const {
  SizeValues values(symbols_.size());
  for (const auto& [input, axis, size] : named_axes_)
    values.learn(size, shape_of(inputs[input])[axis]);
  checks_.require(values);
  return values;
}

}  // namespace cotan::detail
